//! Predicts `paged` against SGX's own paging, from a server's counted misses.
//!
//! Both get the same protected memory for the values, and keys are uniformly random, so both miss
//! equally often. They differ in the price of a miss, and in that only one pays for instrumentation.

use ringfort_bench::report::Table;

use super::{CACHE_BYTES, Figures};

/// Microseconds for a fault on a page outside the EPC. The low one is Eleos's 40,000 cycles at
/// 3.4 GHz, and the middle one is a random access over 256 MB in the paper. The high one is
/// that paper's 19.9 over 1 GB, divided by the share of accesses that miss.
const FAULT_MICROS: [f64; 3] = [11.8, 14.4, 21.9];
/// The first is what the paper's machine had.
const EPC_MIB: [f64; 4] = [93.0, 256.0, 512.0, 1024.0];

pub fn predict(name: &str, figures: &Figures, miss_micros: f64) -> Table {
    let absent = |protected: f64| (1.0 - protected / figures.store_bytes).max(0.0);
    let touches = figures.misses / absent(CACHE_BYTES);
    let without_misses = figures.paged_micros - figures.misses * miss_micros;
    let without_misses = without_misses.max(figures.plain_micros);

    let mut table = Table::new([&format!("{name}: EPC, MiB"), "Misses a request", "Speed-up"]);
    for epc in EPC_MIB {
        let misses = touches * absent(epc * f64::from(1 << 20));
        let paged = without_misses + misses * miss_micros;
        let [low, middle, high] =
            FAULT_MICROS.map(|fault| (figures.plain_micros + misses * fault) / paged);
        table.row([
            format!("{epc}"),
            format!("{misses:.2}"),
            format!("{middle:.2} ({low:.2} to {high:.2})"),
        ]);
    }
    table
}
