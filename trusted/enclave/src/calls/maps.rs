//! The calls on memory, from Linux's flags to the address space's operations.

use ringfort_base::{PAGE_SIZE, PageRange, Pages, Perm};
use ringfort_calls::REGIONS;
use ringfort_pages::Place;
use ringfort_requests::{Errno, layout};

use super::transfer::Buffers;
use crate::memory::range;
use crate::{Machine, Result, Runtime, int, require};

const MAP_TYPE: u64 = 0xf;
const MAP_PRIVATE: u64 = 2;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_DENYWRITE: u64 = 0x800;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;

const MREMAP_MAYMOVE: u64 = 1;
const MREMAP_MAYMOVE_FIXED: u64 = 3;

const MADV_DONTNEED: u32 = 4;

pub fn permissions(register: u64) -> Result<Perm> {
    u8::try_from(int(register)).ok().and_then(Perm::from_bits).ok_or(Errno::INVAL)
}

impl<M: Machine> Runtime<M> {
    /// An address that is only a hint is ignored. With no `fork`, shared zeros are private ones.
    pub(super) fn mmap(&mut self, &[address, len, perm, flags, file, offset]: &[u64; 6]) -> Result {
        let (perm, kind) = (permissions(perm)?, flags & MAP_TYPE);
        let sound = len > 0 && (1..=3).contains(&kind) && offset.is_multiple_of(PAGE_SIZE);
        require(sound, Errno::INVAL)?;
        let place = if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0 {
            Place::Anywhere(Pages::holding(len))
        } else {
            let fixed = range(address, len)?;
            require(
                flags & MAP_FIXED_NOREPLACE == 0 || self.memory.is_vacant(fixed),
                Errno::EXIST,
            )?;
            Place::Fixed(fixed)
        };
        if flags & MAP_ANONYMOUS != 0 {
            return Ok(self.memory.map(place, perm)?.start().address());
        }

        let (_, file) = self.served(file, Errno::NODEV)?;
        require(kind == MAP_PRIVATE, Errno::NODEV)?;
        // Even a static glibc loads libraries, for users' names and character sets, and a file is
        // whatever the host says. Its loader marks every mapping so, executable or not.
        require(!perm.contains(Perm::EXEC) && flags & MAP_DENYWRITE == 0, Errno::PERM)?;
        // Reading nothing shows whether the file can be read, before anything is replaced.
        self.read(file, Buffers::one(0, 0), Some(offset)).map_err(|error| match error {
            Errno::BADF => Errno::ACCES,
            Errno::SPIPE | Errno::ISDIR => Errno::NODEV,
            other => other,
        })?;
        let mapped = self.memory.map(place, Perm::RW)?;
        let filled =
            self.fill(mapped, file, offset).and_then(|()| self.memory.seal_file(mapped, perm));
        filled.or_else(|error| self.memory.unmap(mapped).and(Err(error)))?;
        Ok(mapped.start().address())
    }

    /// Reads a file into a mapping, until one of them ends.
    fn fill(&self, mapped: PageRange, file: u64, offset: u64) -> Result<()> {
        let (start, len, mut done) = (mapped.start().address(), mapped.len().bytes(), 0);
        while done < len {
            match self.read(file, Buffers::one(start + done, len - done), Some(offset + done))? {
                0 => break,
                more => done += more,
            }
        }
        Ok(())
    }

    pub(super) fn munmap(&mut self, address: u64, len: u64) -> Result {
        let regions = layout::pages(&REGIONS);
        let range = range(address, len).ok();
        let range = range.filter(|range| !range.is_empty() && range.intersect(regions).is_empty());
        self.memory.unmap(range.ok_or(Errno::INVAL)?).map(|()| 0)
    }

    pub(super) fn mremap(
        &mut self,
        old: u64,
        old_len: u64,
        len: u64,
        flags: u64,
        to: u64,
    ) -> Result {
        let elsewhere = match int(flags).into() {
            0 => None,
            MREMAP_MAYMOVE => Some(Place::Anywhere(Pages::holding(len))),
            MREMAP_MAYMOVE_FIXED => Some(Place::Fixed(range(to, len)?)),
            _ => return Err(Errno::INVAL),
        };
        let new = self.memory.remap(range(old, old_len)?, Pages::holding(len), elsewhere)?;
        Ok(new.start().address())
    }

    pub(super) fn mprotect(&mut self, address: u64, len: u64, perm: u64) -> Result {
        self.memory.protect(range(address, len)?, permissions(perm)?).map(|()| 0)
    }

    pub(super) fn madvise(&mut self, address: u64, len: u64, advice: u32) -> Result {
        let range = range(address, len)?;
        match advice {
            MADV_DONTNEED => self.memory.discard(range),
            // The advice that a kernel may ignore, `MADV_FREE` among it.
            0..=3 | 8 | 10..=23 => self.memory.require_mapped(range),
            _ => Err(Errno::INVAL),
        }?;
        Ok(0)
    }

    /// All that is left of locking and syncing, where nothing is swapped or written back.
    pub(super) fn require_mapped(&self, address: u64, len: u64) -> Result {
        let within = address % PAGE_SIZE;
        self.memory.require_mapped(range(address - within, len.saturating_add(within))?).map(|()| 0)
    }
}
