//! Plays the plugin's messages: gives each process's pages their frames, and the machine its misses.
//!
//! A page gets a frame when it is first touched, and a frame that is freed is the next to be used. So
//! the model grows with the most memory that a program has at once, and not with the length of its run.

use std::collections::BTreeSet;
use std::ops::Range;

use ringfort_tree_trace::{Event, Message, Miss, PAGE_LINES};

use crate::machine::Machine;
use crate::walks::{LEVEL_BITS, Path};
use crate::{Counts, Error, Hardware, MEMORY_PAGES, Map};

const TABLE_PAGES: usize = 1 << LEVEL_BITS;
const NO_FRAME: u32 = u32::MAX;
/// The most programs that are named as untraced.
const MOST_UNTRACED: usize = 8;

/// What a traced run did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// Its events.
    pub counts: Counts,
    /// The most pages that all its processes had touched and not freed at one time.
    pub peak_pages: u64,
    /// The first, and one for each fork.
    pub processes: u64,
    /// One for each process, and each that they started.
    pub threads: u64,
    /// The programs that QEMU began to load: the first, and one for each `execve` that was followed.
    pub programs: u64,
    /// The forked processes that had not been seen to end when the first did.
    pub left_running: u64,
    /// For the first few programs that it ran natively, a sentence with the name and the reason.
    pub untraced: Vec<String>,
}

/// Numbers from zero.
#[derive(Default)]
struct Pool {
    issued: u32,
    free: Vec<u32>,
}

impl Pool {
    fn take(&mut self) -> Result<u32, Error> {
        if let Some(number) = self.free.pop() {
            return Ok(number);
        }
        self.issued += 1;
        Some(self.issued - 1).filter(|&it| u64::from(it) < MEMORY_PAGES).ok_or(Error::TooLarge)
    }
}

/// A page table above the lowest level.
struct Upper {
    number: u32,
    children: usize,
}

/// One of the lowest tables. It goes with its last page.
struct Table {
    /// Those of the root, of its parent and its own.
    numbers: [u32; 3],
    frames: Box<[u32; TABLE_PAGES]>,
}

/// A process's memory.
#[derive(Default)]
struct Space {
    /// By their level and the start of their pages' numbers.
    uppers: Map<(u32, u64), Upper>,
    tables: Map<u64, Table>,
}

/// The root and the middle table above a lowest one.
fn above(table: u64) -> [(u32, u64); 2] {
    [(2, 0), (1, table >> LEVEL_BITS)]
}

impl Space {
    fn frame(&self, page: u64) -> Option<u32> {
        let frame = self.tables.get(&(page >> LEVEL_BITS))?.frames[page as usize % TABLE_PAGES];
        (frame != NO_FRAME).then_some(frame)
    }

    /// The numbers of a page's tables, which are made if need be, and its entry.
    fn entry(&mut self, page: u64, pool: &mut Pool) -> Result<([u32; 3], &mut u32), Error> {
        use std::collections::hash_map::Entry::{Occupied, Vacant};

        let table = match self.tables.entry(page >> LEVEL_BITS) {
            Occupied(table) => table.into_mut(),
            Vacant(place) => {
                let mut numbers = [pool.take()?; 3];
                for (number, key) in numbers.iter_mut().zip(above(page >> LEVEL_BITS)) {
                    let upper = match self.uppers.entry(key) {
                        Occupied(upper) => upper.into_mut(),
                        Vacant(place) => place.insert(Upper { number: pool.take()?, children: 0 }),
                    };
                    upper.children += 1;
                    *number = upper.number;
                }
                place.insert(Table { numbers, frames: Box::new([NO_FRAME; TABLE_PAGES]) })
            }
        };
        Ok((table.numbers, &mut table.frames[page as usize % TABLE_PAGES]))
    }

    /// Takes out the pages of a range, and returns each with its frame, from the last.
    fn remove(&mut self, pages: Range<u64>, pool: &mut Pool) -> Vec<(u64, u32)> {
        let span = pages.start >> LEVEL_BITS..pages.end.div_ceil(1 << LEVEL_BITS);
        // A reservation may be terabytes long.
        let mut keys: Vec<_> = if span.end - span.start <= self.tables.len() as u64 {
            span.collect()
        } else {
            self.tables.keys().copied().filter(|key| span.contains(key)).collect()
        };
        keys.sort_unstable();
        let mut removed = Vec::new();
        for key in keys {
            let Some(table) = self.tables.get_mut(&key) else { continue };
            for (page, frame) in (key << LEVEL_BITS..).zip(table.frames.iter_mut()) {
                if *frame != NO_FRAME && pages.contains(&page) {
                    removed.push((page, std::mem::replace(frame, NO_FRAME)));
                }
            }
            if table.frames.iter().all(|&frame| frame == NO_FRAME) {
                pool.free.push(table.numbers[2]);
                self.drop_table(key, pool);
            }
        }
        removed.reverse();
        removed
    }

    fn drop_table(&mut self, key: u64, pool: &mut Pool) {
        self.tables.remove(&key);
        for key in above(key) {
            let Some(upper) = self.uppers.get_mut(&key) else { continue };
            upper.children -= 1;
            if upper.children == 0 {
                pool.free.push(upper.number);
                self.uppers.remove(&key);
            }
        }
    }
}

/// A run that is being played.
pub struct Replay {
    machine: Machine,
    spaces: Map<u32, Space>,
    /// The forked processes that have not ended.
    children: BTreeSet<u32>,
    frames: Pool,
    tables: Pool,
    trace: Trace,
}

impl Replay {
    /// A run of one process, which has done nothing yet.
    pub fn new(hardware: Hardware) -> Self {
        Self {
            machine: Machine::new(hardware),
            spaces: Map::default(),
            children: BTreeSet::new(),
            frames: Pool::default(),
            tables: Pool::default(),
            trace: Trace { processes: 1, threads: 1, ..Trace::default() },
        }
    }

    /// Plays one datagram.
    ///
    /// # Errors
    /// [`Error::Malformed`] or [`Error::TooLarge`].
    pub fn play(&mut self, datagram: &[u8]) -> Result<(), Error> {
        let message = Message::parse(datagram)?;
        let process = message.process;
        self.machine.run(message.instructions.into());
        let mut space = self.spaces.remove(&process).unwrap_or_default();
        for event in message {
            let event = event?;
            match event {
                Event::Process => _ = self.children.insert(process),
                Event::End(ended) => _ = self.children.remove(&ended),
                _ => {}
            }
            match event {
                Event::Miss(miss) => self.miss(&mut space, miss)?,
                Event::End(other) if other != process => {
                    let mut other = self.spaces.remove(&other).unwrap_or_default();
                    self.release(&mut other, 0..u64::MAX);
                }
                event => self.change(&mut space, event)?,
            }
        }
        if !space.tables.is_empty() {
            self.spaces.insert(process, space);
        }
        Ok(())
    }

    /// What the run has done.
    pub fn finish(mut self) -> Trace {
        Trace {
            counts: self.machine.take(),
            peak_pages: self.frames.issued.into(),
            left_running: self.children.len() as u64,
            ..self.trace
        }
    }

    fn miss(&mut self, space: &mut Space, miss: Miss) -> Result<(), Error> {
        let physical = |frame: u64, line| frame * PAGE_LINES + line % PAGE_LINES;
        match miss {
            Miss::Read(line) => {
                let frame = self.touch(space, line / PAGE_LINES)?.frame;
                self.machine.access(physical(frame, line), false);
            }
            // Another thread may have unmapped the page.
            Miss::Write(line) => {
                if let Some(frame) = space.frame(line / PAGE_LINES) {
                    self.machine.access(physical(frame.into(), line), true);
                }
            }
            Miss::Walk(page) => {
                let path = self.touch(space, page)?;
                self.machine.walk(path);
            }
        }
        Ok(())
    }

    fn touch(&mut self, space: &mut Space, page: u64) -> Result<Path, Error> {
        let (numbers, frame) = space.entry(page, &mut self.tables)?;
        if *frame == NO_FRAME {
            *frame = self.frames.take()?;
        }
        let tables = numbers.map(|number| MEMORY_PAGES + u64::from(number));
        Ok(Path { page, tables, frame: (*frame).into() })
    }

    fn change(&mut self, space: &mut Space, event: Event) -> Result<(), Error> {
        let trace = &mut self.trace;
        trace.programs += u64::from(event == Event::Exec);
        trace.processes += u64::from(event == Event::Process);
        trace.threads += u64::from(matches!(event, Event::Process | Event::Thread));
        match event {
            Event::Miss(_) | Event::Thread => {}
            Event::Process | Event::Exec | Event::End(_) => self.release(space, 0..u64::MAX),
            Event::Release { page, count } => self.release(space, page..page + count),
            Event::Move { page, count, to } => {
                let moving = space.remove(page..page + count, &mut self.tables);
                self.release(space, to..to + count);
                for (old, frame) in moving {
                    *space.entry(old - page + to, &mut self.tables)?.1 = frame;
                }
            }
            Event::Untraced(text) => {
                let text = String::from_utf8_lossy(text).into_owned();
                if trace.untraced.len() < MOST_UNTRACED && !trace.untraced.contains(&text) {
                    trace.untraced.push(text);
                }
            }
        }
        Ok(())
    }

    fn release(&mut self, space: &mut Space, pages: Range<u64>) {
        for (_, frame) in space.remove(pages, &mut self.tables) {
            self.machine.pager().release(frame.into());
            self.frames.free.push(frame);
        }
    }
}
