//! The processor's side: the EPCM and the instructions that change it, from the pseudocode in
//! Intel's SDM, volume 3D. Each method runs its instruction on every page of a range in turn.
//!
//! The constants here are deliberately not shared with the back end, so that a wrong bit there is
//! refused here.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::Counts;
use crate::table::{Stopped, Table};

/// An EPCM entry, laid out as `SECINFO.FLAGS`. Zero is an invalid entry.
type Entry = u16;

const R: Entry = 1;
const W: Entry = 2;
const RWX: Entry = 7;
const PENDING: Entry = 8;
const MODIFIED: Entry = 0x10;
const PR: Entry = 0x20;
const TYPE: Entry = 0xff00;
const PT_TCS: Entry = 1 << 8;
const PT_REG: Entry = 2 << 8;
const PT_TRIM: Entry = 4 << 8;

/// Stands for the contents of a page.
pub type Word = u16;

/// What a page holds when it is added without being measured: whatever the host likes.
pub const UNMEASURED: Word = 0xbad;

/// An ordinary instruction's use of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write(Word),
    /// An instruction fetch.
    Fetch,
}

/// How an instruction fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `#GP`: the operands make no sense.
    GeneralProtection,
    /// `#PF`: there is no page.
    Absent,
    /// `#PF` with the SGX bit: the EPCM forbids it.
    Forbidden,
    /// `SGX_NOT_TRACKED` (11).
    NotTracked,
    /// `SGX_ENCLAVE_ACT` (14).
    EnclaveActive,
    /// `SGX_PAGE_ATTRIBUTES_MISMATCH` (19).
    AttributesMismatch,
    /// `SGX_PAGE_NOT_MODIFIABLE` (20).
    NotModifiable,
}

type Outcome = Result<(), Stopped<Refusal>>;

fn require(condition: bool, cause: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(cause) }
}

fn operands(valid: bool) -> Outcome {
    require(valid, Refusal::GeneralProtection).map_err(|cause| Stopped { done: Pages::ZERO, cause })
}

/// The flags of a `SECINFO`, unless it has reserved bits.
fn secinfo(flags: u64) -> Result<Entry, Stopped<Refusal>> {
    operands(flags & !u64::from(RWX | PENDING | MODIFIED | PR | TYPE) == 0).map(|()| flags as Entry)
}

/// The pages of `range` that an operation finished.
pub(crate) fn finished<E>(range: PageRange, outcome: &Result<(), Stopped<E>>) -> PageRange {
    outcome.as_ref().err().map_or(range, |stopped| range.first(stopped.done))
}

/// One enclave, as the processor sees it. Some thread is always taken to be inside.
pub struct Hardware {
    span: PageRange,
    initialised: bool,
    epcm: Table<Entry>,
    contents: Table<Word>,
    /// Pages changed since the last tracking cycle, which a TLB may still hold as they were.
    untracked: Vec<PageRange>,
    /// The events so far.
    pub counts: Counts,
}

#[allow(clippy::missing_errors_doc, reason = "each fails as its instruction does in the manual")]
impl Hardware {
    /// `ECREATE`.
    pub fn new(span: PageRange) -> Self {
        let counts = Counts { ecreate: 1, ..Counts::default() };
        let (epcm, contents) = (Table::new(span), Table::new(span));
        Self { span, initialised: false, epcm, contents, untracked: Vec::new(), counts }
    }

    /// The enclave's addresses.
    pub fn span(&self) -> PageRange {
        self.span
    }

    /// The EPC pages in use, accepted or not.
    pub fn resident(&self) -> Pages {
        Pages(self.counts.eadd + self.counts.eaug - self.counts.eremove)
    }

    /// `EADD` without `EEXTEND`.
    pub fn eadd(&mut self, range: PageRange, perm: Perm) -> Outcome {
        let perm = Entry::from(perm.bits());
        operands(!self.initialised && self.span.covers(range) && perm & (R | W) != W)?;
        self.epcm.fill(range, PT_REG | perm);
        self.contents.fill(range, UNMEASURED);
        self.counts.eadd += range.len().0;
        Ok(())
    }

    /// `EINIT`.
    pub fn einit(&mut self) {
        self.initialised = true;
    }

    /// `EAUG`, with the page table pointed at the new page. Nothing checks that the address is free.
    pub fn eaug(&mut self, range: PageRange) -> Outcome {
        operands(self.initialised && self.span.covers(range))?;
        self.epcm.fill(range, PT_REG | PENDING | R | W);
        self.contents.fill(range, 0);
        self.counts.eaug += range.len().0;
        Ok(())
    }

    /// `EACCEPT`.
    pub fn eaccept(&mut self, range: PageRange, flags: u64) -> Outcome {
        let flags = secinfo(flags)?;
        operands(match flags & TYPE {
            PT_REG => flags & (PENDING | PR) != 0 && flags & MODIFIED == 0,
            PT_TCS | PT_TRIM => flags & (PENDING | MODIFIED | PR) == MODIFIED,
            _ => false,
        })?;
        let untracked = self.untracked.iter().map(|changed| changed.intersect(range));
        let limit = untracked.filter(|part| !part.is_empty()).map(PageRange::start).min();
        let tracked = limit.map_or(range, |page| range.below(page));
        let matching = |entry| require((entry ^ flags) & !PR == 0, Refusal::AttributesMismatch);
        let outcome = self
            .apply(tracked, |entry| matching(entry).map(|()| entry & !(PENDING | MODIFIED | PR)));
        self.counts.eaccept += finished(tracked, &outcome).len().0;
        outcome?;
        limit.map_or(Ok(()), |page| {
            let cause = matching(self.epcm.get(page)).err().unwrap_or(Refusal::NotTracked);
            Err(Stopped { done: tracked.len(), cause })
        })
    }

    /// `EACCEPTCOPY`, from a source that the caller has found readable.
    pub fn eacceptcopy(&mut self, range: PageRange, flags: u64) -> Outcome {
        let flags = secinfo(flags)?;
        operands(flags & TYPE == PT_REG && flags & (R | W) != W)?;
        let outcome = self.apply(range, |entry| {
            require(entry == PT_REG | PENDING | R | W, Refusal::AttributesMismatch)?;
            Ok(PT_REG | flags & RWX)
        });
        self.counts.eaccept += finished(range, &outcome).len().0;
        outcome
    }

    /// `EMODPE`.
    pub fn emodpe(&mut self, range: PageRange, flags: u64) -> Outcome {
        let added = secinfo(flags)? & RWX;
        let outcome = self.apply(range, |entry| {
            require(entry & (TYPE | PENDING | MODIFIED) == PT_REG, Refusal::Forbidden)?;
            require((entry | added) & (R | W) != W, Refusal::GeneralProtection)?;
            Ok(entry | added)
        });
        self.counts.emodpe += finished(range, &outcome).len().0;
        outcome
    }

    /// `EMODPR`.
    pub fn emodpr(&mut self, range: PageRange, flags: u64) -> Outcome {
        let left = secinfo(flags)? & RWX;
        operands(left & (R | W) != W)?;
        let outcome = self.apply(range, |entry| {
            require(entry & (PENDING | MODIFIED) == 0, Refusal::NotModifiable)?;
            require(entry & TYPE == PT_REG, Refusal::Forbidden)?;
            Ok(entry & (left | !RWX) | PR)
        });
        self.counts.emodpr += self.await_tracking(range, &outcome);
        outcome
    }

    /// `EMODT` to the type `TRIM`.
    pub fn emodt_trim(&mut self, range: PageRange) -> Outcome {
        self.emodt(range, &[PT_REG, PT_TCS], PT_TRIM)
    }

    /// `EMODT` to the type `TCS`.
    pub fn emodt_tcs(&mut self, range: PageRange) -> Outcome {
        self.emodt(range, &[PT_REG], PT_TCS)
    }

    fn emodt(&mut self, range: PageRange, from: &[Entry], to: Entry) -> Outcome {
        let outcome = self.apply(range, |entry| {
            require(from.contains(&(entry & TYPE)), Refusal::Forbidden)?;
            require(entry & (PENDING | MODIFIED) == 0, Refusal::NotModifiable)?;
            Ok(to | MODIFIED)
        });
        self.counts.emodt += self.await_tracking(range, &outcome);
        outcome
    }

    /// `ETRACK`, `cycles` times, each followed by the interrupts that complete it.
    pub fn etrack(&mut self, cycles: u64) {
        if cycles > 0 {
            self.untracked.clear();
            self.counts.etrack += cycles;
        }
    }

    /// `EREMOVE`.
    pub fn eremove(&mut self, range: PageRange) -> Outcome {
        let outcome = self
            .apply(range, |entry| require(entry == PT_TRIM, Refusal::EnclaveActive).map(|()| 0));
        self.counts.eremove += finished(range, &outcome).len().0;
        outcome
    }

    /// An ordinary access to each page, from inside the enclave.
    pub fn access(&mut self, range: PageRange, access: Access) -> Outcome {
        let needed = match access {
            Access::Read => R,
            Access::Write(_) => W,
            Access::Fetch => RWX & !(R | W),
        };
        let outcome = self.apply(range, |entry| {
            let usable = entry & (TYPE | PENDING | MODIFIED | needed) == PT_REG | needed;
            require(usable, Refusal::Forbidden).map(|()| entry)
        });
        if let Access::Write(word) = access {
            self.contents.fill(finished(range, &outcome), word);
        }
        outcome
    }

    /// What a load from `page` gives, if [`Self::access`] allows it.
    pub fn contents(&self, page: Page) -> Word {
        self.contents.get(page)
    }

    /// What the EPCM lets an ordinary instruction do with `page`.
    pub fn allowed(&self, page: Page) -> Perm {
        let entry = self.epcm.get(page);
        let usable = entry & (TYPE | PENDING | MODIFIED) == PT_REG;
        if usable { Perm::from_bits_truncate(entry as u8) } else { Perm::NONE }
    }

    /// Whether a thread could enter through `page`.
    pub fn is_tcs(&self, page: Page) -> bool {
        self.epcm.get(page) == PT_TCS
    }

    /// Some pages at the start of `range`, and whether they are all present or all absent.
    ///
    /// # Panics
    ///
    /// `range` starts outside the enclave.
    pub fn presence(&self, range: PageRange) -> (PageRange, bool) {
        let (run, entry) = self.epcm.first_run(range);
        (run, entry != 0)
    }

    fn apply(
        &mut self,
        range: PageRange,
        rule: impl Fn(Entry) -> Result<Entry, Refusal>,
    ) -> Outcome {
        operands(range.is_empty() || self.span.covers(range))?;
        self.epcm.update(range, |entry| if entry == 0 { Err(Refusal::Absent) } else { rule(entry) })
    }

    fn await_tracking(&mut self, range: PageRange, outcome: &Outcome) -> u64 {
        let changed = finished(range, outcome);
        if !changed.is_empty() {
            self.untracked.push(changed);
        }
        changed.len().0
    }
}
