//! The functions of `include/ringfort/sgx` and `include/ringfort/mm.h`, which document them.
//!
//! The caller's memory is read and written only outside the lock, where it is free to fault.

use core::ffi::{c_int, c_void};
use core::num::NonZeroUsize;
use core::{mem, ptr};

use ringfort_base::{PAGE_SIZE, PageRange, Pages, Perm};
use ringfort_sgx::ExInfo;

use crate::abi::{self, Counters, Errno, FaultHandler, FaultInfo, Flags, Result, require};
use crate::enclave::Enclave;
use crate::faults::Verdict;
use crate::region::{Caller, Handler, Kind, Region};
use crate::{entry, hooks};

fn code(call: impl FnOnce() -> Result) -> c_int {
    call().map_or_else(|error| error as c_int, |()| 0)
}

fn request<T>(work: impl FnOnce(&mut Enclave) -> Result<T>) -> Result<T> {
    entry::enter(|enclave| enclave.serve(work))
}

fn handler(function: Option<FaultHandler>, data: *mut c_void) -> Option<Handler> {
    let function = NonZeroUsize::new((function? as *const ()).expose_provenance())?;
    Some(Handler { function, data: data.expose_provenance() })
}

/// Exports each call twice: for the program, and for its runtime.
macro_rules! twins {
    ($($user:ident, $runtime:ident = $body:ident($($name:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $user($($name: $type),*) -> c_int {
            code(|| $body(Caller::User, $($name),*))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $runtime($($name: $type),*) -> c_int {
            code(|| $body(Caller::Runtime, $($name),*))
        }
    )*};
}

twins! {
    sgx_mm_alloc, mm_alloc = alloc(
        address: u64, length: u64, flags: u32,
        function: Option<FaultHandler>, data: *mut c_void, out: Option<&mut u64>
    );
    sgx_mm_dealloc, mm_dealloc = dealloc(address: u64, length: u64);
    sgx_mm_commit, mm_commit = commit(address: u64, length: u64);
    sgx_mm_uncommit, mm_uncommit = uncommit(address: u64, length: u64);
    sgx_mm_commit_data, mm_commit_data = commit_data(address: u64, length: u64, data: u64, prot: c_int);
    sgx_mm_modify_permissions, mm_modify_permissions = protect(address: u64, length: u64, prot: c_int);
    sgx_mm_modify_type, mm_modify_type = retype(address: u64, length: u64, page_type: u32);
}

fn alloc(
    caller: Caller,
    address: u64,
    length: u64,
    flags: u32,
    function: Option<FaultHandler>,
    data: *mut c_void,
    out: Option<&mut u64>,
) -> Result {
    require(caller == Caller::Runtime || flags & abi::SYSTEM == 0, Errno::Invalid)?;
    let (flags, handler) = (Flags::parse(flags)?, handler(function, data));
    let wanted = ((address != 0).then_some(abi::page(address)?), abi::length(length)?);
    let range = request(|enclave| enclave.allocate(caller, wanted, flags, handler))?;
    if let Some(out) = out {
        *out = range.start().address();
    }
    Ok(())
}

fn dealloc(caller: Caller, address: u64, length: u64) -> Result {
    let range = abi::range(address, length)?;
    request(|enclave| enclave.deallocate(caller, range))
}

fn commit(caller: Caller, address: u64, length: u64) -> Result {
    /// Its frame must not be on the stack when that is short.
    #[inline(never)]
    fn ordinary(caller: Caller, range: PageRange) -> Result {
        request(|enclave| enclave.commit(caller, range))
    }
    let range = abi::range(address, length)?;
    if caller == Caller::Runtime && entry::grow_own_stack(range)? {
        return Ok(());
    }
    ordinary(caller, range)
}

fn uncommit(caller: Caller, address: u64, length: u64) -> Result {
    let range = abi::range(address, length)?;
    request(|enclave| enclave.uncommit(caller, range))
}

fn commit_data(caller: Caller, address: u64, length: u64, data: u64, prot: c_int) -> Result {
    let (range, data, perm) =
        (abi::range(address, length)?, abi::range(data, length)?, abi::perm(prot)?);
    entry::enter(|enclave| enclave.check_for_data(caller, range, data))?;
    // The data may itself be made on demand, by a handler that makes requests.
    data.pages().for_each(hooks::touch);
    request(|enclave| {
        enclave.check_for_data(caller, range, data)?;
        enclave.commit_data(range, data, perm)
    })
}

fn protect(caller: Caller, address: u64, length: u64, prot: c_int) -> Result {
    let (range, perm) = (abi::range(address, length)?, abi::perm(prot)?);
    request(|enclave| enclave.protect(caller, range, perm))
}

fn retype(caller: Caller, address: u64, length: u64, page_type: u32) -> Result {
    require(page_type == abi::TCS, Errno::NotPermitted)?;
    require(length == PAGE_SIZE, Errno::Invalid)?;
    let page = abi::range(address, length)?;
    request(|enclave| enclave.make_tcs(caller, page))
}

#[unsafe(no_mangle)]
extern "C" fn sgx_mm_init(user_start: u64, user_end: u64) -> c_int {
    code(|| {
        require(user_start <= user_end, Errno::Invalid)?;
        let user = PageRange::new(abi::page(user_start)?, abi::page(user_end)?);
        entry::start(user, || hooks::sgx_mm_register_pfhandler(on_fault))
    })
}

#[unsafe(no_mangle)]
extern "C" fn mm_init_ema(
    address: u64,
    length: u64,
    flags: u32,
    prot: c_int,
    function: Option<FaultHandler>,
    data: *mut c_void,
) -> c_int {
    code(|| {
        let special = match flags & !(abi::SYSTEM | abi::RESERVE) {
            0 | abi::REG => false,
            abi::TCS | abi::SS_FIRST | abi::SS_REST => true,
            _ => return Err(Errno::Invalid),
        };
        let (perm, handler) = (abi::perm(prot)?, handler(function, data));
        let region = if flags & abi::RESERVE == 0 {
            let perm = if special { Perm::NONE } else { perm };
            Region { perm, special, ..Region::of(Kind::Loaded) }
        } else {
            Region::of(Kind::Reserved)
        };
        let range = PageRange::checked(abi::page(address)?, abi::length(length)?);
        request(|enclave| enclave.register(range.ok_or(Errno::Access)?, region, handler))
    })
}

/// The SDK's signer has added this much to the program's range, for the manager's records.
#[unsafe(no_mangle)]
extern "C" fn emalloc_init_with_reserved_mem(bytes: u64) -> c_int {
    code(|| request(|enclave| enclave.expect_records(Pages::holding(bytes))))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_mm_read_counters(out: *mut u8, size: usize) -> c_int {
    code(|| {
        require(!out.is_null(), Errno::Invalid)?;
        let counters = entry::enter(|enclave| Ok(enclave.counters()))?;
        // SAFETY: the caller has `size` bytes there.
        unsafe {
            out.write_bytes(0, size);
            out.copy_from((&raw const counters).cast(), size.min(size_of::<Counters>()));
        }
        Ok(())
    })
}

unsafe extern "C" fn on_fault(info: *const FaultInfo) -> c_int {
    // SAFETY: the runtime passes what the processor saved.
    let FaultInfo { address, error_code } = unsafe { info.read() };
    match entry::fault(ExInfo { address, error_code }) {
        Verdict::Resume => abi::CONTINUE_EXECUTION,
        Verdict::Pass => abi::CONTINUE_SEARCH,
        Verdict::Delegate(Handler { function, data }) => {
            let function = ptr::with_exposed_provenance::<()>(function.get());
            // SAFETY: `handler` took the address from such a function.
            let function = unsafe { mem::transmute::<*const (), FaultHandler>(function) };
            function(info, ptr::with_exposed_provenance_mut(data))
        }
    }
}
