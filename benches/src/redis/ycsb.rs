//! The load phase and the six core mixes of the Yahoo! Cloud Serving Benchmark (Cooper et al.).

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use redis::Connection;

use super::table::{FIELDS, Table};
use crate::Scale;

const RECORDS: usize = 100_000;
const OPERATIONS: usize = 40_000;
const LONGEST_SCAN: usize = 100;
const ZIPF_EXPONENT: f64 = 0.99;
/// A prime above any number of records. Multiplying by it scatters the popular ones.
const SCATTER: usize = 1_000_003;

#[derive(Clone, Copy)]
enum Operation {
    Read,
    /// Prefers the records inserted last.
    ReadLatest,
    Update,
    Insert,
    Scan,
    ReadModifyWrite,
}

struct Mix {
    operations: usize,
    usual: Operation,
    other: Operation,
    other_share: f64,
}

/// A to F. A scan reads fifty records on average, so E makes fewer operations.
const MIXES: [Mix; 6] = {
    use Operation::{Insert, Read, ReadLatest, ReadModifyWrite, Scan, Update};
    [
        Mix { operations: OPERATIONS, usual: Read, other: Update, other_share: 0.5 },
        Mix { operations: OPERATIONS, usual: Read, other: Update, other_share: 0.05 },
        Mix { operations: OPERATIONS, usual: Read, other: Update, other_share: 0.0 },
        Mix { operations: OPERATIONS, usual: ReadLatest, other: Insert, other_share: 0.05 },
        Mix { operations: OPERATIONS / 20, usual: Scan, other: Insert, other_share: 0.05 },
        Mix { operations: OPERATIONS, usual: Read, other: ReadModifyWrite, other_share: 0.5 },
    ]
};

/// Loads an empty server and runs every mix on it.
pub fn run(connection: &mut Connection, scale: Scale) -> Result<()> {
    let mut table = Table::new(connection);
    let loaded = scale.of(RECORDS);
    for _ in 0..loaded {
        table.insert()?;
    }

    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let zipf = Zipf::new(loaded as f64, ZIPF_EXPONENT).map_err(anyhow::Error::msg)?;
    for mix in MIXES {
        for _ in 0..scale.of(mix.operations) {
            let rank = random.sample(zipf) as usize;
            let id = rank * SCATTER % loaded;
            match if random.random_bool(mix.other_share) { mix.other } else { mix.usual } {
                Operation::Read => table.read(id)?,
                Operation::ReadLatest => table.read(table.len() - rank)?,
                Operation::Update => table.update(id, random.random_range(0..FIELDS))?,
                Operation::Insert => table.insert()?,
                Operation::Scan => table.scan(id, random.random_range(1..=LONGEST_SCAN))?,
                Operation::ReadModifyWrite => {
                    table.read(id)?;
                    table.update(id, random.random_range(0..FIELDS))?;
                }
            }
        }
    }
    table.flush()?;
    eprintln!("redis: six mixes right, {} records", table.len());
    Ok(())
}
