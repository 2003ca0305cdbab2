//! The RTL beside its reference, over random operations.

use ringfort_hw::engine::{Rig, design};
use ringfort_hw_model::engine::Error;

use super::layout::{self, INIT, Part, allocate, keys};
use super::pair::{Event, Pair};
use super::workload::{Episode, Workload};

/// The shortest episodes are first, so that a planted bug shows early.
fn episodes() -> Vec<Episode> {
    let short = [Episode::Tampering, Episode::Exhaustion].repeat(5);
    [&short[..], &[Episode::Mixed, Episode::Thrashing, Episode::HotLines, Episode::HotRoots]]
        .concat()
}

/// One of each kind of episode, which is the quick run.
pub fn run_each_episode(pair: &mut Pair) {
    (0..).zip(episodes()).for_each(|(seed, episode)| Workload::new(pair, seed).run(episode));
}

/// Weighted so that the two long kinds have about a tenth of the requests each.
fn run_up_to(pair: &mut Pair, requests: u64) {
    let mut rng = fastrand::Rng::with_seed(3);
    while pair.count(Event::Request) < requests {
        let episode = match rng.u16(..400) {
            0 => Episode::HotRoots,
            1..4 => Episode::HotLines,
            4..30 => Episode::Exhaustion,
            30..220 => Episode::Tampering,
            220..280 => Episode::Thrashing,
            _ => Episode::Mixed,
        };
        Workload::new(pair, rng.u64(..)).run(episode);
    }
}

#[test]
fn agrees_with_the_reference_at_every_step() {
    let mut pair = Pair::new(&design());
    run_each_episode(&mut pair);
    if ringfort_tests::full() {
        run_up_to(&mut pair, 1_000_000);
    }

    let (rig, memory) = (&pair.rig, &pair.rig.memory);
    let on_the_buses = [
        ("requests stalled", rig.requests_stalled),
        ("responses stalled", rig.responses_stalled),
        ("transfers stalled", memory.stalled),
        ("transfers reordered", memory.reordered),
        ("spurious responses", memory.spurious),
    ];
    println!("{:>10} cycles", rig.cycles());
    for (event, count) in &pair.events {
        println!("{count:>10} {event:?}");
    }
    for (what, count) in on_the_buses {
        println!("{count:>10} {what}");
        assert!(count > 1000, "only {count} {what}");
    }

    let mut wanted = Vec::new();
    for level in 1..=3 {
        wanted.extend([Part::Subtree(level), Part::RootTree(level)].map(Event::Resealed));
    }
    for yes in [false, true] {
        assert!(pair.count(Event::Mounted { written_back: yes }) > 200, "too little thrashing");
        wanted.extend([Event::Read { written: yes }, Event::Reset { in_request: yes }]);
        wanted.extend([false, true].map(|machine| Event::Translated { machine, protected: yes }));
    }
    wanted.extend(Error::ALL.map(Event::Refused));
    wanted.retain(|&event| pair.count(event) == 0);
    assert_eq!(wanted, [], "these never happened");
}

/// The reference is held to the same writes, but reads in its own way.
#[test]
fn a_mounted_read_takes_five_transfers_and_a_write_eight() {
    let (mut rig, address) = (Rig::new(&design(), keys(0)).unwrap(), layout::line(0, 0));
    rig.command(INIT).unwrap();
    rig.command(allocate(0)).unwrap();
    rig.write(address, [1; _]).unwrap();
    rig.memory.transfers = 0;
    rig.read(address).unwrap();
    assert_eq!(rig.memory.transfers, 5);
    rig.write(address, [2; _]).unwrap();
    assert_eq!(rig.memory.transfers, 5 + 8);
}
