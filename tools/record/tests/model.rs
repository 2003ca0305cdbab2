//! Random events against a reference that keeps every page apart, and through a file and back.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_record::{
    AddressSpace, Backing, Entry, Event, Mapping, Outcome, ProcessId, Recording,
};

/// Each mapped page, and whether it is touched.
#[derive(Default)]
struct Reference(BTreeMap<Page, (Mapping, bool)>);

impl Reference {
    fn apply(&mut self, event: &Event) {
        match *event {
            Event::Exec { .. } | Event::Exit => self.0.clear(),
            Event::Fork | Event::ThreadStart { .. } | Event::ThreadEnd => {}
            Event::Map(range, it) => self.0.extend(range.pages().map(|page| (page, (it, false)))),
            Event::Unmap(range) => self.0.retain(|&page, _| !range.contains(page)),
            Event::Protect(range, perm) => self.each(range).for_each(|page| page.0.perm = perm),
            Event::Discard(range) => self.each(range).for_each(|page| page.1 = false),
            Event::Touch(range) => self.each(range).for_each(|page| page.1 = true),
            Event::Remap { from, to } => {
                let Some(&mut (mapping, _)) = self.each(from).next() else { return };
                let old: Vec<_> = from.pages().map(|page| self.0.remove(&page)).collect();
                for (offset, page) in to.pages().enumerate() {
                    let touched = matches!(old.get(offset), Some(Some((_, true))));
                    self.0.insert(page, (mapping, touched));
                }
            }
        }
    }

    fn each(&mut self, range: PageRange) -> impl Iterator<Item = &mut (Mapping, bool)> {
        self.0.range_mut(range.start()..range.end()).map(|(_, page)| page)
    }

    fn count(&self, is_wanted: impl Fn(&(Mapping, bool)) -> bool) -> Pages {
        Pages(self.0.values().filter(|page| is_wanted(page)).count() as u64)
    }
}

/// Ranges that start below `span`, which sets how often they meet.
fn range(span: u64) -> impl Strategy<Value = PageRange> {
    (0..span, 1..24_u64).prop_map(|(start, len)| PageRange::at(Page(start), Pages(len)))
}

fn event(span: u64) -> impl Strategy<Value = Event> {
    use Backing::{Anonymous, Brk, File, MainStack, ThreadStack};
    let perm = || (0..8_u8).prop_map(Perm::from_bits_retain);
    let backing = prop::sample::select(vec![Anonymous, File, Brk, MainStack, ThreadStack]);
    let mapping =
        (backing, perm(), any::<[bool; 2]>()).prop_map(|(backing, perm, [shared, no_reserve])| {
            Mapping { backing, perm, shared, no_reserve }
        });
    let exec = prop::option::of(0..span)
        .prop_map(|limit| Event::Exec { name: "né".into(), stack_limit: limit.map(Pages) });
    prop_oneof![
        1 => exec,
        1 => Just(Event::Fork),
        1 => (0..span).prop_map(|page| Event::ThreadStart { stack: Page(page) }),
        8 => (range(span), mapping).prop_map(|(range, mapping)| Event::Map(range, mapping)),
        4 => range(span).prop_map(Event::Unmap),
        4 => (range(span), perm()).prop_map(|(range, perm)| Event::Protect(range, perm)),
        4 => range(span).prop_map(Event::Discard),
        4 => (range(span), range(span)).prop_map(|(from, to)| Event::Remap { from, to }),
        8 => range(span).prop_map(Event::Touch),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_address_space_agrees_with_the_reference(
        steps in prop::collection::vec((event(64), range(64)), 1..60),
    ) {
        let (mut space, mut reference) = (AddressSpace::default(), Reference::default());
        for (event, window) in steps {
            space.apply(&event);
            reference.apply(&event);
            prop_assert_eq!(space.mapped(), reference.count(|_| true));
            prop_assert_eq!(space.inaccessible(), reference.count(|page| page.0.perm.is_empty()));
            prop_assert_eq!(space.touched(), reference.count(|page| page.1));

            let expected = reference.0.range(window.start()..window.end());
            let mappings = space.mappings_in(window);
            let mapped = mappings.flat_map(|(part, it)| part.pages().map(move |page| (page, it)));
            prop_assert!(mapped.eq(expected.clone().map(|(&page, state)| (page, state.0))));
            let touched = expected.filter(|(_, state)| state.1).map(|(&page, _)| page);
            prop_assert!(space.touched_in(window).flat_map(PageRange::pages).eq(touched));
        }
    }

    #[test]
    fn a_recording_reads_back_as_it_was_written(
        steps in prop::collection::vec((event(1 << 43), 0..1_u64 << 40, any::<u32>()), 0..60),
    ) {
        let exec = Event::Exec { name: "first".into(), stack_limit: None };
        let (mut time, mut processes) = (Duration::ZERO, 1);
        let mut entries = vec![Entry { time, process: ProcessId(0), event: exec }];
        for (event, micros, choice) in steps {
            let process = ProcessId(choice % processes);
            processes += u32::from(event == Event::Fork);
            time += Duration::from_micros(micros);
            entries.push(Entry { time, process, event });
        }
        let recording = Recording {
            program: "first".into(),
            cores: processes,
            entries,
            samples: Vec::new(),
            outcome: Outcome::Killed(9),
            wall_time: time,
            cpu_time: time * 3,
        };
        let mut file = Vec::new();
        recording.write(&mut file).unwrap();
        prop_assert_eq!(Recording::read(file.as_slice()).unwrap(), recording);
    }
}
