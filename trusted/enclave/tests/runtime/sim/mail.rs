//! One enclave's slots. A closure plays every other enclave.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use ringfort_attest::{Enclave, Identity, Measurement, PublicKey};
use ringfort_calls::{EnclaveCall, Error, Extent, MAX_BATCH, NO_WAIT, REGIONS, SEND};

/// What the simulated enclave runs.
pub const OURS: Enclave = Enclave {
    runtime: Identity { version: 1, measurement: Measurement([1; 32]), signer: PublicKey([2; 32]) },
    program: Measurement([3; 32]),
    owner: None,
};

/// The bytes past which a region cannot grow.
const LIMIT: usize = 600 << 12;

/// It is shared if it has a clone.
pub type Region = Rc<RefCell<Vec<u8>>>;

#[derive(Default)]
pub struct Letter {
    pub sender: u64,
    pub words: [u64; 4],
    pub region: Option<Region>,
}

/// When a peer is asked. It changes the letter into its answer, or refuses, and the region that the
/// letter then has goes to the slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A call to this server is begun, and will be collected.
    Begin(u64),
    /// The reply of this server is wanted.
    Call(u64),
    Receive,
    Reply,
}

pub type Peer<'a> = Box<dyn FnMut(Event, &mut Letter) -> Result<(), Error> + 'a>;

#[derive(Default)]
enum Slot {
    #[default]
    Vacant,
    Held(Region),
    Open(u64, Letter),
}

#[derive(Default)]
pub struct Mail {
    slots: [Slot; 32],
    serving: bool,
}

pub fn region(pages: usize) -> Region {
    Rc::new(RefCell::new(vec![0; pages << 12]))
}

fn number(slot: u64) -> usize {
    (slot & !(SEND | NO_WAIT)) as usize
}

impl Mail {
    /// The region around an address, and the offset in it.
    pub fn around(&self, address: u64) -> Option<(Region, usize)> {
        let offset = address.checked_sub(REGIONS.start)? as usize;
        let Slot::Held(region) = self.slots.get(offset >> 30)? else { return None };
        Some((Rc::clone(region), offset % (1 << 30)))
    }

    /// The number of slots that are not vacant.
    pub fn used(&self) -> usize {
        self.slots.iter().filter(|slot| !matches!(slot, Slot::Vacant)).count()
    }

    pub fn post(&mut self, call: EnclaveCall, peer: &mut Peer) -> Result<[u64; 8], Error> {
        let value = |value| [0, value, 0, 0, 0, 0, 0, 0];
        match call {
            EnclaveCall::Grow { slot, pages } => self.grow(number(slot), pages).map(value),
            EnclaveCall::Alias { slot, from } => {
                let Slot::Held(region) = &self.slots[number(from)] else { panic!("{call:?}") };
                self.put(number(slot), Some(Rc::clone(region)));
                Ok(value(0))
            }
            EnclaveCall::Release { slot } => {
                assert!(!matches!(mem::take(&mut self.slots[number(slot)]), Slot::Open(..)));
                Ok(value(0))
            }
            EnclaveCall::Call { slot, server, first, second, third, fourth } => {
                let mut letter = self.letter(slot, [first, second, third, fourth]);
                let event = if slot & NO_WAIT == 0 { Event::Call } else { Event::Begin }(server);
                let outcome = peer(event, &mut letter);
                if outcome.is_ok() && slot & NO_WAIT != 0 {
                    self.slots[number(slot)] = Slot::Open(server, letter);
                    return Ok(value(0));
                }
                let registers = self.deliver(number(slot), letter);
                outcome.map(|()| registers)
            }
            EnclaveCall::Collect { slot } => self.collect(number(slot), peer),
            EnclaveCall::Receive { slot } => self.receive(number(slot), peer),
            EnclaveCall::Reply { slot, next, first, second, third, fourth } => {
                if !mem::take(&mut self.serving) {
                    return Err(Error::WrongStage);
                }
                let mut letter = self.letter(slot, [first, second, third, fourth]);
                if let Err(error) = peer(Event::Reply, &mut letter) {
                    letter.region.into_iter().for_each(|it| self.put(number(slot), Some(it)));
                    return Err(error);
                }
                drop(letter);
                if slot & NO_WAIT == 0 { self.receive(number(next), peer) } else { Ok(value(0)) }
            }
            _ => panic!("{call:?} is not about slots"),
        }
    }

    fn grow(&mut self, slot: usize, pages: u64) -> Result<u64, Error> {
        assert!(pages <= MAX_BATCH);
        if pages > 0 {
            if matches!(self.slots[slot], Slot::Vacant) {
                self.put(slot, Some(region(0)));
            }
            let Slot::Held(region) = &self.slots[slot] else { panic!("the slot is a call's") };
            let len = region.borrow().len() + ((pages as usize) << 12);
            if len > LIMIT {
                return Err(Error::OverLimit);
            }
            region.borrow_mut().resize(len, 0);
        }
        Ok(self.extent(slot))
    }

    fn collect(&mut self, slot: usize, peer: &mut Peer) -> Result<[u64; 8], Error> {
        let Slot::Open(server, mut letter) = mem::take(&mut self.slots[slot]) else {
            panic!("no call is open");
        };
        let outcome = peer(Event::Call(server), &mut letter);
        if let Err(error @ (Error::NotReady | Error::Cycle | Error::TooDeep)) = outcome {
            self.slots[slot] = Slot::Open(server, letter);
            return Err(error);
        }
        let registers = self.deliver(slot, letter);
        outcome.map(|()| registers)
    }

    fn receive(&mut self, slot: usize, peer: &mut Peer) -> Result<[u64; 8], Error> {
        if self.serving {
            return Err(Error::WrongStage);
        }
        let mut letter = Letter::default();
        peer(Event::Receive, &mut letter)?;
        self.serving = true;
        Ok(self.deliver(slot, letter))
    }

    fn letter(&mut self, slot: u64, words: [u64; 4]) -> Letter {
        let region = (slot & SEND != 0).then(|| match mem::take(&mut self.slots[number(slot)]) {
            Slot::Held(region) => region,
            _ => panic!("the runtime sent a region that it does not hold"),
        });
        Letter { sender: 0, words, region }
    }

    fn deliver(&mut self, slot: usize, letter: Letter) -> [u64; 8] {
        let Letter { sender, words: [first, second, third, fourth], region } = letter;
        self.put(slot, region);
        [0, sender, first, second, third, fourth, self.extent(slot), 0]
    }

    fn put(&mut self, slot: usize, region: Option<Region>) {
        let old = mem::replace(&mut self.slots[slot], region.map_or(Slot::Vacant, Slot::Held));
        assert!(matches!(old, Slot::Vacant), "the runtime chose a slot that is in use");
    }

    fn extent(&self, slot: usize) -> u64 {
        let Slot::Held(region) = &self.slots[slot] else { return 0 };
        let pages = region.borrow().len() as u64 >> 12;
        Extent { pages, shared: Rc::strong_count(region) > 1 }.encode()
    }
}
