//! The recorder: `ptrace` and a seccomp filter for the calls, scans of `pagemap` for the touches.
//!
//! Three threads share a [`Tracer`]. A new one launches the program and answers its stops; it has
//! no other children, so it never takes a report that is meant for the caller. Another samples the
//! working set. The caller's own thread scans on a timer and passes on requests to stop. Only
//! `sys` and `launch` are unsafe.

mod call;
mod environment;
mod family;
mod launch;
mod ledger;
mod limits;
mod log;
mod machine;
mod memory;
mod overflow;
mod probe;
mod procfs;
mod sampler;
mod scanner;
mod stop;
mod sys;
mod tracer;

use std::ffi::OsString;
use std::num::NonZero;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use nix::time::ClockId;

use self::launch::Child;
use self::tracer::Tracer;
use crate::{Options, RecordError, Recording, Run};

/// The timer rests for this many times the CPU time that it last used: about 3% of one core.
const REST_FACTOR: u32 = 32;
/// The rest between scans that find touches, if they are cheap.
const SHORTEST_REST: Duration = Duration::from_millis(1);
/// The rest while the program is idle, and the longest that a signal goes unnoticed.
const IDLE_REST: Duration = Duration::from_millis(50);

pub fn record(command: &[OsString], options: &Options) -> Result<Run, RecordError> {
    let tracer = Mutex::new(Tracer::new(options));
    let child = thread::scope(|scope| {
        let (running, ended) = mpsc::channel();
        let (_sampling, sampling_ended) = mpsc::channel();
        if !options.skip_working_set {
            let (builder, tracer) = (thread::Builder::new().name("sampler".into()), &tracer);
            let sample = move || run_sampler(tracer, &sampling_ended);
            builder.spawn_scoped(scope, sample).map_err(RecordError::System)?;
        }
        let tracing = thread::Builder::new().name("tracer".into()).spawn_scoped(scope, || {
            let _running = running;
            trace(command, options, &tracer)
        });
        let tracing = tracing.map_err(RecordError::System)?;
        run_timer(&tracer, &ended);
        tracing.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })?;

    let Tracer { family, mut stopper, started, .. } =
        tracer.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut log = family.log;
    let Some(outcome) = stopper.outcome().filter(|_| started) else {
        return Err(log.blind_spots.pop().map_or_else(|| child.failure(), RecordError::Blind));
    };
    let recording = Recording {
        program: procfs::file_name(&command[0]),
        cores: thread::available_parallelism().map_or(1, NonZero::get) as u32,
        entries: log.entries,
        samples: log.samples,
        outcome,
        wall_time: log.time,
        cpu_time: log.cpu_time,
    };
    Ok(Run {
        recording,
        kernel_peak_anonymous: log.kernel_peak,
        blind_spots: log.blind_spots,
        limits_hit: log.limits_hit,
    })
}

/// Launches the program and follows it until its last process has gone.
fn trace(
    command: &[OsString],
    options: &Options,
    tracer: &Mutex<Tracer>,
) -> Result<Child, RecordError> {
    let child = launch::launch(command, options)?;
    lock(tracer).first = Some(child.pid);
    while let Some((tid, report)) = sys::wait() {
        lock(tracer).report(tid, report);
    }
    Ok(child)
}

/// Scans as often as [`REST_FACTOR`] allows, and less often while nothing is found, until the
/// sender of `ended` is dropped.
fn run_timer(tracer: &Mutex<Tracer>, ended: &Receiver<()>) {
    let cpu_time = || sys::read_clock(ClockId::CLOCK_THREAD_CPUTIME_ID);
    let mut used = cpu_time();
    let mut rest = SHORTEST_REST;
    let mut due = Instant::now() + rest;
    loop {
        let nap = due.saturating_duration_since(Instant::now()).min(IDLE_REST);
        if ended.recv_timeout(nap) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let Tracer { family, stopper, first, .. } = &mut *lock(tracer);
        stopper.poll(family, *first);
        if Instant::now() >= due {
            rest = if family.scan() { SHORTEST_REST } else { (rest * 2).min(IDLE_REST) };
            let before = std::mem::replace(&mut used, cpu_time());
            due = Instant::now() + rest.max(used.saturating_sub(before) * REST_FACTOR);
        }
    }
}

/// Samples the working set until the sender of `ended` is dropped.
fn run_sampler(tracer: &Mutex<Tracer>, ended: &Receiver<()>) {
    let mut rest = SHORTEST_REST;
    while ended.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
        let Tracer { family, sampler, .. } = &mut *lock(tracer);
        rest = sampler.tick(family);
    }
}

/// A panic on any thread reaches the caller when they join, so poison adds nothing.
fn lock<'a, 'o>(tracer: &'a Mutex<Tracer<'o>>) -> MutexGuard<'a, Tracer<'o>> {
    tracer.lock().unwrap_or_else(PoisonError::into_inner)
}
