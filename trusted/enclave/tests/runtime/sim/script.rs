//! Plays any bytes as a program's system calls and messages, and as its host's and its peers' answers.

use std::cell::RefCell;

use ringfort_base::PAGE_SIZE;
use ringfort_calls::{Error, REGIONS};
use ringfort_requests::layout::{ANSWER, CHANNEL, DATA, MANIFEST, PROGRAM, RUNTIME};
use ringfort_requests::{CURRENT_FOLDER, Ending, Request};

use super::mail::{Event, Letter, OURS, region};
use super::{CODE, Channel, GLOBALS, HEAP, Sim, set_word, starter};

/// Ranges of numbers in which most are calls that the runtime has.
const CALLS: [(u64, u64); 8] =
    [(17, 21), (45, 44), (96, 41), (153, 27), (214, 3), (222, 12), (259, 20), (0x5246_0000, 17)];

const PLACES: [u64; 8] =
    [CODE, GLOBALS, HEAP, HEAP + (16 << 30), PROGRAM.end, MANIFEST, RUNTIME.start, CHANNEL.start];

const EXTREMES: [u64; 8] =
    [CURRENT_FOLDER, u64::MAX, u64::MAX - 4095, 1 << 63, (1 << 63) - 1, 1 << 40, 0x22, 0x32];

struct Script<'a>(RefCell<std::slice::Iter<'a, u8>>);

impl Script<'_> {
    fn byte(&self) -> Option<u64> {
        self.0.borrow_mut().next().map(|&byte| byte.into())
    }

    /// A value that is likely to mean something as an argument.
    fn value(&self) -> u64 {
        let [kind, detail] = [(); 2].map(|()| self.byte().unwrap_or(0));
        let pick = |values: [u64; 8]| values[kind as usize / 8 % 8];
        match kind % 8 {
            0..=2 => detail % 8,
            3 if kind < 128 => detail % 8 * PAGE_SIZE,
            // The start of one of the first slots, or just before the end of one of its pages.
            3 => {
                REGIONS.start + ((kind / 8 % 4) << 30) + (detail % 3 * PAGE_SIZE).saturating_sub(5)
            }
            4 => GLOBALS + detail * 8,
            5 => pick(PLACES) + detail % 8 * PAGE_SIZE - 2 * PAGE_SIZE,
            6 => pick(PLACES) - detail,
            _ => pick(EXTREMES),
        }
    }

    fn answer(&self, request: Request, channel: &mut Channel) {
        let mood = self.byte().unwrap_or(0);
        if mood < 240 && matches!(request, Request::Start {} | Request::Strings { .. }) {
            return starter(request, channel);
        }
        let answer = match mood % 4 {
            0 | 1 => 0,
            2 => self.value(),
            _ => (mood / 4).wrapping_neg(),
        };
        set_word(channel, ANSWER, answer);
        for index in 0..mood as usize / 16 {
            set_word(channel, DATA + 8 * index, self.value());
        }
    }

    /// Keeps, returns or swaps a region, or refuses as the monitor might.
    fn correspond(&self, event: Event, letter: &mut Letter) -> Result<(), Error> {
        let mood = self.byte().unwrap_or(0);
        match (event, mood % 8) {
            (Event::Reply, 0 | 1) => return Err(Error::CallerGone),
            (Event::Begin(_) | Event::Call(_), 0) => return Err(Error::Cycle),
            (Event::Begin(_), 1) => return Err(Error::ServerGone),
            (Event::Reply | Event::Begin(_), _) => return Ok(()),
            _ => {}
        }
        if mood >= 128 {
            letter.region = (mood >= 160).then(|| region(1 + mood as usize / 8 % 2));
        }
        letter.words = [(); 4].map(|()| self.value());
        if event != Event::Receive && mood % 8 == 1 { Err(Error::ServerGone) } else { Ok(()) }
    }
}

/// # Panics
/// If the runtime panics, faults, or makes a call that the monitor refuses.
pub fn play(bytes: &[u8]) {
    let script = Script(RefCell::new(bytes.iter()));
    let sim = Sim::new(|request, channel| script.answer(request, channel));
    sim.limit.set(40);
    sim.enclaves.borrow_mut().insert(1, OURS);
    *sim.peer.borrow_mut() = Box::new(|event, letter| script.correspond(event, letter));
    let Ok(mut guest) = sim.start() else { return };
    guest.store(GLOBALS, b"/dev/urandom\0\0\0\0/dev/../dev/stdout\0\0\0\0\0\0name").unwrap();
    while let Some(choice) = script.byte() {
        let (first, count) = CALLS[choice as usize % CALLS.len()];
        let number = first + script.byte().unwrap_or(0) % count;
        let arguments = [(); 6].map(|()| script.value());
        let result = match choice {
            240.. => guest.store(arguments[0] % PROGRAM.end, &arguments[1].to_le_bytes()),
            200.. => {
                let [target, region, ..] = arguments;
                let region = if choice % 2 == 0 { 0 } else { region };
                guest.pass([number % 7, target, 0, 0, 0, 0, region, 0]).map(drop)
            }
            _ => guest.call(number, &arguments).map(drop),
        };
        // An enclave ends between changes to its state, so going on reaches more of them.
        assert_ne!(result, Err(Ending::RuntimeFailed), "call {number} with {arguments:x?}");
    }
}
