//! Turns one process's events into a [`Script`].
//!
//! Native addresses become offsets in regions, and what an enclave cannot do becomes what it does
//! instead: a fork copies memory, and a growing `mremap` maps, copies and unmaps.

use std::ops::Range;
use std::time::Duration;

use rangemap::RangeMap;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::TICK;
use ringfort_record::{AddressSpace, Backing, Event, Mapping};

use crate::habits::{ARENA, Habits, starts_arena};
use crate::impact::Ledger;
use crate::script::{Kind, Region, Script, Source, Span, Step};

/// glibc's size for a thread's stack when there is no stack limit.
const UNLIMITED_THREAD_STACK: Pages = Pages::mib(2);
/// The largest guard that still marks a stack as one of the default size.
const MAX_GUARD: Pages = Pages(16);
/// The room left for the main stack until its real size is chosen.
const MAIN_STACK: Pages = Pages::mib(1 << 16);

/// The region that some native pages belong to, and the native page of its start.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Home {
    region: usize,
    start: Page,
}

impl Home {
    fn span(self, native: PageRange) -> Span {
        let pages = PageRange::at(Page((native.start() - self.start).0), native.len());
        Span { region: self.region, pages }
    }
}

pub(crate) fn everything() -> PageRange {
    PageRange::new(Page(0), Page::LIMIT)
}

#[derive(Default)]
pub(crate) struct Lowering {
    script: Script,
    ledger: Ledger,
    space: AddressSpace,
    homes: RangeMap<Page, Home>,
    /// The break's region, and its start once the break has moved.
    brk: Option<(usize, Option<Page>)>,
    main_stack: Option<Home>,
    stack_limit: Option<Pages>,
    files: Pages,
    ticks: u64,
    /// The time at which a warm-up that is still going on will end.
    warm_at: Option<Duration>,
}

impl Lowering {
    /// The first process of a run.
    pub fn first(program: &str, warm_up: Duration) -> Self {
        let script = Script { habits: Habits::first(program), ..Script::default() };
        Self { script, warm_at: Some(warm_up).filter(|time| !time.is_zero()), ..Self::default() }
    }

    /// A child, which starts by getting a copy of everything.
    pub fn fork(&self) -> Self {
        let mut child = Self { ticks: self.ticks, warm_at: self.warm_at, ..Self::default() };
        child.exec(self.stack_limit);
        for (range, mapping) in self.space.mappings_in(everything()) {
            child.apply(&Event::Map(range, mapping));
        }
        for range in self.space.touched_in(everything()) {
            child.apply(&Event::Touch(range));
        }
        child.script.regions.iter_mut().for_each(|region| region.inherited = true);
        child.script.habits = self.script.habits.child(&self.space);
        child
    }

    pub fn finish(mut self) -> (Script, Ledger) {
        self.end_warm_up(Duration::MAX);
        (self.script, self.ledger)
    }

    /// Takes the process's next event, which came at `time` since the start of the run.
    pub fn take(&mut self, time: Duration, event: &Event) {
        self.advance(time);
        self.script.habits.before(event, &self.space);
        self.apply(event);
        self.script.habits.after(time, &self.space);
    }

    fn end_warm_up(&mut self, time: Duration) {
        if self.warm_at.take_if(|end| *end <= time).is_some() {
            self.script.steps.push(Step::Warm);
            self.script.warms_up = true;
        }
    }

    fn advance(&mut self, time: Duration) {
        self.end_warm_up(time);
        let ticks = time.div_duration_f64(TICK) as u64;
        if ticks > self.ticks {
            self.script.steps.push(Step::Wait(ticks - self.ticks));
            self.ticks = ticks;
        }
    }

    fn apply(&mut self, event: &Event) {
        let (files, first_step) = (self.files, self.script.steps.len());
        match *event {
            Event::Exec { stack_limit, .. } => self.exec(stack_limit),
            Event::Map(range, mapping) => self.map(range, mapping),
            Event::Unmap(range) => self.unmap(range),
            Event::Protect(range, perm) => self.protect(range, perm),
            Event::Discard(range) => {
                self.each_anonymous(range, |span, _| Some(Step::Discard(span)));
            }
            Event::Remap { from, to } => self.remap(from, to),
            Event::Touch(range) => self.each_anonymous(range, |span, perm| {
                (perm != Perm::NONE).then_some(Step::Touch(span, perm))
            }),
            Event::Fork => self.script.steps.push(Step::Fork),
            _ => {}
        }
        if self.files != files {
            let at = if self.files > files { first_step } else { self.script.steps.len() };
            self.script.steps.insert(at, Step::Files(self.files));
        }
        self.space.apply(event);
    }

    fn exec(&mut self, stack_limit: Option<Pages>) {
        // These two regions are larger than what is mapped of them natively.
        let roomy = [self.brk.map(|(region, _)| region), self.main_stack.map(|home| home.region)];
        let mut spans = self.spans(everything());
        spans.retain(|span| !roomy.contains(&Some(span.region)));
        spans.extend(roomy.into_iter().flatten().map(|region| self.whole(region)));
        self.script.steps.extend(spans.into_iter().map(Step::Unmap));
        self.homes.clear();
        self.files = Pages::ZERO;
        self.stack_limit = stack_limit;
        self.main_stack = None;
        self.brk = Some((self.place(Pages(1), Kind::Brk, Step::PlaceBrk), None));
    }

    fn map(&mut self, range: PageRange, mapping: Mapping) {
        self.account(range, None);
        self.count(range.len(), mapping, true);
        let source = match mapping.backing {
            Backing::File => Source::File,
            _ if mapping.no_reserve => Source::LazyZeroes,
            _ if mapping.shared => Source::SharedZeroes,
            _ => Source::Zeroes,
        };
        for span in self.spans(range) {
            self.script.steps.push(Step::Map(span, mapping.perm, source));
        }
        let gaps: Vec<_> = self.homes.gaps(&range.into()).collect();
        for gap in gaps {
            let home = self.new_home(gap.clone().into(), mapping, source);
            self.homes.insert(gap, home);
        }
    }

    /// Finds a region for native pages that were not mapped, and maps them there.
    fn new_home(&mut self, range: PageRange, mapping: Mapping, source: Source) -> Home {
        let place = Step::Place(mapping.perm, source);
        match (mapping.backing, self.brk, self.main_stack) {
            (Backing::Brk, Some((region, start)), _)
                if start.is_none_or(|s| s <= range.start()) =>
            {
                let home = Home { region, start: start.unwrap_or(range.start()) };
                self.brk = Some((region, Some(home.start)));
                let len = &mut self.script.regions[region].len;
                *len = (range.end() - home.start).max(*len);
                self.script.steps.push(Step::Map(home.span(range), mapping.perm, source));
                home
            }
            (Backing::MainStack, _, None) => {
                let room = everything().below(range.end()).last(MAIN_STACK.max(range.len()));
                let kind = Kind::LimitStack { guard: Pages::ZERO };
                let region = self.place(room.len(), kind, Step::Place(Perm::RW, source));
                *self.main_stack.insert(Home { region, start: room.start() })
            }
            (Backing::MainStack, _, Some(home)) if self.is_below_stack(home, range) => home,
            (backing, ..) => {
                let limit = self.stack_limit.unwrap_or(UNLIMITED_THREAD_STACK);
                let kind = match backing {
                    Backing::ThreadStack if (limit..=limit + MAX_GUARD).contains(&range.len()) => {
                        Kind::LimitStack { guard: range.len() - limit }
                    }
                    Backing::ThreadStack => Kind::OwnStack,
                    _ => Kind::Ordinary,
                };
                Home { region: self.place(range.len(), kind, place), start: range.start() }
            }
        }
    }

    /// Whether `range` extends the main stack downwards.
    fn is_below_stack(&self, stack: Home, range: PageRange) -> bool {
        stack.start <= range.start() && self.homes.get(&range.end()) == Some(&stack)
    }

    fn place(&mut self, len: Pages, kind: Kind, step: Step) -> usize {
        self.script.steps.push(step);
        self.script.regions.push(Region { len, kind, inherited: false });
        self.script.regions.len() - 1
    }

    fn unmap(&mut self, range: PageRange) {
        if range.is_empty() {
            return;
        }
        self.account(range, None);
        for span in self.spans(range) {
            let is_brk = self.script.regions[span.region].kind == Kind::Brk;
            self.script.steps.push(if is_brk { Step::Shrink(span) } else { Step::Unmap(span) });
        }
        self.homes.remove(range.into());
    }

    fn protect(&mut self, range: PageRange, perm: Perm) {
        self.account(range, Some(perm));
        let is_arena = starts_arena(range, perm, &self.space);
        for span in self.spans(range) {
            // glibc maps twice the size if it must, to find an aligned range.
            let Region { len, kind, .. } = &mut self.script.regions[span.region];
            if is_arena && *kind == Kind::Ordinary && [ARENA, ARENA + ARENA].contains(len) {
                *kind = Kind::Arena;
            }
            self.script.steps.push(Step::Protect(span, perm));
        }
    }

    fn remap(&mut self, from: PageRange, to: PageRange) {
        let Some((_, mapping)) = self.space.mappings_in(from).next() else {
            return self.unmap(to);
        };
        if from.start() == to.start() && to.len() <= from.len() {
            return self.unmap(from.from_page(to.end()));
        }
        self.unmap(to.below(from.start()));
        self.unmap(to.from_page(from.end()));
        if let [whole] = self.spans(from)[..] {
            self.script.steps.push(Step::Grow(whole));
        }
        let is_file = mapping.backing == Backing::File;
        let place = Step::Place(mapping.perm, if is_file { Source::File } else { Source::Zeroes });
        let home = Home { region: self.place(to.len(), Kind::Ordinary, place), start: to.start() };
        self.count(to.len(), mapping, true);
        if !is_file && mapping.perm.contains(Perm::WRITE) {
            self.script.steps.push(Step::Touch(home.span(to.first(from.len())), mapping.perm));
        }
        self.unmap(from);
        self.homes.insert(to.into(), home);
    }

    /// Books the loss of the mappings in `range`, or their change to `perm`.
    fn account(&mut self, range: PageRange, perm: Option<Perm>) {
        let parts: Vec<_> = self.space.mappings_in(range).collect();
        for (part, old) in parts {
            let new = perm.map(|perm| Mapping { perm, ..old });
            if new.is_some_and(|new| new.perm.is_empty() == old.perm.is_empty()) {
                continue;
            }
            self.count(part.len(), old, false);
            if let Some(new) = new {
                self.count(part.len(), new, true);
            }
        }
    }

    fn count(&mut self, len: Pages, mapping: Mapping, gained: bool) {
        match (mapping.backing, gained) {
            _ if mapping.perm == Perm::NONE => {}
            (Backing::File, true) => self.files += len,
            (Backing::File, false) => self.files = self.files.saturating_sub(len),
            (Backing::MainStack | Backing::ThreadStack, _) => {}
            (_, true) => self.ledger.allocate(len),
            (_, false) => self.ledger.free(len),
        }
    }

    /// Adds a step for each part of `range` that is not a file, whose pages are there regardless.
    fn each_anonymous(&mut self, range: PageRange, step: impl Fn(Span, Perm) -> Option<Step>) {
        for (part, mapping) in self.space.mappings_in(range) {
            if mapping.backing != Backing::File {
                let steps = self.spans(part).into_iter().filter_map(|s| step(s, mapping.perm));
                self.script.steps.extend(steps);
            }
        }
    }

    fn spans(&self, range: PageRange) -> Vec<Span> {
        let homes = self.homes.overlapping(Range::from(range));
        homes.map(|(native, home)| home.span(range.intersect(native.clone().into()))).collect()
    }

    fn whole(&self, region: usize) -> Span {
        Span { region, pages: PageRange::at(Page(0), self.script.regions[region].len) }
    }
}
