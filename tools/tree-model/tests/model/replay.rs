//! Messages, the memory of processes, and page walks.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use ringfort_tree_model::{Error, Hardware, Replay, Scheme, Setting, Trace, Translation};
use ringfort_tree_trace::{Batch, Event, Message, Miss};

use crate::reference::{Lru, shape};

fn datagram(process: u32, events: &[Event]) -> Vec<u8> {
    let (mut batch, mut bytes) = (Batch::default(), Vec::new());
    batch.run(3);
    for &event in events {
        batch.push(event);
    }
    batch.flush(process, |datagram| bytes.extend(datagram));
    bytes
}

fn play(hardware: Hardware, steps: impl IntoIterator<Item = (u32, Event<'static>)>) -> Trace {
    let mut replay = Replay::new(hardware);
    for (process, event) in steps {
        replay.play(&datagram(process, &[event])).unwrap();
    }
    replay.finish()
}

/// Pages lie either side of the end of a lowest table and of a middle one.
fn event() -> impl Strategy<Value = Event<'static>> {
    (0..24_u8, 0..32_u64, 0..32_u64, 0..3_u32).prop_map(|(what, first, second, process)| {
        let place = |number: u64| [504, (1 << 18) - 8][number as usize / 16] + number % 16;
        let (page, count) = (place(first), [1, 3, 9, 1 << 40][second as usize % 4]);
        match what {
            0 => Event::End(process),
            1 => [Event::Exec, Event::Process, Event::Thread][process as usize],
            2 => Event::Untraced(&b"odd length"[process as usize..]),
            3..=4 => Event::Release { page, count },
            5..=6 => Event::Move { page, count, to: place(second) },
            7..=10 => Event::Miss(Miss::Write(page * 64 + second)),
            11..=14 => Event::Miss(Miss::Walk(page)),
            _ => Event::Miss(Miss::Read(page * 64 + second)),
        }
    })
}

proptest! {
    #[test]
    fn events_read_back_and_a_cut_datagram_gives_no_others(
        process: u32,
        events in vec(event(), 0..20),
        cut: prop::sample::Index,
    ) {
        let bytes = datagram(process, &events);
        let message = Message::parse(&bytes).unwrap();
        prop_assert_eq!((message.process, message.instructions), (process, 3));
        prop_assert_eq!(&message.collect::<Result<Vec<_>, _>>().unwrap(), &events);
        if let Ok(message) = Message::parse(&bytes[..cut.index(bytes.len())]) {
            let read: Vec<_> = message.flatten().collect();
            prop_assert!(read.len() < events.len() && events.starts_with(&read));
        }
    }

    #[test]
    fn the_pages_in_use_are_a_set(steps in vec((0..3_u32, event()), 0..200)) {
        let (mut pages, mut peak, mut writes) = (BTreeSet::new(), 0, 0);
        for &(own, event) in &steps {
            let within = |first, count| move |it: &(u32, u64)| it.0 == own && (first..first + count).contains(&it.1);
            match event {
                Event::Miss(Miss::Read(line)) => _ = pages.insert((own, line / 64)),
                Event::Miss(Miss::Walk(page)) => _ = pages.insert((own, page)),
                Event::Miss(Miss::Write(line)) => writes += u64::from(pages.contains(&(own, line / 64))),
                Event::End(process) => pages.retain(|it| it.0 != process),
                Event::Exec | Event::Process => pages.retain(|it| it.0 != own),
                Event::Release { page, count } => pages.retain(|it| !within(page, count)(it)),
                Event::Move { page, count, to } => {
                    let moved: Vec<_> = pages.iter().copied().filter(within(page, count)).collect();
                    pages.retain(|it| !within(page, count)(it) && !within(to, count)(it));
                    pages.extend(moved.into_iter().map(|(_, old)| (own, old - page + to)));
                }
                Event::Thread | Event::Untraced(_) => {}
            }
            peak = peak.max(pages.len() as u64);
        }
        let trace = play(Hardware::PAPER, steps);
        prop_assert_eq!((trace.peak_pages, trace.counts.writes), (peak, writes));
    }

    /// The walker's cache is one set here, so the reference can name lines as it likes.
    #[test]
    fn a_walk_reads_3_11_or_15_entries_through_a_cache(picks in vec((0..3_u64, 0..3_u64, 0..24_u64), 1..80)) {
        let pages: Vec<_> = picks.iter().map(|(top, middle, low)| top << 20 | middle << 11 | low).collect();
        let mut hardware = Hardware::PAPER;
        hardware.core.cache = shape(8, 8);
        let counts = play(hardware, pages.iter().map(|&page| (1, Event::Miss(Miss::Walk(page))))).counts;

        for (translation, (entries, stage)) in Translation::ALL.into_iter().zip([(3, 0), (11, 2), (15, 3)]) {
            let (mut cache, mut reads) = (Lru::new(shape(8, 8)), 0);
            let (mut frames, mut tables) = (Vec::new(), Vec::new());
            for &page in &pages {
                // Tables are numbered as they are made: the lowest, and then from the root.
                let [lowest, root, middle] = [(0, page >> 9), (2, 0), (1, page >> 18)].map(|it| (1 << 27) + number(&mut tables, it));
                let stops = [(root, page >> 18), (middle, page >> 9), (lowest, page), (number(&mut frames, page), 0)];
                for (step, (frame, index)) in stops.into_iter().enumerate() {
                    let second = [18, 9, 0][..stage].iter().map(|&shift| (true, shift, frame >> shift >> 3));
                    for line in second.chain((step < 3).then_some((false, frame, index % 512 / 8))) {
                        reads += u64::from(cache.access(line, 0, false).is_err());
                    }
                }
            }
            let tally = counts.walk_tally(translation);
            prop_assert_eq!((tally.entries, tally.reads), (entries * pages.len() as u64, reads));
        }
    }
}

/// Its place in the order of first use.
fn number<T: PartialEq>(seen: &mut Vec<T>, item: T) -> u64 {
    let at = seen.iter().position(|it| *it == item).unwrap_or(seen.len());
    seen.extend((at == seen.len()).then_some(item));
    at as u64
}

#[test]
fn only_pages_past_128_mib_are_swapped_and_freed_ones_make_room() {
    let touch =
        |pages: std::ops::Range<u64>| pages.map(|page| (1, Event::Miss(Miss::Read(page * 64))));
    let swaps = |freed| {
        let release = [(1, Event::Release { page: 0, count: freed })];
        let steps = touch(0..32_768).chain(release).chain(touch(40_000..40_100));
        let counts = play(Hardware::PAPER, steps).counts;
        Setting::ALL.map(|setting| Scheme::ALL.map(|scheme| counts.tally(setting, scheme).swaps))
    };
    assert_eq!(swaps(0), [[0, 100, 100], [0; 3]]);
    assert_eq!(swaps(60), [[0, 40, 40], [0; 3]]);
}

#[test]
fn a_datagram_of_another_version_or_with_an_unknown_event_is_refused() {
    let good = datagram(1, &[Event::Thread]);
    for (at, byte) in [(4, 2), (15, 1), (16, 15)] {
        let (mut bad, mut replay) = (good.clone(), Replay::new(Hardware::PAPER));
        bad[at] = byte;
        assert!(replay.play(&good).is_ok());
        assert!(matches!(replay.play(&bad), Err(Error::Malformed(_))), "{at}");
    }
}
