//! Harmony's impact score (its Equation 1): of all the memory that a program allocates, the share
//! that it frees before allocating again. Near 0, static memory gains it little.

use ringfort_base::Pages;

/// A free counts only if later allocations reach this part of it. A native run also shows the C
/// library's small ones, and a buffer for the last line of output is not a return to work.
const NEGLIGIBLE_DIVISOR: u64 = 100;

/// One process's allocations and frees.
#[derive(Default)]
pub(crate) struct Ledger {
    allocated: f64,
    /// Each stretch of frees, and how much had been allocated before it.
    frees: Vec<(f64, f64)>,
}

impl Ledger {
    pub fn allocate(&mut self, len: Pages) {
        self.allocated += len.0 as f64;
    }

    pub fn free(&mut self, len: Pages) {
        self.frees.push((len.0 as f64, self.allocated));
    }

    fn freed_before_allocating(&self) -> f64 {
        let stretches = self.frees.chunk_by(|a, b| a.1.total_cmp(&b.1).is_eq());
        let counted = stretches.map(|frees| {
            let freed: f64 = frees.iter().map(|(len, _)| len).sum();
            let later = self.allocated - frees[0].1;
            if later * NEGLIGIBLE_DIVISOR as f64 >= freed { freed } else { 0.0 }
        });
        counted.fold(0.0, |sum, freed| sum + freed)
    }
}

pub(crate) fn score(ledgers: &[Ledger]) -> f64 {
    let allocated: f64 = ledgers.iter().map(|ledger| ledger.allocated).sum();
    ledgers.iter().map(Ledger::freed_before_allocating).sum::<f64>() / allocated.max(1.0)
}
