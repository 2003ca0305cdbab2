//! Requests to stop: Ctrl-C, `SIGTERM` and `SIGHUP`.
//!
//! The recorder outlives such a signal, and sees that the program gets it once. Many servers take
//! a second as an order to skip their clean-up, so one that was sent to the whole process group is
//! not passed on again. The third request kills the program.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::family::Family;
use super::sys::{self, Catching, Caught};
use crate::Outcome;

const SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];
/// Signals this close together, to us or to the program, are one request.
const TOGETHER: Duration = Duration::from_millis(100);
/// The request at which the program is killed.
const LAST_REQUEST: u32 = 3;

/// Handlers belong to the whole process: the number of runs under way, and what they share.
static HANDLERS: Mutex<(usize, Vec<Catching>)> = Mutex::new((0, Vec::new()));

/// Catches the signals for as long as it lives, and acts on them for one run.
pub struct Stopper {
    began: Duration,
    requests: u32,
    first_request: Option<Duration>,
    latest: Option<Caught>,
    /// The processes that were alive at the latest request, and may not have had it.
    untold: Vec<Pid>,
    /// When each process last received one of the signals.
    deliveries: HashMap<Pid, Duration>,
    /// How and when the first process ended.
    end: Option<(Outcome, Duration)>,
}

impl Stopper {
    pub fn new() -> Self {
        let began = sys::now();
        let (runs, handlers) = &mut *HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        if *runs == 0 {
            handlers.extend(SIGNALS.into_iter().filter_map(Catching::new));
        }
        *runs += 1;
        Self {
            began,
            requests: 0,
            first_request: None,
            latest: None,
            untold: Vec::new(),
            deliveries: HashMap::new(),
            end: None,
        }
    }

    /// Notes that a signal is reaching the process `pid`.
    pub fn delivered(&mut self, pid: Pid, signal: c_int) {
        if SIGNALS.iter().any(|&ours| ours as c_int == signal) {
            self.deliveries.insert(pid, sys::now());
        }
    }

    /// Notes how the first process ended.
    pub fn first_ended(&mut self, outcome: Outcome) {
        self.end = Some((outcome, sys::now()));
    }

    /// Passes a request on to the `first` process and, once that has gone, to those it leaves.
    pub fn poll(&mut self, family: &mut Family, first: Option<Pid>) {
        if self.notice() {
            self.untold = family.processes().chain(first).collect();
            self.untold.sort_unstable();
            self.untold.dedup();
        }
        let Some(request) = self.latest else { return };
        if self.requests >= LAST_REQUEST {
            family.scan();
            for pid in family.processes() {
                let _ = kill(pid, Signal::SIGKILL);
            }
        } else if sys::now() >= request.time + TOGETHER {
            let by_key = request.from_kernel && request.signal == Signal::SIGINT;
            for pid in self.untold.extract_if(.., |pid| first.is_none_or(|first| first == *pid)) {
                let alive = first.is_some() || family.processes().any(|live| live == pid);
                // A program that takes signals with `sigwait` or `signalfd` shows no delivery.
                let has_it = (by_key && getpgid(Some(pid)) == Ok(getpgrp()))
                    || self.deliveries.get(&pid).is_some_and(|&at| at + TOGETHER >= request.time);
                if alive && !has_it {
                    let _ = kill(pid, request.signal);
                }
            }
        }
    }

    /// The outcome of the run, once the first process has ended.
    pub fn outcome(&mut self) -> Option<Outcome> {
        let (outcome, ended) = self.end?;
        self.notice();
        if self.latest.is_none() && self.deliveries.values().any(|&at| at + TOGETHER >= ended) {
            // The program may have had the signal, and died, before our handler could run.
            std::thread::sleep((ended + TOGETHER).saturating_sub(sys::now()));
            self.notice();
        }
        let asked = self.first_request.is_some_and(|first| first <= ended + TOGETHER);
        let by_signal = |signal: Signal| outcome.status() == 128 + signal as u8;
        let stopped = matches!(outcome, Outcome::Exited(0 | 1))
            || SIGNALS.into_iter().any(by_signal)
            || (self.requests >= LAST_REQUEST && by_signal(Signal::SIGKILL));
        Some(if asked && stopped { Outcome::Stopped(outcome.status()) } else { outcome })
    }

    /// Returns whether there is a new request.
    fn notice(&mut self) -> bool {
        let since = self.latest.map_or(self.began, |latest| latest.time + TOGETHER);
        let Some(request) = sys::last_caught().filter(|it| it.time >= since) else { return false };
        self.requests += 1;
        self.first_request.get_or_insert(request.time);
        self.latest = Some(request);
        true
    }
}

impl Drop for Stopper {
    fn drop(&mut self) {
        let (runs, handlers) = &mut *HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        *runs -= 1;
        if *runs == 0 {
            handlers.clear();
        }
    }
}
