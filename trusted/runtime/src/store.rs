//! One open store, behind its C table.
//!
//! The table is the program's own trusted code, so each call here is sound if it keeps to
//! `ringfort/store.h`. Opening checks only for a store writer's slips.

use core::ffi::{CStr, c_char, c_void};
use core::fmt;

use ringfort_abi::pointer::{self, SPAN};
use ringfort_abi::store::{self as abi, Layout, Operations, Params};
use ringfort_base::Pages;

use crate::budget::{Budget, threads_served};
use crate::stop::{Text, refuse};
use crate::{shortage, system};

type This = *mut c_void;

/// The memory that one thread keeps for one store.
#[derive(Clone, Copy)]
pub struct Locals(pub *mut c_void);

/// What the plan and the options say of a store.
pub struct Description {
    pub number: usize,
    pub name: &'static CStr,
    pub operations: &'static Operations,
    pub direct: bool,
    pub annotated: bool,
    pub has_files: bool,
    /// The value of the `cache=` that its cache comes from, which other stores may share.
    pub cache_option: usize,
}

pub struct Store {
    pub number: usize,
    pub name: &'static CStr,
    /// Whether `realloc` keeps its blocks here.
    pub annotated: bool,
    /// Whether its addresses are those of mapped files.
    pub has_files: bool,
    pub access: Access,
    this: This,
    operations: &'static Operations,
    alloc: unsafe extern "C" fn(This, This, usize, usize, bool) -> u64,
    free: unsafe extern "C" fn(This, This, u64),
    alloc_size: unsafe extern "C" fn(This, u64) -> usize,
}

// SAFETY: a store takes calls from many threads at once.
unsafe impl Send for Store {}
// SAFETY: as above.
unsafe impl Sync for Store {}

#[expect(clippy::large_enum_variant, reason = "there are at most 16, and they never move")]
pub enum Access {
    Cached(Cache),
    Direct(Direct),
}

pub struct Cache {
    pub budget: Budget,
    option: usize,
    page_shift: u32,
    this: This,
    pin: unsafe extern "C" fn(This, This, u64, bool) -> *mut u8,
    unpin: unsafe extern "C" fn(This, u64, *mut u8, bool),
    flush: unsafe extern "C" fn(This, u64, u64),
}

#[derive(Clone, Copy)]
pub struct Direct {
    pub page_size: usize,
    this: This,
    read: unsafe extern "C" fn(This, u64, *mut u8, usize),
    write: unsafe extern "C" fn(This, u64, *const u8, usize),
}

/// A granule that is kept in trusted memory.
#[derive(Clone, Copy, Default)]
pub struct Pin {
    /// Its first address: a store pointer.
    pub granule: usize,
    /// Where its bytes are.
    pub frame: usize,
    pub write: bool,
}

#[inline]
pub fn offset(address: usize) -> u64 {
    (address % (1 << pointer::STORE_SHIFT)) as u64
}

impl Store {
    /// Opens the store, or refuses to start the program.
    pub fn open(description: &Description, params: &Params) -> Self {
        let &Description { number, name, operations, direct, annotated, has_files, cache_option } =
            description;
        let shown = Text(name.to_bytes());
        macro_rules! member {
            ($member:ident) => {
                operations.$member.unwrap_or_else(|| {
                    let kind = if direct { "direct" } else { "cached" };
                    refuse!("the {kind} store `{shown}` has no `{}`", stringify!($member))
                })
            };
        }
        let budget = |frames| {
            Budget::new(frames)
                .unwrap_or_else(|| refuse!("{}", TooSmall { name, frames, option: cache_option }))
        };

        if operations.version != abi::VERSION {
            let (found, known) = (operations.version, abi::VERSION);
            refuse!("store `{shown}` has version {found} of the interface, and this is {known}");
        }
        if !direct {
            // The store may well refuse such a cache, but cannot say what would do.
            budget(params.cache_size / params.page_size);
        }
        // SAFETY: the parameters are as the header describes them.
        let this = unsafe { member!(open)(params) };
        if this.is_null() && direct {
            refuse!("store `{shown}` could not be opened: {}", shortage::reason());
        } else if this.is_null() {
            let (cache, why) = (size(cache_option), shortage::reason());
            refuse!("store `{shown}` could not be opened with cache={cache}: {why}");
        }
        let mut layout = Layout::default();
        // SAFETY: the store is open.
        unsafe { member!(layout)(this, &mut layout) };
        let page_size = params.page_size;
        if layout.page_size != page_size {
            refuse!("store `{shown}` has pages of {} bytes, not {page_size}", layout.page_size);
        }

        let access = if direct {
            Access::Direct(Direct { page_size, this, read: member!(read), write: member!(write) })
        } else {
            system::prefer_huge_pages(layout.cache_base, layout.frames.saturating_mul(page_size));
            Access::Cached(Cache {
                budget: budget(layout.frames),
                option: cache_option,
                page_shift: page_size.ilog2(),
                this,
                pin: member!(pin),
                unpin: member!(unpin),
                flush: member!(flush),
            })
        };
        let (alloc, free, alloc_size) = (member!(alloc), member!(free), member!(alloc_size));
        Self {
            number,
            name,
            annotated,
            has_files,
            access,
            this,
            operations,
            alloc,
            free,
            alloc_size,
        }
    }

    /// The same store, for the one that is stacked on it.
    pub fn alias(&self) -> Self {
        let access = match &self.access {
            Access::Direct(direct) => Access::Direct(*direct),
            Access::Cached(cache) => {
                let budget = Budget::new(cache.budget.frames()).expect("it was enough before");
                Access::Cached(Cache { budget, ..*cache })
            }
        };
        Self { access, ..*self }
    }

    #[inline]
    pub fn cache(&self) -> Option<&Cache> {
        match &self.access {
            Access::Cached(cache) => Some(cache),
            Access::Direct(_) => None,
        }
    }

    /// The address of a new block. `align` is a power of two.
    #[inline]
    pub fn alloc(&self, locals: Locals, size: usize, align: usize, zeroed: bool) -> Option<usize> {
        if (size | align) as u64 >= SPAN {
            return None;
        }
        // SAFETY: the size is not zero, and the alignment is at least 16.
        let block =
            unsafe { (self.alloc)(self.this, locals.0, size.max(1), align.max(16), zeroed) };
        let block = usize::try_from(block).ok().filter(|_| block < SPAN)?;
        Some(pointer::join(self.number, block))
    }

    /// # Safety
    /// `block` is a live block of this store, as for the next two.
    #[inline]
    pub unsafe fn free(&self, locals: Locals, block: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.free)(self.this, locals.0, offset(block)) }
    }

    #[inline]
    pub unsafe fn usable_size(&self, block: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { (self.alloc_size)(self.this, offset(block)) }
    }

    /// Whether the block now holds `size` bytes where it is.
    pub unsafe fn resize(&self, block: usize, size: usize) -> bool {
        // SAFETY: the caller's promise.
        let resize = |resize: unsafe extern "C" fn(_, _, _) -> _| unsafe {
            resize(self.this, offset(block), size)
        };
        (size as u64) < SPAN && self.operations.resize.is_some_and(resize)
    }

    pub fn thread_exit(&self, locals: Locals) {
        if let Some(thread_exit) = self.operations.thread_exit {
            // SAFETY: the store is open.
            unsafe { thread_exit(self.this, locals.0) }
        }
    }

    /// Whether the store wants to be flushed and told at exit.
    pub fn closes(&self) -> bool {
        self.operations.close.is_some()
    }

    pub fn close(&self) {
        if let Some(close) = self.operations.close {
            // SAFETY: the store is open, and goes on answering.
            unsafe { close(self.this) }
        }
    }

    #[cfg(feature = "hosted")]
    pub fn fork(&self, phase: u32) {
        if let Some(fork) = self.operations.fork {
            // SAFETY: the store is open.
            unsafe { fork(self.this, phase) }
        }
    }

    /// Calls `report` with each statistic.
    pub fn counters<F: FnMut(&[u8], u64)>(&self, mut report: F) {
        unsafe extern "C" fn relay<F: FnMut(&[u8], u64)>(to: This, name: *const c_char, n: u64) {
            // SAFETY: the store hands back the context from below, with a C string.
            unsafe { (*to.cast::<F>())(CStr::from_ptr(name).to_bytes(), n) }
        }
        if let Some(counters) = self.operations.counters {
            // SAFETY: `report` outlives the call.
            unsafe { counters(self.this, relay::<F>, (&raw mut report).cast()) }
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "store `{}`", Text(self.name.to_bytes()))
    }
}

impl Cache {
    /// `None` for a granule beyond all that was ever allocated.
    #[inline]
    pub fn pin(&self, locals: Locals, granule: usize, write: bool) -> Option<Pin> {
        let (page, within) = self.split(granule);
        // SAFETY: any page may be asked for.
        let frame = unsafe { (self.pin)(self.this, locals.0, page, write) } as usize;
        (frame != 0).then_some(Pin { granule, frame: frame.wrapping_add(within), write })
    }

    /// Ends a pin that [`Self::pin`] made.
    #[inline]
    pub fn unpin(&self, pin: Pin) {
        let (page, within) = self.split(pin.granule);
        // SAFETY: these are the page, the frame and the mode of that pin.
        unsafe { (self.unpin)(self.this, page, pin.frame.wrapping_sub(within) as _, pin.write) }
    }

    pub fn flush(&self, address: usize, size: usize) {
        let start = offset(address).min(SPAN);
        // SAFETY: any bytes of the store may be named.
        unsafe { (self.flush)(self.this, start, (size as u64).min(SPAN - start)) }
    }

    /// The bytes from `address` to the end of its page.
    pub fn room(&self, address: usize) -> usize {
        (1 << self.page_shift) - self.split(address).1
    }

    pub fn too_small(&self, name: &'static CStr) -> TooSmall {
        TooSmall { name, frames: self.budget.frames(), option: self.option }
    }

    #[inline]
    fn split(&self, address: usize) -> (u64, usize) {
        let within = address & !usize::MAX.wrapping_shl(self.page_shift);
        (offset(address).wrapping_shr(self.page_shift), within)
    }
}

impl Direct {
    /// # Safety
    /// `to` is plain memory with room for `size` bytes.
    pub unsafe fn read(&self, from: usize, to: usize, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.read)(self.this, offset(from), to as _, size) }
    }

    /// # Safety
    /// `from` is `size` bytes of plain memory.
    pub unsafe fn write(&self, to: usize, from: usize, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.write)(self.this, offset(to), from as _, size) }
    }
}

/// Says how many threads a cache serves, and what would serve more.
pub struct TooSmall {
    name: &'static CStr,
    frames: usize,
    option: usize,
}

impl fmt::Display for TooSmall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let served = threads_served(self.frames);
        let with = |factor: usize| threads_served(self.frames.max(1).saturating_mul(factor));
        let factor = (1..32).map(|power| 1 << power).find(|&n| with(n) > served).unwrap_or(2);
        write!(
            f,
            "the cache of store `{}` is too small for its threads: cache={} serves {served}, \
             and cache={} would serve {}",
            Text(self.name.to_bytes()),
            size(self.option),
            size(self.option.saturating_mul(factor)),
            with(factor),
        )
    }
}

fn size(bytes: usize) -> Pages {
    Pages::holding(bytes as u64)
}
