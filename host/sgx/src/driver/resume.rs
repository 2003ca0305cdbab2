//! Carries a call over a range to its end.
//!
//! The driver works page by page, and says how far it got even when it fails. Doing a page again is
//! an error, so each retry starts where the last one stopped.

use std::time::Duration;
use std::{io, thread};

use ringfort_base::{PAGE_SIZE, PageRange, Pages};

/// Tries in a row that may do nothing. With their pauses, they last half a second.
const PATIENCE: u32 = 100;
/// Each such try pauses this much longer than the last.
const PAUSE: Duration = Duration::from_micros(100);

/// What one ioctl said.
pub struct Answer {
    pub outcome: io::Result<()>,
    /// The bytes that it did.
    pub count: u64,
    /// What `ENCLS` returned, if that is why it failed.
    pub result: u64,
}

/// A call ended before its range did.
#[derive(Debug, thiserror::Error)]
#[error("{error}{} after {} pages", code(*.result), .done.0)]
pub struct Stopped {
    /// The pages, from the lowest, that it changed.
    pub done: Pages,
    /// The driver's error.
    pub error: io::Error,
    /// The processor's own code, or zero.
    pub result: u64,
}

fn code(result: u64) -> String {
    if result == 0 { String::new() } else { format!(", with SGX's code {result},") }
}

/// Gives `call` what is left of `range`, for as long as its errors are among `transient`.
pub fn resume(
    range: PageRange,
    transient: &[i32],
    mut call: impl FnMut(PageRange) -> Answer,
) -> Result<(), Stopped> {
    let (mut rest, mut idle) = (range, 0);
    while !rest.is_empty() {
        let Answer { outcome, count, result } = call(rest);
        let done = rest.first(Pages(count / PAGE_SIZE));
        rest = rest.from_page(done.end());
        idle = if done.is_empty() { idle + 1 } else { 0 };

        let is_final = outcome.as_ref().is_err_and(|error| {
            !error.raw_os_error().is_some_and(|errno| transient.contains(&errno))
        });
        if is_final || idle == PATIENCE {
            let error = outcome.err().unwrap_or(io::ErrorKind::WriteZero.into());
            return Err(Stopped { done: rest.start() - range.start(), error, result });
        }
        if idle > 1 {
            thread::sleep(PAUSE * idle);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use libc::{EAGAIN, EBUSY, EFAULT};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use ringfort_base::Page;

    use super::*;

    fn answer(pages: Pages, errno: i32) -> Answer {
        let outcome = if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) };
        Answer { outcome, count: pages.bytes(), result: if errno == EFAULT { 20 } else { 0 } }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// The driver breaks off as `breaks` say, and fails for good at the page `bad`.
        #[test]
        fn each_page_is_done_once_up_to_the_first_that_cannot_be(
            length in 0..40u64,
            bad in 0..60u64,
            breaks in prop::collection::vec((0..9u64, prop::sample::select(&[0, EAGAIN, EBUSY])), 0..9),
        ) {
            let (range, bad) = (PageRange::at(Page(7), Pages(length)), Page(7 + bad));
            let (mut breaks, mut changed) = (breaks.into_iter(), Vec::new());
            let outcome = resume(range, &[EAGAIN, EBUSY], |rest| {
                let (most, errno) = breaks.next().unwrap_or((u64::MAX, 0));
                let tried = rest.first(Pages(most));
                changed.extend(tried.below(bad).pages());
                let errno = if tried == rest { 0 } else { errno };
                answer(tried.below(bad).len(), if tried.contains(bad) { EFAULT } else { errno })
            });

            prop_assert!(changed.into_iter().eq(range.below(bad).pages()));
            let stopped = outcome.err().map(|it| (it.done, it.error.raw_os_error(), it.result));
            let expected = (bad - range.start(), Some(EFAULT), 20);
            prop_assert_eq!(stopped, range.contains(bad).then_some(expected));
        }
    }

    #[test]
    fn only_tries_without_progress_use_up_the_patience() {
        let mut tries = 0;
        let stopped = resume(PageRange::at(Page(0), Pages(999)), &[EBUSY], |_| {
            tries += 1;
            answer(Pages(u64::from(tries <= 600 && tries % 2 == 0)), EBUSY)
        });
        let stopped = stopped.unwrap_err();
        assert_eq!((stopped.done, stopped.error.raw_os_error()), (Pages(300), Some(EBUSY)));
        assert_eq!(tries, 600 + PATIENCE);
    }
}
