//! The [`Machine`] of a real enclave.
//!
//! Every Rust object is in the runtime's range, and each address that the logic gives is checked to
//! be outside it. So no call here can touch one, and an address with no page only ends the enclave.

use core::arch::asm;

use ringfort_attest::Enclave;
use ringfort_base::{PageRange, Perm};
use ringfort_calls::{EnclaveCall, Error};
use ringfort_enclave::{Change, Machine, REPORT_LEN};
use ringfort_requests::Ending;
use ringfort_requests::layout::RUNTIME;

use crate::switch;
use crate::tables::Tables;

#[derive(Clone, Copy)]
pub struct Bare;

/// The monitor reads and writes whole words.
#[repr(align(8))]
struct Words<const BYTES: usize>([u8; BYTES]);

unsafe extern "C" {
    fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8;
}

/// Calls the monitor.
///
/// # Safety
/// Whatever the call writes, unmaps or protects must not be in use.
#[inline]
pub unsafe fn call(call: EnclaveCall) -> Result<u64, Error> {
    let [a0, a1, a2, .., function, extension] = call.encode();
    let (code, value): (u64, u64);
    // SAFETY: the monitor changes only these two registers, and the caller answers for memory.
    unsafe {
        asm!(
            "ecall",
            inlateout("a0") a0 => code,
            inlateout("a1") a1 => value,
            in("a2") a2,
            in("a6") function,
            in("a7") extension,
            options(nostack),
        );
    }
    if code == 0 { Ok(value) } else { Err(error(code)) }
}

#[inline(never)]
fn error(code: u64) -> Error {
    Error::from_code(code).unwrap_or(Error::UnknownCall)
}

/// Copies out of the compiler's sight, so that it cannot read the source again in place of the copy.
///
/// # Safety
/// The destination must not be in use.
unsafe fn copy(from: u64, to: u64, len: u64) {
    // SAFETY: the caller answers for the destination, and a bad address traps.
    unsafe {
        asm!("call {}", sym memcpy, in("a0") to, in("a1") from, in("a2") len, clobber_abi("C"));
    }
}

/// `address`, if `len` bytes from it are not the runtime's.
fn foreign(address: u64, len: u64) -> u64 {
    assert!(len == 0 || address >= RUNTIME.end || address + len <= RUNTIME.start);
    address
}

fn address_of<T: ?Sized>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

impl Machine for Bare {
    type Tables = Tables;

    fn pages(self, change: Change, range: PageRange, perm: Perm) -> Result<(), Error> {
        let address = foreign(range.start().address(), range.len().bytes());
        let (pages, perm) = (range.len().0, perm.bits().into());
        let change = match change {
            Change::Map => EnclaveCall::Map { address, pages, perm },
            Change::Unmap => EnclaveCall::Unmap { address, pages },
            Change::Protect => EnclaveCall::Protect { address, pages, perm },
            Change::Verify => EnclaveCall::Verify { address, pages, perm },
            Change::Pin => EnclaveCall::Pin { address, pages, perm },
        };
        // SAFETY: the pages are foreign.
        unsafe { call(change) }.map(drop)
    }

    #[inline(never)]
    fn read(self, address: u64, bytes: &mut [u8]) {
        let len = bytes.len() as u64;
        // SAFETY: the destination is borrowed for this.
        unsafe { copy(foreign(address, len), address_of(&raw mut *bytes), len) }
    }

    #[inline(never)]
    fn write(self, address: u64, bytes: &[u8]) {
        let len = bytes.len() as u64;
        // SAFETY: the destination is foreign.
        unsafe { copy(address_of(bytes), foreign(address, len), len) }
    }

    #[inline(never)]
    fn copy(self, from: u64, to: u64, len: u64) {
        // SAFETY: the destination is foreign.
        unsafe { copy(foreign(from, len), foreign(to, len), len) }
    }

    fn sync_code(self) {
        // SAFETY: it only orders fetches. The monitor does the same on each hart that it moves to.
        unsafe { asm!("fence.i", options(nostack)) }
    }

    fn request(self, number: u32) {
        // SAFETY: the host can change only its own pages.
        let resumed = unsafe { call(EnclaveCall::Yield { request: number.into() }) };
        assert!(resumed.is_ok());
    }

    fn random(self) -> u64 {
        // SAFETY: it touches no memory.
        unsafe { call(EnclaveCall::Random {}) }.unwrap_or_else(|_| self.end(Ending::RuntimeFailed))
    }

    fn report(self, nonce: &[u8; 32], data: &[u8; 32]) -> Result<[u8; REPORT_LEN], Error> {
        let inputs = [Words(*nonce), Words(*data)];
        let [nonce, data] = inputs.each_ref().map(|words| address_of(&raw const words.0));
        let mut report = Words([0; REPORT_LEN]);
        // SAFETY: it writes only `report`, whose alignment pads it to whole words.
        unsafe { call(EnclaveCall::Report { nonce, data, out: address_of(&raw mut report) }) }?;
        Ok(report.0)
    }

    fn versions(self) -> u64 {
        // SAFETY: it touches no memory.
        unsafe { call(EnclaveCall::Versions {}) }
            .unwrap_or_else(|_| self.end(Ending::RuntimeFailed))
    }

    fn sealing_key(self, versions: u64) -> Result<[u8; 32], Error> {
        let mut key = Words([0; 32]);
        // SAFETY: it writes only `key`.
        unsafe { call(EnclaveCall::SealingKey { versions, out: address_of(&raw mut key) }) }?;
        Ok(key.0)
    }

    fn lock_cache(self, ways: Option<u64>) -> Result<(), Error> {
        let change = ways.map_or(EnclaveCall::Unlock {}, |ways| EnclaveCall::Lock { ways });
        // SAFETY: it changes no memory's contents.
        unsafe { call(change) }.map(drop)
    }

    #[inline]
    fn post(self, call: EnclaveCall) -> Result<[u64; 8], Error> {
        use EnclaveCall::{Alias, Call, Collect, Grow, Receive, Release, Reply};
        let on_slots = matches!(call, Grow { .. } | Alias { .. } | Release { .. });
        let on_calls = matches!(call, Call { .. } | Collect { .. } | Receive { .. } | Reply { .. });
        assert!(on_slots || on_calls);
        let mut registers = call.encode();
        // SAFETY: these calls change only regions, which are foreign, and these registers.
        unsafe {
            asm!(
                "ecall",
                inout("a0") registers[0],
                inout("a1") registers[1],
                inout("a2") registers[2],
                inout("a3") registers[3],
                inout("a4") registers[4],
                inout("a5") registers[5],
                inout("a6") registers[6],
                in("a7") registers[7],
                options(nostack),
            );
        }
        if registers[0] == 0 { Ok(registers) } else { Err(error(registers[0])) }
    }

    fn identify(self, enclave: u64) -> Result<Enclave, Error> {
        let mut identity = Words([0; Enclave::LEN]);
        // SAFETY: it writes only `identity`, whose alignment pads it to whole words.
        unsafe { call(EnclaveCall::Identify { enclave, out: address_of(&raw mut identity) }) }?;
        Ok(Enclave::from_bytes(&identity.0))
    }

    fn gate(self) -> u64 {
        switch::gate_address()
    }

    #[inline(never)]
    fn end(self, ending: Ending) -> ! {
        loop {
            // SAFETY: nothing runs afterwards.
            let _ = unsafe { call(EnclaveCall::Exit { status: ending.encode().into() }) };
        }
    }
}
