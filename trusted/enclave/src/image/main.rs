//! The runtime as it is loaded: [`Runtime`] over the real monitor, in a loop with the program.

#![no_std]
#![no_main]
#![deny(clippy::unwrap_used)]

#[expect(unsafe_code, reason = "it calls the monitor, and copies by address")]
mod bare;
#[expect(unsafe_code, reason = "it switches between the runtime and the program")]
mod switch;
#[expect(unsafe_code, reason = "it makes slices of fresh pages")]
mod tables;

use ringfort_enclave::{Machine, Runtime};
use ringfort_requests::Ending;

use self::bare::Bare;
use self::switch::Frame;

extern "C" fn main(entry: u64) -> ! {
    let mut frame = Frame::default();
    let mut runtime = Runtime::new(Bare);
    runtime.start(entry, &mut frame.upcall.registers);
    frame.receive_traps();
    loop {
        frame.run_program(&mut runtime);
        runtime.handle(&mut frame.upcall);
    }
}

/// It says nothing, since a message could carry an address or the program's data.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    Bare.end(Ending::RuntimeFailed)
}
