//! Finds the sequential runs among one thread's misses.

const STREAMS: usize = 8;
/// A run is believed at its third page: an object that straddles two is no run.
const BELIEVED: u32 = 2;
/// A believed run may step over so many pages less one, which were resident.
const REACH: isize = 4;
/// A run misses once in many pages, and must outlast the random misses in between.
const CHANCES: u32 = 8;

#[derive(Clone, Copy, Default)]
struct Stream {
    /// The page that the run missed or prefetched last.
    last: usize,
    /// 1 or -1, or zero while the run has one page.
    step: isize,
    /// The misses that have continued it.
    length: u32,
    /// How often it may yet be passed over for replacement.
    chances: u32,
}

/// The pages to fetch after a miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ahead {
    /// 1 or -1.
    pub step: isize,
    pub pages: usize,
}

#[derive(Default)]
pub struct Streams {
    streams: [Option<Stream>; STREAMS],
    hand: usize,
}

impl Streams {
    /// Notes a miss. If it continues a run, says what to fetch: more as the run grows, up to `most`.
    pub fn miss(&mut self, page: usize, most: usize) -> Option<Ahead> {
        for stream in self.streams.iter_mut().flatten() {
            let distance = page.wrapping_sub(stream.last).cast_signed();
            let reach = if stream.length < BELIEVED { 1 } else { REACH };
            if !(-reach..=reach).contains(&distance) || distance * stream.step < 0 || distance == 0
            {
                continue;
            }
            let (step, length) = (distance.signum(), stream.length.saturating_add(1));
            let pages = if length < BELIEVED { 0 } else { most.min(1 << (length - 1).min(30)) };
            let last = page.saturating_add_signed(step * pages.cast_signed());
            *stream = Stream { last, step, length, chances: length.min(CHANCES) };
            return Some(Ahead { step, pages });
        }
        self.start(page);
        None
    }

    /// Replaces a stream, but passes over those that have been running.
    fn start(&mut self, page: usize) {
        loop {
            self.hand = (self.hand + 1) % STREAMS;
            match &mut self.streams[self.hand] {
                Some(stream) if stream.chances > 0 => stream.chances -= 1,
                stale => return *stale = Some(Stream { last: page, ..Stream::default() }),
            }
        }
    }
}
