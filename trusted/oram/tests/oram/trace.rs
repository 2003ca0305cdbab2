//! Every access runs the very same instructions. This also covers AVX-512, which Valgrind lacks.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;

use nix::sys::ptrace;
use nix::sys::signal::{Signal, kill, raise};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use ringfort_oram::{Algorithm, Settings, Vectors};

use crate::rig::{Oram, filled, is_full, settings};

/// How many instructions `work` runs in a child process, and a hash of their addresses.
#[inline(never)]
fn trace(work: &mut dyn FnMut()) -> (usize, u64) {
    // SAFETY: the child allocates nothing, and never returns.
    let child = match unsafe { fork() }.unwrap() {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            if ptrace::traceme().and_then(|()| raise(Signal::SIGSTOP)).is_ok() {
                black_box(work)();
            }
            std::process::abort();
        }
    };
    let (mut count, mut hasher, mut last) = (0, DefaultHasher::new(), 0);
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Stopped(child, Signal::SIGSTOP)));
    loop {
        ptrace::step(child, None).unwrap();
        if waitpid(child, None) != Ok(WaitStatus::Stopped(child, Signal::SIGTRAP)) {
            break;
        }
        let address = ptrace::getregs(child).unwrap().rip;
        if std::mem::replace(&mut last, address) != address {
            count += 1;
            address.hash(&mut hasher);
        }
    }
    kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None)).unwrap();
    (count, hasher.finish())
}

/// One access, with the generator's output given.
fn access(oram: &mut Oram, offset: usize, write: bool, seed: u32) -> (usize, u64) {
    oram.platform().stuck = Some(std::array::from_fn(|word| seed.wrapping_mul(word as u32 + 1)));
    let mut bytes = [seed as u8; 24];
    let mut work = || {
        let outcome =
            if write { oram.write(offset, &bytes) } else { oram.read(offset, &mut bytes) };
        outcome.unwrap();
    };
    // The dynamic linker binds what the child needs, and the state moves on.
    work();
    trace(&mut work)
}

fn assert_alike(settings: Settings, blocks: usize) {
    let mut oram = filled(settings, blocks);
    let (read, write) = (access(&mut oram, 0, false, 0), access(&mut oram, 0, true, 0));
    assert!(read.0 > 1000 && read.0.abs_diff(write.0) < 20, "{read:?} {write:?}");
    assert_eq!(access(&mut oram, blocks * 64 - 90, false, 0x9e37_79b9), read);
    assert_eq!(access(&mut oram, 55, true, u32::MAX), write);
}

#[test]
fn neither_the_offset_nor_the_leaves_nor_the_data_change_an_instruction() {
    for vectors in Vectors::available().take(if is_full() { 3 } else { 1 }) {
        assert_alike(Settings { vectors, ..settings(Algorithm::Circuit, 64) }, 20_000);
    }
    if is_full() {
        assert_alike(settings(Algorithm::Path, 256), 32);
    }
}

#[test]
fn the_same_trace_tells_a_search_that_stops_early() {
    let search =
        |wanted| trace(&mut || _ = black_box((0..100).position(|at| black_box(at) == wanted)));
    assert_eq!(search(3), search(3));
    assert_ne!(search(3), search(4));
}
