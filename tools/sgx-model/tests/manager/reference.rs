//! Random requests under every policy, against an array of pages.

use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Backend, Base, Error, Keep, Place, Policy, Refused, Usage};
use ringfort_sgx::{Cpu, Host, SecInfo, Sgx2};
use ringfort_sgx_model::{Access, Machine, Word};

use crate::enclave::{BASE, Enclave, pages};

const SIZE: u64 = 160;

#[derive(Clone, Debug)]
enum Step {
    Map(Place, Perm, Usage),
    Reserve(Place),
    Unmap(PageRange),
    Protect(PageRange, Perm),
    Discard(PageRange),
    Access(PageRange, Access),
    Ticks(u32),
    /// The host limits memory during the next request, to this many pages more than there are.
    Squeeze(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Free,
    Reserved,
    Mapped(Perm, Word),
}

struct Reference {
    policy: Policy,
    slots: [Slot; SIZE as usize],
}

impl Reference {
    fn slots(&mut self, range: PageRange) -> Result<&mut [Slot], Error> {
        let indices = (range.start() - BASE).0 as usize..(range.end() - BASE).0 as usize;
        self.slots.get_mut(indices).filter(|slots| !slots.is_empty()).ok_or(Error::BadRange)
    }

    fn place(&mut self, place: Place, got: Result<PageRange, Error>, slot: Slot) {
        match (place, got) {
            (_, Err(Error::NoMemory)) => {}
            (Place::Fixed(range), _) => {
                assert_eq!(got, self.slots(range).map(|slots| slots.fill(slot)).map(|()| range));
            }
            (Place::Anywhere(len), Ok(range)) => {
                let slots = self.slots(range).unwrap();
                assert!(range.len() == len && slots.iter().all(|slot| *slot == Slot::Free));
                slots.fill(slot);
            }
            (Place::Anywhere(Pages::ZERO), _) => assert_eq!(got, Err(Error::BadRange)),
            (Place::Anywhere(len), _) => {
                let mut free = self.slots.split(|slot| *slot != Slot::Free);
                assert!(free.all(|run| run.len() < len.0 as usize));
                assert_eq!(got, Err(Error::NoRoom));
            }
        }
    }

    fn change(&mut self, range: PageRange, rule: impl Fn(Perm, Word) -> Slot) -> Result<(), Error> {
        let slots = self.slots(range)?;
        let changed = slots.iter().map(|slot| match *slot {
            Slot::Mapped(perm, word) => Ok(rule(perm, word)),
            _ => Err(Error::NotMapped),
        });
        changed.collect::<Result<Vec<_>, _>>().map(|changed| slots.copy_from_slice(&changed))
    }

    fn access(&mut self, enclave: &Enclave<impl Backend>, page: Page, access: Access) {
        let policy = self.policy;
        let exits = enclave.machine.counts().aex;
        let (got, needed) = match access {
            Access::Read => (enclave.load(page).map(Some), Perm::READ),
            Access::Write(_) => (enclave.access(page, access).map(|()| None), Perm::WRITE),
            Access::Fetch => (enclave.access(page, access).map(|()| None), Perm::EXEC),
        };
        match &mut self.slots[(page - BASE).0 as usize] {
            Slot::Mapped(perm, word) if perm.contains(needed) => {
                assert_eq!(got, Ok((access == Access::Read).then_some(*word)), "{page:?}");
                assert!(policy.is_lazy() || enclave.machine.counts().aex == exits, "it faulted");
                if let Access::Write(new) = access {
                    *word = new;
                }
            }
            Slot::Mapped(..) => assert_eq!(got, Err(Error::Forbidden), "{page:?}"),
            _ => {
                let keeps = policy.base == Base::Auto || policy.keep.is_some();
                let may_linger = keeps || page < BASE + policy.pool(Pages(SIZE));
                assert!(got == Err(Error::NotMapped) || (may_linger && got.is_ok()), "{page:?}");
            }
        }
    }

    /// Whether the policy lets a forbidden access to `page` through, as `static` does.
    fn unenforced(&self, page: Page, access: Access) -> bool {
        let needed = match access {
            Access::Read => Perm::READ,
            Access::Write(_) => Perm::WRITE,
            Access::Fetch => Perm::EXEC,
        };
        let slot = self.slots[(page - BASE).0 as usize];
        self.policy.base == Base::Static
            && matches!(slot, Slot::Mapped(p, _) if !p.contains(needed))
    }

    fn step(&mut self, enclave: &Enclave<impl Backend>, step: &Step, squeezed: bool) {
        let manager = &enclave.manager;
        match *step {
            Step::Map(place, perm, usage) => {
                let got = manager.map(place, perm, usage);
                assert!(squeezed || got != Err(Error::NoMemory));
                self.place(place, got, Slot::Mapped(perm.effective(), 0));
            }
            Step::Reserve(place) => self.place(place, manager.reserve(place), Slot::Reserved),
            Step::Unmap(range) => {
                assert_eq!(manager.unmap(range), self.slots(range).map(|s| s.fill(Slot::Free)));
            }
            Step::Protect(range, perm) => match manager.protect(range, perm) {
                Err(Error::NoMemory) if squeezed => {}
                got => {
                    assert_eq!(got, self.change(range, |_, w| Slot::Mapped(perm.effective(), w)));
                }
            },
            Step::Discard(range) => {
                assert_eq!(manager.discard(range), self.change(range, |p, _| Slot::Mapped(p, 0)));
            }
            Step::Access(range, access) => {
                enclave.limit_memory(None);
                for page in range.intersect(pages(0, SIZE)).pages() {
                    if !self.unenforced(page, access) {
                        self.access(enclave, page, access);
                    }
                }
            }
            Step::Ticks(count) => enclave.ticks(count),
            Step::Squeeze(_) => {}
        }
    }
}

fn check<B: Backend>(policy: Policy, steps: &[Step], backend: impl Fn(&'static Machine) -> B) {
    let enclave = Enclave::with_backend(policy, SIZE, backend);
    let mut reference = Reference { policy, slots: [Slot::Free; SIZE as usize] };
    let sweep = [Access::Read, Access::Fetch, Access::Write(1)];
    let sweep = sweep.map(|access| Step::Access(pages(0, SIZE), access));
    let mut limit = None;
    for step in steps.iter().chain(&sweep) {
        enclave.limit_memory(limit);
        reference.step(&enclave, step, limit.is_some());
        limit = if let Step::Squeeze(room) = step { Some(enclave.resident() + room) } else { None };
        assert_eq!(enclave.machine.refusals(), 0, "the model refused the back end");

        let (census, counts) = (enclave.manager.census(), enclave.machine.counts());
        let accepted_as_new = counts.eaccept - counts.emodpr - counts.emodt;
        assert_eq!(census.committed().0, counts.eadd + accepted_as_new - counts.eremove);
        assert!(match policy.keep {
            Some(Keep::Size(limit)) => census.kept <= limit,
            Some(Keep::Percent(percent)) => census.kept.0 <= SIZE * u64::from(percent) / 100,
            None => policy.base == Base::Auto || census.kept == Pages::ZERO,
        });
    }
}

fn every_policy() -> Vec<Policy> {
    let mut policies = vec![Policy::STATIC];
    for base in [Base::Edmm, Base::Auto] {
        for (pre, batch) in [(0, false), (0, true), (50, false), (50, true)] {
            for demand in [0, 1, 8].map(NonZeroU32::new) {
                let keeps = [None, Some(Keep::Size(Pages(12))), Some(Keep::Percent(100))];
                policies.extend(keeps.map(|keep| Policy {
                    base,
                    pre: Pages(pre),
                    batch,
                    demand,
                    keep,
                }));
            }
        }
    }
    policies
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let len = || prop_oneof![3 => 0..6u64, 2 => 0..40u64];
    let range = || (0..SIZE, len()).prop_map(|(start, len)| pages(start, start + len));
    let anywhere = || len().prop_map(|len| Place::Anywhere(Pages(len)));
    let place = || prop_oneof![anywhere(), range().prop_map(Place::Fixed)];
    let perm = || prop_oneof![Just(Perm::RW), (0..8u8).prop_map(Perm::from_bits_retain)];
    let usage =
        prop_oneof![4 => Just(Usage::Ordinary), 1 => Just(Usage::Stack), 1 => Just(Usage::Filled)];
    let write = (1..0xbadu16).prop_map(Access::Write);
    let access = prop_oneof![2 => Just(Access::Read), 4 => write, 1 => Just(Access::Fetch)];
    let step = prop_oneof![
        6 => (place(), perm(), usage).prop_map(|(place, perm, usage)| Step::Map(place, perm, usage)),
        1 => place().prop_map(Step::Reserve),
        2 => range().prop_map(Step::Unmap),
        4 => (range(), perm()).prop_map(|(range, perm)| Step::Protect(range, perm)),
        4 => range().prop_map(Step::Discard),
        10 => (range(), access).prop_map(|(range, access)| Step::Access(range, access)),
        2 => (1..12u32).prop_map(Step::Ticks),
        2 => (0..8u64).prop_map(Step::Squeeze),
    ];
    prop::collection::vec(step, 1..120)
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_policy_agrees_with_the_reference(steps in steps()) {
        for policy in every_policy() {
            let agrees = catch_unwind(|| check(policy, &steps, Sgx2)).is_ok();
            prop_assert!(agrees, "under {policy}");
        }
    }
}

/// Node does this as it starts: <https://github.com/gramineproject/gramine/pull/1692>.
#[test]
fn pages_that_are_discarded_while_protected_read_as_zeroes() {
    for policy in every_policy() {
        for perm in [Perm::READ, Perm::NONE] {
            let enclave = Enclave::with_backend(policy, 100, Sgx2);
            let range = enclave.map(60);
            enclave.fill(range.pages(), 7);
            enclave.manager.protect(range, perm).unwrap();
            enclave.manager.discard(range.first(Pages(59))).unwrap();
            enclave.manager.protect(range, Perm::RW).unwrap();
            let words: Vec<_> = range.pages().map(|page| enclave.load(page).unwrap()).collect();
            assert_eq!(words.split_last(), Some((&7, &[0; 59][..])), "under {policy}");
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mistake {
    AcceptsAsExecutable,
    RemovesWithoutAccepting,
    SkipsTheHostWhenRestricting,
    ForgetsToWipe,
    TakesEveryPageForZero,
}

/// The real back end, with one mistake.
struct Wrong(Sgx2<&'static Machine>, Mistake);

impl Backend for Wrong {
    fn announce(&mut self, range: PageRange) {
        self.0.announce(range);
    }

    fn commit(&mut self, range: PageRange) -> Pages {
        if self.1 != Mistake::AcceptsAsExecutable {
            return self.0.commit(range);
        }
        let _ = self.0.0.accept(range, SecInfo::REG | SecInfo::PENDING | Perm::all().into());
        range.len()
    }

    fn release(&mut self, range: PageRange) -> Pages {
        if self.1 != Mistake::RemovesWithoutAccepting {
            return self.0.release(range);
        }
        self.0.0.trim(range).unwrap();
        self.0.0.remove(range);
        range.len()
    }

    fn restrict(&mut self, range: PageRange, from: Perm, to: Perm) -> Result<(), Refused> {
        if self.1 != Mistake::SkipsTheHostWhenRestricting {
            return self.0.restrict(range, from, to);
        }
        let _ = self.0.0.accept(range, SecInfo::REG | SecInfo::PR | to.into());
        Ok(())
    }

    fn extend(&mut self, range: PageRange, to: Perm) {
        self.0.extend(range, to);
    }

    fn wipe(&mut self, range: PageRange) {
        if self.1 != Mistake::ForgetsToWipe {
            self.0.wipe(range);
        }
    }

    fn is_zero(&mut self, page: Page) -> bool {
        self.1 == Mistake::TakesEveryPageForZero || self.0.is_zero(page)
    }

    fn stop(&mut self, reason: &'static str) -> ! {
        self.0.stop(reason)
    }
}

#[test]
fn a_wrong_back_end_is_refused_by_the_model_or_caught_by_the_reference() {
    for (mistake, refused) in [
        (Mistake::AcceptsAsExecutable, true),
        (Mistake::RemovesWithoutAccepting, true),
        (Mistake::SkipsTheHostWhenRestricting, true),
        (Mistake::ForgetsToWipe, false),
        (Mistake::TakesEveryPageForZero, false),
    ] {
        let machine = std::cell::Cell::new(None);
        let backend = |made| {
            machine.set(Some(made));
            Wrong(Sgx2(made), mistake)
        };
        let mut runner = TestRunner::new(config());
        let caught = (0..256).any(|_| {
            let steps = steps().new_tree(&mut runner).unwrap().current();
            catch_unwind(AssertUnwindSafe(|| check(Policy::AUTO, &steps, backend))).is_err()
        });
        assert!(caught, "{mistake:?}");
        assert_eq!(machine.get().unwrap().refusals() > 0, refused, "{mistake:?}");
    }
}
