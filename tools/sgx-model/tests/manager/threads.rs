//! Threads that map, fault and discard at once, while the host ticks as fast as it can.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::DECAY_TICKS;
use ringfort_sgx::{AcceptError, Cpu, Declined, Host, SecInfo, Sgx2};
use ringfort_sgx_model::{Access, Machine};

use crate::enclave::{BASE, Enclave};

#[test]
fn threads_keep_their_data_under_false_ticks() {
    for policy in ["auto", "edmm+pre=64K+demand=8+lf=64K", "edmm+batch"] {
        let enclave = &Enclave::new(policy, 1000);
        let shared = enclave.map(200);
        let done = AtomicBool::new(false);
        let work = |word| {
            enclave.fill(shared.pages(), 9);
            for round in 0..300 {
                let range = enclave.map(1 + round % 17);
                for _ in 0..2 {
                    assert!(range.pages().all(|page| enclave.load(page) == Ok(0)));
                    enclave.fill(range.pages(), word);
                    assert!(range.pages().all(|page| enclave.load(page) == Ok(word)));
                    enclave.manager.discard(range).unwrap();
                }
                enclave.manager.unmap(range).unwrap();
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    enclave.ticks(DECAY_TICKS);
                    thread::yield_now();
                }
            });
            let workers = [1, 2, 3].map(|word| scope.spawn(move || work(word)));
            let results = workers.map(thread::ScopedJoinHandle::join);
            done.store(true, Ordering::Relaxed);
            assert!(results.iter().all(Result::is_ok));
        });
        assert!(shared.pages().all(|page| enclave.load(page) == Ok(9)));
        assert_eq!(enclave.machine.refusals(), 0);
    }
}

/// A platform on which another thread stores to the first page just after the manager's `nth`
/// check for zeroes.
struct Racing<'a> {
    machine: &'static Machine,
    nth: u32,
    stored: &'a AtomicBool,
}

impl Cpu for Racing<'_> {
    fn is_zero(&mut self, page: Page) -> bool {
        let zero = self.machine.is_zero(page);
        self.nth = self.nth.wrapping_sub(1);
        if self.nth == 0 {
            let result = self.machine.access(PageRange::single(BASE), Access::Write(7));
            self.stored.store(result.is_ok(), Ordering::Relaxed);
        }
        zero
    }

    fn accept(&mut self, range: PageRange, expected: SecInfo) -> Result<(), AcceptError> {
        self.machine.accept(range, expected)
    }

    fn extend(&mut self, range: PageRange, perm: SecInfo) {
        self.machine.extend(range, perm);
    }

    fn wipe(&mut self, range: PageRange) {
        self.machine.wipe(range);
    }

    fn abort(&mut self, reason: &'static str) -> ! {
        self.machine.abort(reason)
    }
}

impl Host for Racing<'_> {
    fn augment(&mut self, range: PageRange) {
        self.machine.augment(range);
    }

    fn restrict(&mut self, range: PageRange, perm: Perm) -> Result<(), Declined> {
        self.machine.restrict(range, perm)
    }

    fn trim(&mut self, range: PageRange) -> Result<(), Declined> {
        self.machine.trim(range)
    }

    fn remove(&mut self, range: PageRange) {
        self.machine.remove(range);
    }
}

#[test]
fn a_store_that_races_with_decay_is_kept_or_faults() {
    for (nth, lands) in [(1, true), (2, false)] {
        let stored = AtomicBool::new(false);
        let racing = |machine| Sgx2(Racing { machine, nth, stored: &stored });
        let enclave = Enclave::with_backend("auto".parse().unwrap(), 100, racing);
        let page = enclave.map(1);
        enclave.fill(page.pages(), 1);
        enclave.manager.discard(page).unwrap();
        enclave.ticks(DECAY_TICKS);
        assert_eq!(stored.load(Ordering::Relaxed), lands);
        assert_eq!(enclave.manager.census().committed(), Pages(lands.into()));
        assert_eq!(enclave.load(BASE), Ok(if lands { 7 } else { 0 }));
    }
}
