//! What the host says of files, laid out as Linux on RISC-V does.

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The types of file, as bits: a pipe, two kinds of device, a folder, a plain file, a link and a
/// socket. `st_mode` and `d_type` number them alike.
const TYPES: u32 = 1 << 1 | 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 12;

fn is_type(number: u32) -> bool {
    TYPES.checked_shr(number).is_some_and(|bits| bits & 1 == 1)
}

/// `struct stat`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of stat(2)")]
pub struct Status {
    pub device: u64,
    pub inode: u64,
    pub mode: u32,
    pub links: u32,
    pub user: u32,
    pub group: u32,
    pub special_device: u64,
    pub size: u64,
    pub block_size: u64,
    pub blocks: u64,
    /// The seconds and nanoseconds of the last read, write and change.
    pub times: [[u64; 2]; 3],
}

impl Status {
    /// The C library allocates buffers of the block size.
    pub const MAX_BLOCK_SIZE: u64 = 1 << 20;

    /// The structure.
    pub fn to_words(&self) -> [u64; 16] {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let (kind, owner) = (pair(self.mode, self.links), pair(self.user, self.group));
        let mut words = [0; _];
        words[..5].copy_from_slice(&[self.device, self.inode, kind, owner, self.special_device]);
        words[6..9].copy_from_slice(&[self.size, self.block_size, self.blocks]);
        words[9..15].copy_from_slice(self.times.as_flattened());
        words
    }

    /// The status in a structure, if a file could have it.
    pub fn from_words(words: &[u64; 16]) -> Option<Self> {
        let halves = |word: u64| ((word & 0xffff_ffff) as u32, (word >> 32) as u32);
        let &[device, inode, kind, owner, special_device, 0, ref rest @ .., 0] = words else {
            return None;
        };
        let &[size, block_size, blocks, ref times @ ..] = rest;
        let ((mode, links), (user, group)) = (halves(kind), halves(owner));
        let times: [[u64; 2]; 3] = times.as_chunks().0.try_into().ok()?;
        let sound = is_type(mode >> 12)
            && (size | blocks).cast_signed() >= 0
            && (1..=Self::MAX_BLOCK_SIZE).contains(&block_size)
            && times.iter().all(|&[_, nanos]| nanos < NANOS_PER_SECOND);
        sound.then_some(Self {
            device,
            inode,
            mode,
            links,
            user,
            group,
            special_device,
            size,
            block_size,
            blocks,
            times,
        })
    }
}

/// `struct linux_dirent64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The file's number.
    pub inode: u64,
    /// Where to seek for the next entry.
    pub next: u64,
    /// The file's type, or zero if it is not known.
    pub kind: u8,
    /// One component of a path.
    pub name: &'a [u8],
}

impl<'a> Entry<'a> {
    const HEAD: usize = 19;
    const MAX_NAME: usize = 255;

    /// The length of its record.
    pub const fn record_len(&self) -> usize {
        (Self::HEAD + self.name.len() + 1).next_multiple_of(8)
    }

    /// Writes the record at the start of `out`, if it is sound and fits.
    #[must_use]
    pub fn write(&self, out: &mut [u8]) -> Option<()> {
        let record = out.get_mut(..self.record_len()).filter(|_| self.is_sound())?;
        record.fill(0);
        record[..8].copy_from_slice(&self.inode.to_le_bytes());
        record[8..16].copy_from_slice(&self.next.to_le_bytes());
        record[16..18].copy_from_slice(&u16::try_from(self.record_len()).ok()?.to_le_bytes());
        record[18] = self.kind;
        record[Self::HEAD..][..self.name.len()].copy_from_slice(self.name);
        Some(())
    }

    /// Takes a sound record off the front of `records`.
    pub fn take(records: &mut &'a [u8]) -> Option<Self> {
        let (inode, rest) = records.split_first_chunk()?;
        let (next, rest) = rest.split_first_chunk()?;
        let (&[low, high, kind], rest) = rest.split_first_chunk()?;
        let name = &rest[..rest.iter().position(|&byte| byte == 0)?];
        let (inode, next) = (u64::from_le_bytes(*inode), u64::from_le_bytes(*next));
        let entry = Self { inode, next, kind, name };
        let len = usize::from(u16::from_le_bytes([low, high]));
        *records = records.get(len..)?;
        (len == entry.record_len() && entry.is_sound()).then_some(entry)
    }

    /// A name with a slash would lead a program that walks a folder out of it.
    fn is_sound(&self) -> bool {
        (1..=Self::MAX_NAME).contains(&self.name.len())
            && self.name.iter().all(|&byte| byte != b'/')
            && (self.kind == 0 || is_type(self.kind.into()))
    }
}
