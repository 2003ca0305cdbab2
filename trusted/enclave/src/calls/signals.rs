//! Signals. Handlers and masks are remembered, so that programs can set them, but no handler ever
//! runs. The only signals are those that the program brings on itself.

use ringfort_requests::{Ending, Errno};

use super::process::require_self;
use crate::{Machine, Result, Runtime, require, size};

pub const SIGPIPE: u32 = 13;

/// Sets of signals, in which signal `n` is bit `n - 1`.
const UNSTOPPABLE: u64 = 1 << (9 - 1) | 1 << (19 - 1);
/// `SIGCHLD`, `SIGCONT`, `SIGURG` and `SIGWINCH`.
const HARMLESS: u64 = 1 << (17 - 1) | 1 << (18 - 1) | 1 << (23 - 1) | 1 << (28 - 1);
/// `SIGSTOP` to `SIGTTOU`.
const SUSPENDING: u64 = 0b1111 << (19 - 1);

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
const SS_DISABLE: u64 = 2;

pub struct Signals {
    /// Each `struct sigaction`: the handler, flags and a mask.
    actions: [[u64; 3]; 64],
    blocked: u64,
    pending: u64,
    /// `stack_t`.
    stack: [u64; 3],
}

impl Signals {
    pub const fn new() -> Self {
        Self { actions: [[SIG_DFL, 0, 0]; _], blocked: 0, pending: 0, stack: [0, SS_DISABLE, 0] }
    }

    /// A signal's action, and its bit.
    fn action(&mut self, signal: u32) -> Result<(&mut [u64; 3], u64)> {
        let index = signal.wrapping_sub(1);
        Ok((self.actions.get_mut(size(index.into())).ok_or(Errno::INVAL)?, 1 << index))
    }
}

impl<M: Machine> Runtime<M> {
    pub(super) fn kill(&mut self, process: u32, signal: u32) -> Result {
        require_self(process)?;
        if signal == 0 { Ok(0) } else { self.raise(signal) }
    }

    pub(super) fn raise(&mut self, signal: u32) -> Result {
        let (&mut [handler, ..], bit) = self.signals.action(signal)?;
        match handler {
            _ if self.signals.blocked & bit != 0 => self.signals.pending |= bit,
            SIG_IGN => {}
            SIG_DFL if bit & HARMLESS != 0 => {}
            SIG_DFL if bit & SUSPENDING == 0 => {
                self.machine.end(Ending::Signalled(signal.to_le_bytes()[0]))
            }
            _ => return Err(Errno::NOSYS),
        }
        Ok(0)
    }

    pub(super) fn sigaction(&mut self, signal: u32, new: u64, out: u64) -> Result {
        let (action, bit) = self.signals.action(signal)?;
        let old = *action;
        if new != 0 {
            require(bit & UNSTOPPABLE == 0, Errno::INVAL)?;
            *action = self.memory.load(new)?;
            if action[0] == SIG_IGN {
                self.signals.pending &= !bit;
            }
        }
        self.memory.offer(out, old)
    }

    pub(super) fn sigprocmask(&mut self, how: u32, set: u64, out: u64) -> Result {
        let old = self.signals.blocked;
        if set != 0 {
            self.signals.blocked = !UNSTOPPABLE
                & match (how, self.memory.load(set)?) {
                    (0, [set]) => old | set,
                    (1, [set]) => old & !set,
                    (2, [set]) => set,
                    _ => return Err(Errno::INVAL),
                };
        }
        while let due @ 1.. = self.signals.pending & !self.signals.blocked {
            self.signals.pending &= !(1 << due.trailing_zeros());
            // One that has a handler is lost.
            let _ = self.raise(due.trailing_zeros() + 1);
        }
        self.memory.offer(out, [old])
    }

    pub(super) fn sigpending(&self, out: u64) -> Result {
        self.memory.store(out, [self.signals.pending])
    }

    pub(super) fn sigaltstack(&mut self, new: u64, out: u64) -> Result {
        let old = self.signals.stack;
        if new != 0 {
            self.signals.stack = self.memory.load(new)?;
        }
        self.memory.offer(out, old)
    }
}
