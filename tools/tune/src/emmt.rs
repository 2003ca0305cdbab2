//! The peaks that the Intel SGX SDK's `sgx_emmt` prints (`gdb_sgx_plugin.py`), as a recording.

use std::time::Duration;

use regex_lite::Regex;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording};

/// Any two addresses do, as long as the heap and the stack stay apart.
const HEAP_START: Page = Page::containing(1 << 32);
const STACK_END: Page = Page::containing(1 << 46);

/// Why a text does not give an enclave's peaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmmtError {
    /// A peak is missing.
    #[error(
        "no line such as `[Peak {0} used]: 64 KB`; under sgx-gdb, type `enable sgx_emmt` before \
         `run`, export g_peak_heap_used, and let the program destroy its enclave"
    )]
    Missing(&'static str),
    /// It has the peaks of several enclaves.
    #[error("this has the peaks of both {0:?} and {1:?}; keep those of one enclave")]
    Ambiguous(String, String),
}

/// A run that grows its heap and one stack to the highest peaks in `log`, and frees nothing.
///
/// # Errors
///
/// The log lacks a peak, or is of several enclaves.
pub fn from_emmt(log: &str) -> Result<Recording, EmmtError> {
    let peak = |what| {
        let figures = captures(
            log,
            &format!(r"(?i)\[\s*peak\s+{what}\s+used\s*\]\s*:\s*([0-9]{{1,10}})\s*KB"),
        );
        let most = figures.iter().filter_map(|kib| kib.parse::<u64>().ok()).max();
        most.map(|kib| Pages::holding(kib.max(1) << 10)).ok_or(EmmtError::Missing(what))
    };
    let enclaves = captures(log, r#"Enclave: "([^"\n]*)""#);
    if let Some(other) = enclaves.iter().find(|name| **name != enclaves[0]) {
        return Err(EmmtError::Ambiguous(enclaves[0].clone(), other.clone()));
    }
    let (heap, stack) = (peak("heap")?, peak("stack")?);
    let areas = [
        (PageRange::at(HEAP_START, heap), Backing::Brk),
        (PageRange::at(STACK_END - stack, stack), Backing::MainStack),
    ];
    let growth = areas.into_iter().flat_map(|(range, backing)| {
        let mapping = Mapping { backing, perm: Perm::RW, shared: false, no_reserve: false };
        [Event::Map(range, mapping), Event::Touch(range)]
    });
    let program = "the enclave".to_owned();
    let events =
        [Event::Exec { name: program.clone(), stack_limit: None }].into_iter().chain(growth);
    let entry = |event| Entry { time: Duration::ZERO, process: ProcessId(0), event };
    Ok(Recording {
        program,
        cores: 1,
        entries: events.map(entry).collect(),
        samples: Vec::new(),
        outcome: Outcome::Exited(0),
        wall_time: Duration::ZERO,
        cpu_time: Duration::ZERO,
    })
}

/// The first group of each match.
fn captures(log: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("the pattern is valid");
    pattern.captures_iter(log).map(|found| found[1].to_owned()).collect()
}
