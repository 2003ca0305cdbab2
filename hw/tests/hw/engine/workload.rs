//! Random operations, in episodes that each run from one reset to the next.

use std::collections::BTreeMap;

use fastrand::Rng;
use ringfort_hw::engine::{Message, Request, Timing, opcode};
use ringfort_hw_model::engine::{
    Command, Error, LINE_BYTES, MEMORY_BYTES, Mode, PAGE_BYTES, PROTECTED, Registers, SUBTREE_SPAN,
};

use super::layout::{self, INIT, META_ZONE, PLACES, RESERVED, allocate, metadata};
use super::pair::Pair;

const SUBTREES: u64 = MEMORY_BYTES / SUBTREE_SPAN;

/// A little more than the 2,047 writes that fill an inner node's local counter.
const OVERFLOW: usize = 2200;

/// What an episode dwells on. Each has some of everything else too.
#[derive(Clone, Copy, Debug)]
pub enum Episode {
    /// Subtrees that all fit in the mount table.
    Mixed,
    /// Far more than fit.
    Thrashing,
    /// Three leaves are written until counters overflow at every level of their subtree.
    HotLines,
    /// Roots are written back until counters overflow at every level of the root tree.
    HotRoots,
    /// Bits flip in memory, until the engine locks.
    Tampering,
    /// The stamps run out.
    Exhaustion,
}

pub struct Workload<'a> {
    pair: &'a mut Pair,
    rng: Rng,
    subtrees: Vec<u64>,
    /// The lines that are used in each subtree.
    lines: Vec<u64>,
}

impl<'a> Workload<'a> {
    pub fn new(pair: &'a mut Pair, seed: u64) -> Self {
        Self { pair, rng: Rng::with_seed(seed), subtrees: Vec::new(), lines: Vec::new() }
    }

    pub fn run(mut self, episode: Episode) {
        self.choose_timing();
        self.choose_lines();
        let subtrees = match episode {
            Episode::Mixed | Episode::HotLines => self.rng.usize(1..8),
            Episode::HotRoots => 0,
            Episode::Thrashing => self.rng.usize(40..120),
            Episode::Tampering | Episode::Exhaustion => self.rng.usize(1..50),
        };
        self.choose_subtrees(subtrees);
        self.start(matches!(episode, Episode::Exhaustion));

        match episode {
            Episode::Mixed | Episode::Thrashing => (0..1000).for_each(|_| self.anything()),
            Episode::HotLines => self.hot_lines(),
            Episode::HotRoots => self.hot_roots(),
            Episode::Tampering => self.until_locked(Self::tamper),
            Episode::Exhaustion => self.until_locked(|_| {}),
        }
        let (request, cycles) = (Request::Access(self.put()), self.rng.u64(..200));
        self.pair.reset_during(&request, cycles);
    }

    fn choose_timing(&mut self) {
        let rng = &mut self.rng;
        let slowest = if rng.u8(..8) == 0 { 45 } else { rng.u64(1..8) };
        let (interval, stalls) = (rng.u64(1..3), rng.u8(20..100));
        self.pair.rig.memory.timing = Timing { latency: 0..=slowest, interval, stalls };
        self.pair.rig.stalls = rng.u8(20..160);
    }

    /// A few lines in each of a few pages, which differ at one level of the subtree or at two.
    fn choose_lines(&mut self) {
        let rng = &mut self.rng;
        let first = rng.u64(..1024);
        let pages = [first, first ^ rng.u64(1..32), first ^ rng.u64(1..32) << 5, rng.u64(..1024)];
        self.lines = (0..20).map(|index| pages[index % 4] * 64 + rng.u64(..64)).collect();
    }

    /// Some share a line of roots or a node above it, and some are at the ends of memory.
    fn choose_subtrees(&mut self, count: usize) {
        let (mut chosen, mut last) = (BTreeMap::new(), self.rng.u64(..SUBTREES));
        while chosen.len() < count {
            let bits = self.rng.choice([2, 7, 12, 17]).unwrap();
            last = match self.rng.u8(..20) {
                0 => 0,
                1 => SUBTREES - 1,
                _ => last ^ self.rng.u64(..1 << bits),
            };
            if !RESERVED.contains(&last) {
                chosen.insert(last % PLACES, last);
            }
        }
        self.subtrees = chosen.into_values().collect();
    }

    fn start(&mut self, few_stamps: bool) {
        if !self.subtrees.is_empty() {
            (0..3).for_each(|_| self.anything_but(INIT));
        }
        let stamp_limit = if few_stamps { self.rng.u64(..300) } else { u64::MAX };
        assert_eq!(self.pair.command(Command::Init { meta_zone: META_ZONE, stamp_limit }), Ok(()));
        for subtree in self.subtrees.clone() {
            self.send(Request::Command(allocate(subtree)));
        }
    }

    /// Every sibling on the way to the first hot line is written, and few on the way to the third.
    fn hot_lines(&mut self) {
        let (subtree, first) = (self.subtree(), self.lines[0]);
        let siblings = (0..64).chain((0..32).flat_map(|child| [child << 6, child << 11]));
        for line in siblings.map(|sibling| first ^ sibling).chain(self.lines.clone()) {
            self.write(layout::line(subtree, line));
        }
        for _ in 0..OVERFLOW {
            for hot in 0..3 {
                self.write(layout::line(subtree, self.lines[hot]));
            }
            self.anything_but(Command::Revoke { subtree });
        }
    }

    /// Nine lines of roots take turns, which is more roots than the table holds. They are under
    /// different children of a node at each level. Allocating and revoking change a root fastest.
    fn hot_roots(&mut self) {
        let first = self.rng.u64(..1 << 14) & !3;
        let lines = [0, 1, 2, 3, 4, 5, 6, 32, 1024].map(|line| first ^ line << 2);
        self.subtrees = lines.into_iter().flat_map(|line| line..line + 4).collect();
        for round in 0..OVERFLOW / 4 {
            for subtree in self.subtrees.clone() {
                let command =
                    if round % 2 == 0 { allocate(subtree) } else { Command::Revoke { subtree } };
                assert_eq!(self.pair.command(command), Ok(()));
            }
        }
    }

    fn until_locked(&mut self, meddle: fn(&mut Self)) {
        for step in 0..2000 {
            if self.pair.rig.is_locked() {
                break;
            } else if step > 50 && step % 10 == 0 {
                meddle(self);
            }
            self.anything();
        }
        (0..8).for_each(|_| self.anything());
    }

    /// Flips a bit somewhere on the way to a line.
    fn tamper(&mut self) {
        let address = self.address() ^ PROTECTED;
        let subtree = address / SUBTREE_SPAN;
        let [above_line, above_root] = [layout::path(address), layout::root_path(subtree)];
        let (start, bytes) = self.rng.choice([above_line, above_root].concat()).unwrap();
        self.pair.flip(start + self.rng.u64(..bytes), self.rng.u8(..8));
    }

    fn anything(&mut self) {
        self.anything_but(Command::Unknown(0));
    }

    fn anything_but(&mut self, barred: Command) {
        let command = match self.rng.u8(..100) {
            0..35 => return self.send_with(Self::get),
            35..70 => return self.send_with(Self::put),
            70..74 => return self.send_with(|this| Message::get(this.address() ^ PROTECTED)),
            74..77 => return self.send_with(Self::plain_put),
            77..81 => return self.send_with(Self::bad_message),
            81..85 => return self.translate(),
            85 => return self.lend_page(),
            86..88 => Command::Clear { page: (self.address() ^ PROTECTED) / PAGE_BYTES },
            88..95 => allocate(self.subtree()),
            95 => Command::Revoke { subtree: self.subtree() },
            96 => INIT,
            _ => self.bad_command(),
        };
        if command != barred {
            self.send(Request::Command(command));
        }
    }

    /// A page goes to the host, which writes it without protection, and comes back.
    fn lend_page(&mut self) {
        let message = self.put();
        let address = message.address ^ PROTECTED;
        self.send(Request::Access(Message { address, ..message }));
        self.send(Request::Command(Command::Clear { page: address / PAGE_BYTES }));
    }

    fn translate(&mut self) {
        let rng = &mut self.rng;
        if rng.u8(..4) == 0 {
            let mode = if rng.bool() { Mode::Host } else { Mode::Enclave };
            let hole_size = rng.u64(..) >> rng.u32(..64);
            self.pair.set_registers(Registers { mode, hole_start: rng.u64(..), hole_size });
        }
        let Registers { hole_start, hole_size, .. } = self.pair.registers();
        for edge in [hole_start, hole_start.wrapping_add(hole_size), rng.u64(..)] {
            self.pair.translate(rng.u8(..4) == 0, edge.wrapping_add_signed(rng.i64(-9000..9000)));
        }
    }

    fn bad_message(&mut self) -> Message {
        let message = if self.rng.bool() { self.get() } else { self.put() };
        let rng = &mut self.rng;
        match rng.u8(..7) {
            0 => Message { address: message.address | 1 << rng.u32(39..63), ..message },
            1 => Message { address: message.address | 1 << rng.u32(..6), ..message },
            2 => Message { opcode: rng.choice([2, 3, 5, 6, 7]).unwrap(), ..message },
            3 => Message { size: rng.choice([0, 1, 2, 3, 4, 5, 7]).unwrap(), ..message },
            4 => Message { mask: !(1 << rng.u32(..64)), ..message },
            5 => Message { param: rng.u8(1..8), ..message },
            _ => Message { corrupt: true, ..message },
        }
    }

    fn bad_command(&mut self) -> Command {
        let subtree = self.subtree();
        let rng = &mut self.rng;
        let bad_bit = if rng.bool() { 1 << rng.u32(..6) } else { 1 << rng.u32(39..64) };
        match rng.u8(..6) {
            0 => Command::Init { meta_zone: META_ZONE | bad_bit, stamp_limit: 1 },
            1 => Command::Allocate { subtree, metadata: metadata(subtree) | bad_bit },
            2 => allocate(subtree | 1 << rng.u32(17..64)),
            3 => Command::Revoke { subtree: subtree | 1 << rng.u32(17..64) },
            4 => Command::Clear { page: subtree << 10 | 1 << rng.u32(27..64) },
            _ => Command::Unknown(rng.u8(4..).wrapping_add(1)),
        }
    }

    fn subtree(&mut self) -> u64 {
        self.subtrees[self.rng.usize(..self.subtrees.len())]
    }

    /// Mostly of the chosen lines, so that a read finds something.
    fn address(&mut self) -> u64 {
        let chosen = self.lines.get(self.rng.usize(..=self.lines.len())).copied();
        layout::line(self.subtree(), chosen.unwrap_or_else(|| self.rng.u64(..1 << 16)))
    }

    fn get(&mut self) -> Message {
        Message::get(self.address())
    }

    fn put(&mut self) -> Message {
        let mut message = Message::put(self.address(), [0; _]);
        self.rng.fill(&mut message.data);
        message.opcode =
            if self.rng.bool() { opcode::PUT_FULL_DATA } else { opcode::PUT_PARTIAL_DATA };
        message
    }

    /// To memory just below the meta-zone, which nothing protects.
    fn plain_put(&mut self) -> Message {
        Message { address: META_ZONE - self.rng.u64(1..64) * LINE_BYTES, ..self.put() }
    }

    fn write(&mut self, address: u64) {
        let message = Message { address, ..self.put() };
        assert_eq!(self.pair.access(message).err(), None);
    }

    fn send_with(&mut self, message: fn(&mut Self) -> Message) {
        let message = message(self);
        self.send(Request::Access(message));
    }

    /// Any response will do, since the pair has compared it.
    fn send(&mut self, request: Request) {
        let _: Result<_, Error> = self.pair.request(&request);
    }
}
