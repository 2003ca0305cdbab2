//! The calls of `ringfort_services.h` that a server needs. Outside an enclave each gives `ENOSYS`.

use std::{io, ptr};

use ringfort_requests::layout::{DATA, DATA_LEN};
use ringfort_requests::storage::Binding;
use ringfort_storage::{Caller, Data};

const GATE: u64 = 5;
const SERVE: u64 = 6;
const IDENTIFY: u64 = 9;
const RECEIVE: u64 = 3;
const REPLY_AND_RECEIVE: u64 = 5;

const THE_HOST: Caller = 0;
const SELF: Caller = u64::MAX;

/// `struct ringfort_identity`, which ends in the program's measurement and its owner.
type Identity = [u8; 129];

/// `a0` to `a7`.
type Registers = [u64; 8];

/// A call that awaits its reply. It holds the region that came with it.
pub struct Call {
    gate: u64,
    registers: Registers,
}

impl Call {
    pub fn receive() -> io::Result<Self> {
        // SAFETY: it touches no memory.
        let gate = unsafe { own_call(GATE, 0, 0) }?;
        Self::pass(gate, [RECEIVE, 0, 0, 0, 0, 0, 0, gate])
    }

    /// Sends the region back too, whatever it is, and waits for the next call.
    pub fn reply(self, answer: u64) -> io::Result<Self> {
        let Self { gate, registers: [.., region, _] } = self;
        Self::pass(gate, [REPLY_AND_RECEIVE, 0, answer, 0, 0, 0, region, gate])
    }

    /// Its caller, number, arguments and data, if an enclave sent a region that is now ours alone.
    pub fn request(&mut self) -> Option<(Caller, u32, [u64; 7], &mut Data)> {
        let [_, caller, number, .., address, size] = self.registers;
        // The size of a shared region is odd.
        (caller != THE_HOST && size == (DATA + DATA_LEN) as u64).then_some(())?;
        let region =
            ptr::with_exposed_provenance_mut::<[u8; DATA + DATA_LEN]>(address.try_into().ok()?);
        // SAFETY: the monitor has mapped so many bytes there for this enclave alone, until `reply`.
        let region = unsafe { &mut *region };
        let arguments =
            std::array::from_fn(|index| u64::from_le_bytes(region.as_chunks().0[index]));
        Some((caller, number.try_into().ok()?, arguments, region.last_chunk_mut()?))
    }

    fn pass(gate: u64, registers: Registers) -> io::Result<Self> {
        // SAFETY: the last register is the gate, and the call whose region goes has been consumed.
        let registers = unsafe { jump(registers) };
        result(registers[0]).map(|_| Self { gate, registers })
    }
}

/// What a program must be bound to, for this server to be the one that it looks for.
pub fn own_binding() -> io::Result<Binding> {
    let identity = identify(SELF)?;
    let &[.., measurement, owner] = identity[1..].as_chunks().0 else {
        unreachable!("there are four")
    };
    Ok(if owner == [0; _] { Binding::Measurement(measurement) } else { Binding::Owner(owner) })
}

pub fn is_alive(caller: Caller) -> bool {
    identify(caller).is_ok()
}

pub fn publish(name: &[u8]) -> io::Result<()> {
    let name = [name, b"\0"].concat();
    // SAFETY: it only reads the string.
    unsafe { own_call(SERVE, name.as_ptr().expose_provenance() as u64, 0) }.map(drop)
}

fn identify(enclave: Caller) -> io::Result<Identity> {
    let mut identity = [0; _];
    // SAFETY: it writes only `identity`.
    unsafe { own_call(IDENTIFY, enclave, (&raw mut identity).expose_provenance() as u64) }?;
    Ok(identity)
}

fn result(register: u64) -> io::Result<u64> {
    match i32::try_from(register.wrapping_neg()) {
        Ok(errno @ 1..) => Err(io::Error::from_raw_os_error(errno)),
        _ => Ok(register),
    }
}

/// # Safety
/// Whatever the call writes must not be in use.
unsafe fn own_call(function: u64, first: u64, second: u64) -> io::Result<u64> {
    #[cfg(not(target_arch = "riscv64"))]
    let (answer, _) = (ringfort_requests::Errno::NOSYS.negated(), (function, first, second));
    #[cfg(target_arch = "riscv64")]
    let answer;
    #[cfg(target_arch = "riscv64")]
    // SAFETY: a system call changes only `a0`, and the caller answers for memory.
    unsafe {
        std::arch::asm!(
            "ecall",
            inlateout("a0") first => answer,
            in("a1") second,
            in("a7") 0x5246_0000 + function,
            options(nostack),
        );
    }
    result(answer)
}

/// # Safety
/// `a7` must be the gate, and a region that is sent must not be in use.
unsafe fn jump([a0, a1, a2, a3, a4, a5, a6, a7]: Registers) -> Registers {
    #[cfg(target_arch = "riscv64")]
    let [mut a0, mut a1, mut a2, mut a3, mut a4, mut a5, mut a6, mut a7] =
        [a0, a1, a2, a3, a4, a5, a6, a7];
    #[cfg(target_arch = "riscv64")]
    // SAFETY: the gate keeps all that a C function must.
    unsafe {
        std::arch::asm!(
            "jalr a7",
            inout("a0") a0, inout("a1") a1, inout("a2") a2, inout("a3") a3,
            inout("a4") a4, inout("a5") a5, inout("a6") a6, inout("a7") a7,
            clobber_abi("C"),
        );
    }
    [a0, a1, a2, a3, a4, a5, a6, a7]
}
