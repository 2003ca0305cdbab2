//! Asks the kernel about one address space: how many anonymous pages it has, and which, and how
//! many pages it is using.
//!
//! Both scan methods find the same pages. A process may die at any moment, so a question that
//! cannot be answered finds nothing and is not an error.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;
use ringfort_base::{Page, PageRange, Pages};

use super::sys;
use crate::ScanMethod;

/// A view of an address space, through one of its threads.
pub struct Probe {
    tid: Pid,
    method: ScanMethod,
    /// An open `pagemap` outlives its thread, and still works if the process hides itself later.
    pagemap: Option<File>,
    statm: Option<File>,
    /// Whether the last attempt to clear the accessed bits failed. A fork or exec starts with none.
    stale: bool,
}

impl Probe {
    /// Without `keep_open` the probe holds no descriptors, and opens a file for each question.
    pub fn new(tid: Pid, method: ScanMethod, keep_open: bool) -> Self {
        let keep = |name| keep_open.then(|| open(tid, name).ok()).flatten();
        Self { tid, method, pagemap: keep("pagemap"), statm: keep("statm"), stale: false }
    }

    /// The thread through which the probe looks.
    pub fn tid(&self) -> Pid {
        self.tid
    }

    /// Looks through another thread, because the last one is leaving.
    pub fn move_to(&mut self, tid: Pid) {
        self.tid = tid;
        self.statm = self.statm.take().and_then(|_| open(tid, "statm").ok());
    }

    /// Whether scans can work.
    pub fn sees(&self) -> bool {
        self.with(self.pagemap.as_ref(), "pagemap", |_| ()).is_some()
    }

    /// The most pages worth scanning in one go, when a search may end early.
    pub fn stride(&self) -> Pages {
        match self.method {
            ScanMethod::Ioctl => Pages::mib(1 << 20),
            ScanMethod::Read => Pages::mib(1 << 8),
        }
    }

    /// The kernel's count of resident anonymous pages. Some kernels let it lag by a few dozen
    /// pages for each thread or core.
    pub fn anonymous(&self) -> Option<Pages> {
        let mut buffer = [0; 160];
        let len = self.with(self.statm.as_ref(), "statm", |file| file.read_at(&mut buffer, 0))?;
        let text = str::from_utf8(&buffer[..len.ok()?]).ok()?;
        let mut fields = text.split(' ').map(|field| field.parse().ok().map(Pages));
        let (size, resident, shared) = (fields.next()??, fields.next()??, fields.next()??);
        (size > Pages::ZERO).then(|| resident.saturating_sub(shared))
    }

    /// Clears the accessed bit of every page. Returns whether the kernel allowed it.
    pub fn clear_accessed(&mut self) -> bool {
        let file = File::options().write(true).open(format!("/proc/{}/clear_refs", self.tid));
        self.stale = file.and_then(|mut file| file.write_all(b"1")).is_err();
        !self.stale
    }

    /// The resident pages, of any kind, that were accessed since [`Self::clear_accessed`].
    pub fn accessed(&self) -> Option<Pages> {
        if self.stale {
            return None;
        }
        let text = io::read_to_string(open(self.tid, "smaps_rollup").ok()?).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix("Referenced:"))?;
        let kib: u64 = value.split_whitespace().next()?.parse().ok()?;
        Some(Pages::holding(kib * 1024))
    }

    /// The runs of anonymous pages in `spans`, in the same order.
    pub fn scan(&mut self, spans: &[PageRange]) -> Vec<PageRange> {
        let mut found = Vec::new();
        let mut method = self.method;
        self.with(self.pagemap.as_ref(), "pagemap", |file| {
            for &span in spans {
                let before = found.len();
                if method == ScanMethod::Ioctl && scan_by_ioctl(file, span, &mut found).is_err() {
                    method = ScanMethod::Read;
                    found.truncate(before);
                }
                if method == ScanMethod::Read {
                    scan_by_reading(file, span, &mut found);
                }
            }
        });
        self.method = method;
        found
    }

    fn with<T>(&self, kept: Option<&File>, name: &str, ask: impl FnOnce(&File) -> T) -> Option<T> {
        match kept {
            Some(file) => Some(ask(file)),
            None => Some(ask(&open(self.tid, name).ok()?)),
        }
    }
}

fn open(tid: Pid, name: &str) -> io::Result<File> {
    File::open(format!("/proc/{tid}/{name}"))
}

fn scan_by_ioctl(pagemap: &File, span: PageRange, found: &mut Vec<PageRange>) -> nix::Result<()> {
    let mut regions = [sys::Region::default(); 128];
    let (mut next, end) = (span.start().address(), span.end().address());
    while next < end {
        let (runs, reached) = sys::pagemap_scan(pagemap, next, end, &mut regions)?;
        for run in runs {
            found.push(PageRange::new(Page::containing(run.start), Page::containing(run.end)));
        }
        if reached <= next {
            return Err(nix::Error::EIO);
        }
        next = reached;
    }
    Ok(())
}

fn scan_by_reading(pagemap: &File, span: PageRange, found: &mut Vec<PageRange>) {
    const WORD: usize = size_of::<u64>();
    let mut buffer = vec![0; span.len().0.min(8192) as usize * WORD];
    let mut rest = span;
    while !rest.is_empty() {
        let wanted = buffer.len().min(rest.len().0 as usize * WORD);
        let offset = rest.start().0 * WORD as u64;
        let Ok(len @ WORD..) = pagemap.read_at(&mut buffer[..wanted], offset) else { return };
        let (words, _) = buffer[..len].as_chunks();
        for (page, &word) in rest.pages().zip(words) {
            if is_anonymous(u64::from_ne_bytes(word)) {
                match found.last_mut() {
                    Some(run) if run.end() == page => *run = (run.start()..page + Pages(1)).into(),
                    _ => found.push(PageRange::single(page)),
                }
            }
        }
        rest = rest.from_page(rest.start() + Pages(words.len() as u64));
    }
}

/// Reads a word of `pagemap`. Without privilege, the shared page of zeroes shows only as not
/// exclusive. So does a page shared by a fork, which is why the recorder scans before each.
fn is_anonymous(word: u64) -> bool {
    const EXCLUSIVE: u64 = 1 << 56;
    const FILE: u64 = 1 << 61;
    const SWAPPED: u64 = 1 << 62;
    word & FILE == 0 && word & (EXCLUSIVE | SWAPPED) != 0
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_kernel_that_refuses_the_ioctl_is_read_instead() {
        // An ordinary file answers ENOTTY, as `pagemap` did before Linux 6.7.
        let pagemap = tempfile::tempfile().unwrap();
        let (present, exclusive, file, swapped) = (1_u64 << 63, 1 << 56, 1 << 61, 1 << 62);
        let words = [0, present | exclusive, swapped, present, present | exclusive | file];
        pagemap.write_all_at(words.map(u64::to_ne_bytes).as_flattened(), 0).unwrap();
        let mut probe = Probe::new(Pid::this(), ScanMethod::Ioctl, false);
        probe.pagemap = Some(pagemap);

        let found = probe.scan(&[PageRange::at(Page(0), Pages(9))]);
        assert_eq!(found, [PageRange::at(Page(1), Pages(2))]);
        assert_eq!(probe.method, ScanMethod::Read);
    }

    #[test]
    fn accessed_pages_are_not_counted_after_a_refusal_to_clear_them() {
        let mut probe = Probe::new(Pid::this(), ScanMethod::Ioctl, false);
        assert!(probe.accessed() > Some(Pages::ZERO));
        probe.move_to(Pid::from_raw(0));
        assert!(!probe.clear_accessed());
        probe.move_to(Pid::this());
        assert_eq!(probe.accessed(), None);
        assert!(probe.clear_accessed() && probe.accessed().is_some());
    }

    #[test]
    fn both_methods_find_more_runs_than_one_ioctl_returns() {
        // So large a block comes straight from the kernel, untouched.
        let mut block = vec![0_u8; 64 << 20];
        nix::sys::prctl::set_thp_disable(true).unwrap();
        let first = Page::containing(block.as_ptr() as u64) + Pages(1);
        let expected: Vec<_> = (0..500).map(|n| PageRange::single(first + Pages(2 * n))).collect();
        for n in 0..500 {
            block[(2 * n + 1) * 4096] = 1;
        }
        black_box(&block);
        for method in [ScanMethod::Ioctl, ScanMethod::Read] {
            let mut probe = Probe::new(Pid::this(), method, true);
            assert_eq!(probe.scan(&[PageRange::at(first, Pages(10_000))]), expected);
        }
    }
}
