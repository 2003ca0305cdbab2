//! Runs another project's suite, and finds the tests that pass only in the plain build.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use ringfort_tests::Run;
use ringfort_tests::programs::Built;

/// The names of the cases that failed.
pub type Failures = BTreeSet<String>;

/// A case that passes in the plain build and not in ours, and why that is right.
pub struct Exception {
    pub case: &'static str,
    pub reason: &'static str,
}

pub struct Suite<'a> {
    /// Each runs in a process of its own, so that one which stops the program hides no other.
    pub parts: Vec<String>,
    /// How many must pass, or the suite is not really running.
    pub at_least: usize,
    /// How many parts run together.
    pub at_once: usize,
    /// Whether its cases have deadlines. A part that fails beside others is then run again alone.
    pub timed: bool,
    pub run: &'a (dyn Fn(&Built, &str) -> Failures + Sync),
    pub exceptions: &'a [Exception],
}

impl Suite<'_> {
    /// The plain build runs only the parts that fail in ours.
    #[track_caller]
    pub fn assert_passes(&self, [plain, ours]: &[Built; 2]) {
        let expected: Failures = self.exceptions.iter().map(|each| each.case.into()).collect();
        let failing = self.failing_parts(ours);
        let mut lost = Failures::new();
        for (part, failures) in &failing {
            let mut failures = failures - &(self.run)(plain, part);
            if self.timed && !failures.is_subset(&expected) {
                eprintln!("Running {part} again, alone, for {failures:?}");
                failures = &failures & &(self.run)(ours, part);
            }
            lost.append(&mut failures);
        }
        let passing = self.parts.len() - failing.len();
        println!("{passing} of {} parts pass whole", self.parts.len());
        let unexplained = &lost - &expected;
        assert!(unexplained.is_empty(), "these pass only in the plain build: {unexplained:#?}");
        assert!(passing >= self.at_least, "too few parts pass");
        for Exception { case, reason } in self.exceptions {
            assert!(lost.contains(*case), "{case} is excepted because {reason}, but need not be");
        }
    }

    fn failing_parts(&self, built: &Built) -> Vec<(&str, Failures)> {
        let (waiting, failing) = (Mutex::new(self.parts.iter()), Mutex::new(Vec::new()));
        let next = || waiting.lock().unwrap().next();
        let work = || {
            while let Some(part) = next() {
                let start = Instant::now();
                let failures = (self.run)(built, part);
                eprintln!("{part}: {} failures, {:.0?}", failures.len(), start.elapsed());
                if !failures.is_empty() {
                    failing.lock().unwrap().push((part.as_str(), failures));
                }
            }
        };
        thread::scope(|scope| {
            for _ in 0..self.at_once {
                scope.spawn(work);
            }
        });
        failing.into_inner().unwrap()
    }
}

/// The failures of a part that counts as one case.
pub fn whole(part: &str, run: &Run) -> Failures {
    if run.status.success() {
        return Failures::new();
    }
    let lines: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).collect();
    eprintln!("{part}: {}\n{}", run.status, lines[lines.len().saturating_sub(20)..].join("\n"));
    Failures::from([part.to_owned()])
}
