//! Reads the segments of an ELF file. Sections, and bytes that no segment holds, play no part.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use ringfort_base::{PAGE_SIZE, Page, PageRange, Pages, Perm};
use ringfort_requests::{Manifest, Segment};

use crate::pages::Run;
use crate::{MAX_LOADED, NotAProgram};

/// Where a position-independent program goes, unless its segments ask for more alignment. It is
/// not random, because addresses are measured.
const PIE_BASE: u64 = 0x1_0000;

/// A static program whose segments rise, share no page, and are in range.
pub struct Elf<'a> {
    pub entry: u64,
    /// The address of the program headers, or zero if no segment holds them.
    pub headers: u64,
    pub header_count: u64,
    pub executable_stack: bool,
    pub loads: Vec<Load<'a>>,
}

/// A segment, and the bytes that the file has for it.
pub struct Load<'a> {
    pub segment: Segment,
    address: u64,
    offset: u64,
    bytes: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(file: &'a [u8], within: &Range<u64>) -> Result<Self, NotAProgram> {
        let header = header(file)?;
        if usize::from(header.e_phentsize(Le)) != size_of::<ProgramHeader64<Le>>() {
            return Err(NotAProgram::Malformed("its program headers have the wrong size"));
        }
        let table = header.program_headers(Le, file).map_err(|_| NotAProgram::Truncated)?;
        let of_type = |kind| table.iter().filter(move |entry| entry.p_type(Le) == kind);
        if of_type(elf::PT_INTERP).next().is_some() {
            return Err(NotAProgram::Dynamic);
        }
        let mut base = 0;
        if header.e_type(Le) == elf::ET_DYN {
            require_static_pie(file, of_type(elf::PT_DYNAMIC).next())?;
            let alignments = of_type(elf::PT_LOAD).map(|entry| entry.p_align(Le));
            base = alignments.filter(|it| it.is_power_of_two()).fold(PIE_BASE, u64::max);
        }

        let mut loads: Vec<Load> = Vec::new();
        for entry in of_type(elf::PT_LOAD).filter(|entry| entry.p_memsz(Le) > 0) {
            let load = Load::new(file, entry, base, within)?;
            let start = load.segment.pages.start();
            if loads.last().is_some_and(|last| start < last.segment.pages.end()) {
                return Err(NotAProgram::Overlapping(entry.p_vaddr(Le)));
            }
            if loads.len() == Manifest::MAX_SEGMENTS {
                return Err(NotAProgram::TooManySegments);
            }
            loads.push(load);
        }
        if loads.iter().map(|load| load.bytes.len() as u64).sum::<u64>() > MAX_LOADED {
            return Err(NotAProgram::TooLarge);
        }

        let entry = header.e_entry(Le).saturating_add(base);
        if !loads.iter().any(|load| load.executes(entry)) {
            return Err(NotAProgram::BadEntry(header.e_entry(Le)));
        }
        let (offset, len) = (header.e_phoff(Le), size_of_val(table) as u64);
        Ok(Self {
            entry,
            headers: loads.iter().find_map(|load| load.address_of(offset, len)).unwrap_or(0),
            header_count: table.len() as u64,
            executable_stack: of_type(elf::PT_GNU_STACK).any(|it| perm(it).contains(Perm::EXEC)),
            loads,
        })
    }
}

impl<'a> Load<'a> {
    fn new(
        file: &'a [u8],
        entry: &ProgramHeader64<Le>,
        base: u64,
        within: &Range<u64>,
    ) -> Result<Self, NotAProgram> {
        if entry.p_filesz(Le) > entry.p_memsz(Le) {
            return Err(NotAProgram::Malformed("a segment is smaller than its contents"));
        }
        let bytes = entry.data(Le, file).map_err(|()| NotAProgram::Truncated)?;
        let address = entry.p_vaddr(Le).saturating_add(base);
        let end = address.saturating_add(entry.p_memsz(Le));
        if address < within.start || end > within.end {
            return Err(NotAProgram::OutOfRange(entry.p_vaddr(Le)));
        }
        let pages = PageRange::new(Page::containing(address), Page(end.div_ceil(PAGE_SIZE)));
        let filled = if bytes.is_empty() { 0 } else { address % PAGE_SIZE + bytes.len() as u64 };
        let segment = Segment { pages, loaded: Pages::holding(filled), perm: perm(entry) };
        Ok(Self { segment, address, offset: entry.p_offset(Le), bytes })
    }

    /// The first `len` pages, which must include the loaded ones.
    pub fn run(&self, len: Pages) -> Option<Run> {
        let mut contents = vec![0; len.bytes() as usize];
        let start = (self.address % PAGE_SIZE) as usize;
        contents.get_mut(start..start + self.bytes.len())?.copy_from_slice(self.bytes);
        let Segment { pages, perm, .. } = self.segment;
        (len > Pages::ZERO).then(|| Run { address: pages.start().address(), perm, contents })
    }

    fn executes(&self, address: u64) -> bool {
        let code = self.address..self.address + self.bytes.len() as u64;
        self.segment.perm.contains(Perm::EXEC) && code.contains(&address)
    }

    /// Where `len` bytes from `offset` in the file are loaded, if this segment has them.
    fn address_of(&self, offset: u64, len: u64) -> Option<u64> {
        let start = offset.checked_sub(self.offset)?;
        (start + len <= self.bytes.len() as u64).then(|| self.address + start)
    }
}

fn header(file: &[u8]) -> Result<&FileHeader64<Le>, NotAProgram> {
    match file {
        [] => return Err(NotAProgram::Empty),
        [b'#', b'!', ..] => return Err(NotAProgram::Script),
        _ if !file.starts_with(&elf::ELFMAG) => return Err(NotAProgram::NotElf),
        _ => {}
    }
    // The fields that say what a file is for lie at the same place in every class.
    let (header, _) =
        object::from_bytes::<FileHeader64<Le>>(file).map_err(|()| NotAProgram::Truncated)?;
    let other = match header.e_machine(Le) {
        _ if header.e_ident.data != elf::ELFDATA2LSB => Some("a big-endian processor"),
        elf::EM_RISCV if header.e_ident.class == elf::ELFCLASS64 => None,
        elf::EM_RISCV => Some("32-bit RISC-V"),
        elf::EM_X86_64 => Some("x86-64"),
        elf::EM_386 => Some("x86"),
        elf::EM_AARCH64 | elf::EM_ARM => Some("Arm"),
        _ => Some("another processor"),
    };
    match (other, header.e_type(Le)) {
        (Some(processor), _) => Err(NotAProgram::OtherCpu(processor)),
        (None, elf::ET_EXEC | elf::ET_DYN) => Ok(header),
        (None, _) => Err(NotAProgram::NotLinked),
    }
}

fn require_static_pie(
    file: &[u8],
    dynamic: Option<&ProgramHeader64<Le>>,
) -> Result<(), NotAProgram> {
    let tags = dynamic.ok_or(NotAProgram::Library)?.dynamic(Le, file);
    let tags = tags.map_err(|_| NotAProgram::Truncated)?.unwrap_or_default();
    let value = |tag| tags.iter().find(|it| it.d_tag(Le) == tag).map(|it| it.d_val(Le));
    if value(elf::DT_FLAGS_1).is_none_or(|flags| flags & elf::DF_1_PIE.0 == 0) {
        Err(NotAProgram::Library)
    } else if value(elf::DT_NEEDED).is_some() {
        Err(NotAProgram::Dynamic)
    } else {
        Ok(())
    }
}

fn perm(entry: &ProgramHeader64<Le>) -> Perm {
    let bits = [(elf::PF_R, Perm::READ), (elf::PF_W, Perm::WRITE), (elf::PF_X, Perm::EXEC)];
    let given = bits.into_iter().filter(|&(flag, _)| entry.p_flags(Le).contains(flag));
    given.map(|(_, perm)| perm).collect::<Perm>().effective()
}
