//! The numbers and layouts of `include/ringfort/sgx`, and the checks that turn a caller's arguments
//! into types.

use core::ffi::{c_int, c_void};

use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use ringfort_pages::{Error, Full};

use crate::region::{Growth, Kind};

pub const RESERVE: u32 = 0x1;
pub const COMMIT_NOW: u32 = 0x2;
pub const COMMIT_ON_DEMAND: u32 = 0x4;
pub const GROWSDOWN: u32 = 0x10;
pub const GROWSUP: u32 = 0x20;
pub const FIXED: u32 = 0x40;
pub const SYSTEM: u32 = 0x80;

pub const TYPE_MASK: u32 = 0xff << 8;
pub const TCS: u32 = 1 << 8;
pub const REG: u32 = 2 << 8;
pub const TRIM: u32 = 4 << 8;
pub const SS_FIRST: u32 = 5 << 8;
pub const SS_REST: u32 = 6 << 8;

const ALIGNMENT_SHIFT: u32 = 24;

pub const CONTINUE_SEARCH: c_int = 0;
pub const CONTINUE_EXECUTION: c_int = -1;

/// The values of `errno.h`, which are the same in Linux and in the SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    NotPermitted = 1,
    NoMemory = 12,
    Access = 13,
    Fault = 14,
    Exists = 17,
    Invalid = 22,
}

pub type Result<T = (), E = Errno> = core::result::Result<T, E>;

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        match error {
            Error::NoMemory | Error::NoMetadata => Self::NoMemory,
            Error::HostRefused => Self::Fault,
            Error::BadRange | Error::NotMapped | Error::NoRoom => Self::Invalid,
            Error::Forbidden => Self::Access,
        }
    }
}

impl From<Full> for Errno {
    fn from(Full: Full) -> Self {
        Self::NoMemory
    }
}

pub fn require(condition: bool, error: Errno) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// `sgx_pfinfo`.
#[repr(C)]
pub struct FaultInfo {
    pub address: u64,
    pub error_code: u32,
}

/// `sgx_enclave_fault_handler_t`.
pub type FaultHandler = extern "C" fn(*const FaultInfo, *mut c_void) -> c_int;

/// `struct ringfort_mm_counters`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Counters {
    pub live_pages: u64,
    pub kept_pages: u64,
    pub pages_added: u64,
    pub pages_removed: u64,
    pub pages_wiped: u64,
    pub host_calls: u64,
    pub faults: u64,
}

/// A length that is a whole number of pages, and not zero.
pub fn length(bytes: u64) -> Result<Pages> {
    require(bytes > 0 && bytes.is_multiple_of(PAGE_SIZE), Errno::Invalid)?;
    Ok(Pages::holding(bytes))
}

/// An address at the start of a page.
pub fn page(address: u64) -> Result<Page> {
    require(address.is_multiple_of(PAGE_SIZE), Errno::Invalid)?;
    Ok(Page::containing(address))
}

/// Whole pages that do not wrap. They may be anywhere.
pub fn range(address: u64, bytes: u64) -> Result<PageRange> {
    PageRange::checked(page(address)?, length(bytes)?).ok_or(Errno::Invalid)
}

/// Permissions that a page can have: none, or some that include reading.
pub fn perm(bits: c_int) -> Result<Perm> {
    let perm = u8::try_from(bits).ok().and_then(Perm::from_bits);
    perm.filter(|perm| perm.is_empty() || perm.contains(Perm::READ)).ok_or(Errno::Invalid)
}

/// The flags of an allocation.
#[derive(Clone, Copy)]
pub struct Flags {
    pub kind: Kind,
    pub growth: Growth,
    pub fixed: bool,
    pub alignment: Pages,
}

impl Flags {
    /// Of several modes the first counts, as in Intel's manager. Linux cannot add shadow stacks,
    /// so only ordinary pages can be allocated.
    pub fn parse(bits: u32) -> Result<Self> {
        let modes = [
            (RESERVE, Kind::Reserved),
            (COMMIT_NOW, Kind::Eager),
            (COMMIT_ON_DEMAND, Kind::OnDemand),
        ];
        let (_, kind) = modes.into_iter().find(|(bit, _)| bits & bit != 0).ok_or(Errno::Invalid)?;
        require(matches!(bits & TYPE_MASK, 0 | REG), Errno::Invalid)?;
        let growth = match bits & (GROWSDOWN | GROWSUP) {
            0 => Growth::None,
            GROWSDOWN => Growth::Down,
            GROWSUP => Growth::Up,
            _ => return Err(Errno::Invalid),
        };
        let alignment = match bits >> ALIGNMENT_SHIFT {
            0 => Pages(1),
            log @ 12..64 => Pages::holding(1 << log),
            _ => return Err(Errno::Invalid),
        };
        Ok(Self { kind, growth, fixed: bits & FIXED != 0, alignment })
    }
}
