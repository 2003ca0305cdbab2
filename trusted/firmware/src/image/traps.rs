//! The router of traps, and what the firmware does for the host: the SBI, its use of `satp`, and
//! exceptions that are the kernel's own business.

use ringfort_boot::board::{self, Console};
use ringfort_calls::Registers;
use ringfort_firmware::SatpAccess;
use ringfort_firmware::sbi::{Error, Harts, Request};
use ringfort_monitor::Trap;

use super::csr::{self, status};
use super::entry::{self, Context};
use super::{RESETTING, harts, nested, shared, signals};
use crate::NESTED;

/// Values of `mcause`.
pub const ILLEGAL_INSTRUCTION: u64 = 2;
pub const SUPERVISOR_ECALL: u64 = 9;
const VIRTUAL_ECALL: u64 = 10;
const SOFTWARE_INTERRUPT: u64 = 1 << 63 | 3;
const TIMER_INTERRUPT: u64 = 1 << 63 | 7;
const EXTERNAL_INTERRUPT: u64 = 1 << 63 | 9;

/// `a0` and `a1` after a call.
#[repr(C)]
pub struct Answer(u64, u64);

/// The host's `SetEntry`. The registers in `context` are not all saved.
pub extern "C" fn set_entry(slot: u64, value: u64, context: &Context) -> Answer {
    match context.hart.set_entry(slot, value) {
        Ok(old) => Answer(0, old),
        Err(error) => Answer(error.code(), 0),
    }
}

/// Takes any other trap. The firmware's own interrupts do not stop an enclave: if one raises an
/// interrupt of the host's, that traps next, and the monitor preempts the enclave for it.
pub extern "C" fn handle(context: &mut Context) {
    let (cause, value) = (csr::MCAUSE.read(), csr::MTVAL.read());
    match (cause, csr::MSTATUS.read() & status::MPP) {
        (ILLEGAL_INSTRUCTION, status::MPP_SUPERVISOR) => emulate(context, value),
        (SOFTWARE_INTERRUPT, _) => signals::serve(),
        (TIMER_INTERRUPT, _) => signals::forward_timer(),
        (_, status::MPP) => crashed(context, cause, value),
        (EXTERNAL_INTERRUPT, _) if NESTED => nested::copy_line(),
        (VIRTUAL_ECALL, _) if NESTED => to_monitor(context, SUPERVISOR_ECALL, value),
        _ => to_monitor(context, cause, value),
    }
    if NESTED && RESETTING.is_completed() {
        entry::park_on_empty_stack();
    } else if NESTED && nested::must_preempt() {
        to_monitor(context, EXTERNAL_INTERRUPT, 0);
    }
}

#[inline(never)]
fn to_monitor(context: &mut Context, cause: u64, value: u64) {
    match context.hart.trap(&mut context.registers, cause, value) {
        Trap::Handled => {}
        Trap::Foreign if cause == SUPERVISOR_ECALL => call(context),
        Trap::Foreign if NESTED && nested::access_plic(&mut context.registers, cause).is_some() => {
        }
        Trap::Foreign => reflect(&mut context.registers, nested::for_host(cause), value),
    }
}

#[cold]
fn crashed(context: &Context, cause: u64, value: u64) -> ! {
    panic!("exception {cause} at {:#x}, with {value:#x}", context.registers.0[Registers::PC])
}

/// A write of `satp` that the guard refuses stays an illegal instruction.
fn emulate(Context { registers, hart }: &mut Context, instruction: u64) {
    let satp = csr::SATP.read();
    let access = SatpAccess::decode(instruction, registers, satp);
    let allowed = access.filter(|it| it.written.is_none_or(|new| hart.write_satp(new).is_ok()));
    let Some(access) = allowed else { return reflect(registers, ILLEGAL_INSTRUCTION, instruction) };
    if let Some(number) = access.destination {
        registers.0[number] = satp;
    }
    skip_instruction(registers);
}

/// Enters the kernel's handler, as hardware would for a delegated exception.
#[inline(never)]
fn reflect(registers: &mut Registers, cause: u64, value: u64) {
    let old = csr::SSTATUS.read();
    let enabled = if old & status::SIE == 0 { 0 } else { status::SPIE };
    let mode = if csr::MSTATUS.read() & status::MPP == 0 { 0 } else { status::SPP };
    csr::SSTATUS.write(old & !(status::SIE | status::SPIE | status::SPP) | enabled | mode);
    csr::MSTATUS.set(status::MPP_SUPERVISOR);
    csr::SEPC.write(registers.0[Registers::PC]);
    csr::SCAUSE.write(cause);
    csr::STVAL.write(value);
    registers.0[Registers::PC] = csr::STVEC.read() & !3;
}

#[inline(never)]
fn call(context: &mut Context) {
    let request = Request::decode(context.registers.arguments(), shared().hardware.harts);
    let answer = match request.and_then(|request| serve(context, request)) {
        Ok(value) => [0, value],
        Err(error) => [(error as i64).cast_unsigned(), 0],
    };
    context.registers.0[Registers::A0..][..2].copy_from_slice(&answer);
    skip_instruction(&mut context.registers);
}

fn serve(context: &Context, request: Request) -> Result<u64, Error> {
    match request {
        Request::Constant(value) => return Ok(value),
        Request::Vendor => return Ok(csr::MVENDORID.read()),
        Request::Architecture => return Ok(csr::MARCHID.read()),
        Request::Revision => return Ok(csr::MIMPID.read()),
        Request::Status(hart) => return Ok(harts::status(hart)),
        Request::Write { address, len } => {
            for offset in 0..len {
                let byte = context.hart.host_byte(address.wrapping_add(offset));
                Console::put(byte.map_err(|_| Error::InvalidParameter)?);
            }
            return Ok(len);
        }
        Request::Put(byte) => Console::put(byte),
        Request::SetTimer(time) => signals::set_timer(time),
        Request::Interrupt(harts) => signals::interrupt_host(harts),
        Request::Fence(harts) => signals::fence(harts),
        Request::Start { hart, entry, argument } => harts::start(hart, entry, argument)?,
        Request::Stop => harts::stop(context),
        Request::Suspend => csr::wait(),
        Request::PowerOff { failed } => board::power_off(failed.into()),
        Request::Reset => {
            RESETTING.call_once(|| ());
            signals::fence(Harts::first(shared().hardware.harts));
            board::reset()
        }
    }
    Ok(0)
}

fn skip_instruction(registers: &mut Registers) {
    registers.0[Registers::PC] = registers.0[Registers::PC].wrapping_add(4);
}
