//! What the runtime knows of its program.
//!
//! It is one of the program's measured pages, so a host that changes it has loaded another program,
//! with other reports and other keys. For the same reason its format is kept for ever.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::layout::{self, SEGMENTS};
use crate::storage::Binding;

const MAGIC: u64 = u64::from_le_bytes(*b"RFORTPRG");
const UNBOUND: u64 = 1;
/// A format of its own, so that a runtime which would send the files to the host refuses it.
const BOUND: u64 = 2;
const HEAD_WORDS: usize = 6;
const SEGMENT_WORDS: usize = 4;

/// Pages of a program that have the same permissions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    /// All of them.
    pub pages: PageRange,
    /// How many, from the first, the loader adds. The rest are zeros, added when they are used.
    pub loaded: Pages,
    /// Their permissions.
    pub perm: Perm,
}

/// A program's segments, and what Linux would tell it of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The address of its ELF program headers, or zero if no segment holds them.
    pub headers: u64,
    /// Their number.
    pub header_count: u64,
    /// Whether its stack may be executed.
    pub executable_stack: bool,
    /// The server that has its files, if the host does not.
    pub storage: Option<Binding>,
    segments: [Segment; Self::MAX_SEGMENTS],
    len: usize,
}

impl Manifest {
    /// The most segments.
    pub const MAX_SEGMENTS: usize = 16;

    /// The words at the start of the page. The rest are zero.
    pub const WORDS: usize = HEAD_WORDS + SEGMENT_WORDS * Self::MAX_SEGMENTS + Binding::WORDS;

    /// The segments, by rising address. None is empty, and all are in [`SEGMENTS`].
    pub fn segments(&self) -> &[Segment] {
        &self.segments[..self.len]
    }

    /// Adds a segment, if there is room and it can follow the others.
    #[must_use]
    pub fn push(&mut self, segment: Segment) -> Option<()> {
        let free = layout::pages(&SEGMENTS).from_page(self.end());
        let Segment { pages, loaded, .. } = segment;
        (!pages.is_empty() && free.covers(pages) && loaded <= pages.len()).then_some(())?;
        *self.segments.get_mut(self.len)? = segment;
        self.len += 1;
        Some(())
    }

    /// The page after the last segment.
    pub fn end(&self) -> Page {
        self.segments().last().map_or(Page::containing(SEGMENTS.start), |last| last.pages.end())
    }

    /// The start of the page.
    pub fn to_words(&self) -> [u64; Self::WORDS] {
        let mut words = [0; _];
        let (head, rest) = words.split_at_mut(HEAD_WORDS);
        let (stack, len) = (self.executable_stack.into(), self.len as u64);
        let format = if self.storage.is_some() { BOUND } else { UNBOUND };
        head.copy_from_slice(&[MAGIC, format, self.headers, self.header_count, stack, len]);
        for (words, segment) in rest.as_chunks_mut().0.iter_mut().zip(self.segments()) {
            let Segment { pages, loaded, perm } = *segment;
            *words = [pages.start().0, pages.len().0, loaded.0, perm.bits().into()];
        }
        if let Some(binding) = self.storage {
            words[Self::WORDS - Binding::WORDS..].copy_from_slice(&binding.to_words());
        }
        words
    }

    /// The manifest that these words hold, if they hold one.
    pub fn from_words(words: &[u64; Self::WORDS]) -> Option<Self> {
        let &[MAGIC, format, headers, header_count, stack @ 0..=1, len, ref rest @ ..] = words
        else {
            return None;
        };
        let (rest, binding) = rest.split_last_chunk()?;
        let storage = match format {
            UNBOUND => None,
            BOUND => Some(Binding::from_words(binding)?),
            _ => return None,
        };
        let executable_stack = stack == 1;
        let mut manifest =
            Self { headers, header_count, executable_stack, storage, ..Self::default() };
        for &[start, len, loaded, perm] in rest.as_chunks().0.get(..usize::try_from(len).ok()?)? {
            manifest.push(Segment {
                pages: PageRange::checked(Page(start), Pages(len))?,
                loaded: Pages(loaded),
                perm: Perm::from_bits(perm.try_into().ok()?)?,
            })?;
        }
        Some(manifest)
    }
}
