//! The host's memory in which a program's stores keep their sealed pages. It grows on request.

use std::fs;

use ringfort_base::PAGE_SIZE;
use ringfort_driver::{Device, Mapping};
use ringfort_requests::layout::BACKING;

/// What is left for Linux, and for the enclave's own pages.
const SPARED: u64 = 32 << 20;

#[derive(Debug)]
pub struct Backing {
    /// They follow each other from the start of [`BACKING`].
    segments: Vec<Mapping>,
    /// A request failed half way. Its pages cannot be taken back, so none can follow them.
    is_spent: bool,
}

impl Backing {
    pub const fn new() -> Self {
        Self { segments: Vec::new(), is_spent: false }
    }

    /// Makes sure that the first `len` bytes are shared, or returns false.
    pub fn grow(&mut self, device: &mut Device, len: u64) -> bool {
        let held = self.segments.iter().map(|segment| segment.bytes().len() as u64).sum();
        if len <= held {
            return true;
        }
        let report = fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let Some(more) = growth(held, len, &report).filter(|_| !self.is_spent) else {
            return false;
        };
        let segment = device.lend(BACKING.start + held, more as usize);
        self.is_spent = segment.is_err();
        self.segments.extend(segment);
        !self.is_spent
    }
}

/// The whole pages from `held` to `len`, if Linux's `report` on its memory says that it has them.
/// So a wild `malloc` fails without taking all that there is.
fn growth(held: u64, len: u64, report: &str) -> Option<u64> {
    let line = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let available = line.split_whitespace().next()?.parse::<u64>().ok()?.saturating_mul(1024);
    let more = len.checked_next_multiple_of(PAGE_SIZE)? - held;
    (len <= BACKING.end - BACKING.start && more + SPARED <= available).then_some(more)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_by_whole_pages_within_what_linux_can_spare_and_the_addresses_allow() {
        let report = "MemFree:  1 kB\nMemAvailable:   65536 kB\n";
        assert_eq!(growth(4096, 4097, report), Some(4096));
        assert_eq!(growth(1 << 30, (1 << 30) + (32 << 20), report), Some(32 << 20));
        assert_eq!(growth(0, (32 << 20) + 1, report), None);
        assert_eq!(growth(32 << 30, (32 << 30) + 1, report), None);
        assert_eq!(growth(0, u64::MAX, report), None);
    }
}
