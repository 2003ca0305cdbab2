//! Starting and stopping harts. Every way into the host with translation off passes through
//! [`park`], and so through the monitor's `admit`.

use ringfort_boot::layout::MAX_HARTS;
use ringfort_calls::Registers;
use ringfort_firmware::sbi::{Error, Harts};
use spin::mutex::SpinMutex;

use super::cpu::{self, Cpu};
use super::csr::{self, interrupt};
use super::entry::{self, Context};
use super::{RESETTING, shared, signals};

#[derive(Clone, Copy)]
enum State {
    Started,
    Stopped,
    Starting { entry: u64, argument: u64 },
}

fn state(hart: u32) -> &'static SpinMutex<State> {
    static STATES: [SpinMutex<State>; MAX_HARTS as usize] =
        [const { SpinMutex::new(State::Stopped) }; _];
    &STATES[hart as usize]
}

/// The SBI's number for a hart's state.
pub fn status(hart: u32) -> u64 {
    match *state(hart).lock() {
        State::Started => 0,
        State::Stopped => 1,
        State::Starting { .. } => 2,
    }
}

/// Asks a stopped hart to enter the host.
pub fn start(hart: u32, entry: u64, argument: u64) -> Result<(), Error> {
    match &mut *state(hart).lock() {
        State::Stopped if shared().monitor.is_locked_down() => return Err(Error::Denied),
        state @ State::Stopped => *state = State::Starting { entry, argument },
        _ => return Err(Error::AlreadyAvailable),
    }
    signals::wake(Harts::only(hart));
    Ok(())
}

/// Takes this hart from the host.
pub fn stop(context: &Context) -> ! {
    context.hart.dismiss();
    *state(csr::hart()).lock() = State::Stopped;
    entry::park_on_empty_stack()
}

/// Waits to be started, and enters the host.
pub extern "C" fn park() -> ! {
    let own = csr::hart();
    csr::MIE.write(interrupt::SOFTWARE | if crate::NESTED { interrupt::EXTERNAL } else { 0 });
    let context = signals::serve_until(|| {
        let mut state = (!RESETTING.is_completed()).then(|| state(own).lock())?;
        let State::Starting { entry, argument } = *state else { return None };
        // The host may have donated memory since it asked.
        let hart = shared().monitor.admit(Cpu::default()).ok();
        *state = if hart.is_some() { State::Started } else { State::Stopped };
        let mut registers = Registers::default();
        registers.0[Registers::PC] = entry;
        registers.0[Registers::A0..][..2].copy_from_slice(&[own.into(), argument]);
        cpu::prepare_for_host();
        Some(Context { registers, hart: hart? })
    });
    entry::leave(context)
}
