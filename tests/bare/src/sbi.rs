//! Calls of the firmware, with numbers from the SBI's specification.

use core::arch::asm;
use core::fmt;

use ringfort_calls::{Error, Figure, HostCall, Stop};

pub const BASE: u64 = 0x10;
pub const TIME: u64 = name(b"TIME");
pub const IPI: u64 = name(b"\0sPI");
pub const RFENCE: u64 = name(b"RFNC");
pub const HSM: u64 = name(b"\0HSM");
pub const SRST: u64 = name(b"SRST");
pub const DBCN: u64 = name(b"DBCN");

const fn name(letters: &[u8]) -> u64 {
    u32::from_be_bytes(*letters.first_chunk().unwrap()) as u64
}

/// Gives `a0` and `a1`.
#[inline]
pub fn ecall([a0, a1, a2, a3, a4, a5, a6, a7]: [u64; 8]) -> (u64, u64) {
    let (error, value);
    // SAFETY: a call keeps every other register, and writes only memory that it is given.
    unsafe {
        asm!(
            "ecall",
            inout("a0") a0 => error, inout("a1") a1 => value,
            in("a2") a2, in("a3") a3, in("a4") a4, in("a5") a5, in("a6") a6, in("a7") a7,
        );
    }
    (error, value)
}

pub fn call(extension: u64, function: u64, [a0, a1, a2]: [u64; 3]) -> Result<u64, i64> {
    let (error, value) = ecall([a0, a1, a2, 0, 0, 0, function, extension]);
    if error == 0 { Ok(value) } else { Err(error.cast_signed()) }
}

pub fn monitor(call: HostCall) -> Result<u64, Error> {
    let (error, value) = ecall(call.encode());
    if error == 0 { Ok(value) } else { Err(Error::from_code(error).unwrap()) }
}

/// Makes a `Run` or an `Act`, and gives the stop and the ids to wake.
#[inline]
pub fn drive(call: HostCall) -> (Stop, [u64; 2]) {
    let [mut a0, mut a1, .., a6, a7] = call.encode();
    let (a2, a3);
    // SAFETY: as for any call, but these two also answer in `a2` and `a3`.
    unsafe {
        asm!(
            "ecall",
            inout("a0") a0, inout("a1") a1, out("a2") a2, out("a3") a3, in("a6") a6, in("a7") a7,
        );
    }
    assert_eq!(a0, 0);
    (Stop::decode(a1).unwrap(), [a2, a3])
}

pub fn figure(figure: Figure) -> u64 {
    monitor(HostCall::Query { figure: figure as u64 }).unwrap()
}

pub fn set_timer(time: u64) {
    call(TIME, 0, [time, 0, 0]).unwrap();
}

pub fn time() -> u64 {
    attempt!("rdtime {value}", 0, 0).unwrap()
}

pub fn power_off(failed: bool) -> ! {
    let refusal = call(SRST, 0, [0, failed.into(), 0]);
    panic!("still running: {refusal:?}")
}

pub struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while !text.is_empty() {
            let written = call(DBCN, 0, [text.len() as u64, text.as_ptr() as u64, 0]);
            text = &text[written.map_err(|_| fmt::Error)? as usize..];
        }
        Ok(())
    }
}
