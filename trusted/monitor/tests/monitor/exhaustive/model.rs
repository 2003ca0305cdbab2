//! What calls and regions should do, with plain lists in place of slots, rings and tables.

use ringfort_calls::Error;

/// An index in [`Model::parties`], and the number of one of its slots.
pub type Place = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Call { slot: usize, server: usize, send: bool, wait: bool },
    Collect { slot: usize, wait: bool },
    Receive { slot: usize, wait: bool },
    Reply { slot: usize, send: bool, next: Option<usize> },
    Make { slot: usize },
    Alias { slot: usize, from: usize },
    Release { slot: usize },
    Lock { ways: u64 },
    Unlock,
    Resume,
    Exit,
    Destroy,
}

/// A message that has arrived. `call` is the caller's slot, for a reply too.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub sender: usize,
    pub call: Place,
    pub region: Option<u64>,
}

pub type Answer = Result<Option<Arrival>, Error>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    pub region: Option<u64>,
    /// The server, and whether it has answered.
    pub call: Option<(usize, bool)>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Party {
    pub dead: bool,
    /// Whether it has exited, and keeps its slots until it is destroyed.
    pub lingers: bool,
    pub is_port: bool,
    pub slots: Vec<Slot>,
    pub queue: Vec<Place>,
    pub serving: Option<Place>,
    /// The ways that any hart has while it runs this party.
    pub ways: u64,
    /// The wait that it is stopped in, and whether nothing has woken it yet.
    pub waiting: Option<(Op, bool)>,
}

impl Party {
    pub const fn has_record(&self) -> bool {
        !self.dead || self.lingers
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Model {
    pub parties: Vec<Party>,
}

impl Model {
    pub fn holders(&self, region: u64) -> usize {
        let slots = self.parties.iter().flat_map(|party| &party.slots);
        slots.filter(|slot| slot.region == Some(region)).count()
    }

    pub fn unused_region(&self) -> u64 {
        (1..u64::MAX).find(|&region| self.holders(region) == 0).unwrap()
    }

    /// The region that `who` can touch in a slot.
    pub fn usable(&self, (who, slot): Place) -> Option<u64> {
        let slot = self.parties[who].slots[slot];
        slot.region.filter(|_| slot.call.is_none())
    }

    /// Gives the answer, which means nothing if `who` now waits, and notes whom it wakes.
    pub fn step(&mut self, who: usize, op: Op, woken: &mut Option<usize>) -> Answer {
        match op {
            Op::Call { slot, server, send, wait } => {
                if send { self.held((who, slot)).map(drop) } else { self.vacant((who, slot)) }?;
                refuse(self.parties[server].dead, Error::ServerGone)?;
                refuse(self.serves(who, server) || self.waits_for(server, who), Error::Cycle)?;
                self.slot((who, slot)).call = Some((server, false));
                self.parties[server].queue.push((who, slot));
                *woken = self.wake(server, |op| matches!(op, Op::Receive { .. }));
                if wait { self.step(who, Op::Collect { slot, wait }, woken) } else { Ok(None) }
            }
            Op::Collect { slot, wait } => {
                let Slot { region, call } = *self.slot((who, slot));
                let (server, answered) = call.ok_or(Error::WrongStage)?;
                if !answered && !self.parties[server].dead {
                    refuse(wait && self.waits_for(server, who), Error::Cycle)?;
                    self.parties[who].waiting = wait.then_some((op, true));
                    return Err(Error::NotReady);
                }
                self.slot((who, slot)).call = None;
                refuse(!answered, Error::ServerGone)?;
                Ok(Some(Arrival { sender: server, call: (who, slot), region }))
            }
            Op::Receive { slot, wait } => {
                refuse(self.parties[who].serving.is_some(), Error::WrongStage)?;
                self.vacant((who, slot))?;
                if self.parties[who].queue.is_empty() {
                    self.parties[who].waiting = wait.then_some((op, true));
                    return Err(Error::NotReady);
                }
                let call = self.parties[who].queue.remove(0);
                self.parties[who].serving = Some(call);
                let region = self.slot(call).region.take();
                self.slot((who, slot)).region = region;
                Ok(Some(Arrival { sender: call.0, call, region }))
            }
            Op::Reply { slot, send, next } => {
                let call = self.parties[who].serving.ok_or(Error::WrongStage)?;
                let region = send.then(|| self.held((who, slot))).transpose()?;
                if let Some(next) = next.filter(|&next| !send || next != slot) {
                    self.vacant((who, next))?;
                }
                self.parties[who].serving = None;
                refuse(self.parties[call.0].dead, Error::CallerGone)?;
                self.slot((who, slot)).region.take_if(|_| send);
                *self.slot(call) = Slot { region, call: Some((who, true)) };
                *woken = self.wake(call.0, |op| op == Op::Collect { slot: call.1, wait: true });
                next.map_or(Ok(None), |slot| {
                    self.step(who, Op::Receive { slot, wait: true }, woken)
                })
            }
            Op::Resume => {
                let (op, _) = self.parties[who].waiting.take().unwrap();
                self.step(who, op, woken)
            }
            _ => self.change(who, op).map(|()| None),
        }
    }

    fn change(&mut self, who: usize, op: Op) -> Result<(), Error> {
        match op {
            Op::Make { slot } => {
                self.vacant((who, slot))?;
                self.slot((who, slot)).region = Some(self.unused_region());
            }
            Op::Alias { slot, from } => {
                let region = self.held((who, from))?;
                self.vacant((who, slot))?;
                self.slot((who, slot)).region = Some(region);
            }
            Op::Release { slot } => {
                refuse(self.slot((who, slot)).call.is_some(), Error::Occupied)?;
                if self.parties[who].is_port {
                    refuse(self.holders(self.held((who, slot))?) > 1, Error::Aliased)?;
                }
                self.slot((who, slot)).region = None;
            }
            Op::Lock { ways } => {
                refuse(self.parties[who].ways != 0, Error::WrongStage)?;
                refuse(!(1..4).contains(&ways), Error::NoWays)?;
                self.parties[who].ways = ways;
            }
            Op::Unlock => {
                refuse(self.parties[who].ways == 0, Error::WrongStage)?;
                self.parties[who].ways = 0;
            }
            Op::Exit => {
                let slots = std::mem::take(&mut self.parties[who].slots);
                self.parties[who] = Party { dead: true, lingers: true, slots, ..Party::default() };
            }
            _ => {
                let slots = vec![Slot::default(); self.parties[who].slots.len()];
                self.parties[who] = Party { dead: true, slots, ..Party::default() };
                self.parties.iter_mut().for_each(|it| it.queue.retain(|call| call.0 != who));
            }
        }
        Ok(())
    }

    fn slot(&mut self, (who, slot): Place) -> &mut Slot {
        &mut self.parties[who].slots[slot]
    }

    fn held(&self, place: Place) -> Result<u64, Error> {
        self.usable(place).ok_or(Error::NotHeld)
    }

    fn vacant(&mut self, place: Place) -> Result<(), Error> {
        refuse(*self.slot(place) != Slot::default(), Error::Occupied)
    }

    fn serves(&self, who: usize, other: usize) -> bool {
        let caller = |&who: &usize| self.parties[who].serving.map(|call| call.0);
        std::iter::successors(Some(who), caller).take(self.parties.len()).any(|it| it == other)
    }

    /// A cycle of sleepers would make it loop, but none may arise.
    fn waits_for(&self, who: usize, other: usize) -> bool {
        let server = |&who: &usize| match self.parties[who].waiting {
            Some((Op::Collect { slot, .. }, true)) => Some(self.parties[who].slots[slot].call?.0),
            _ => None,
        };
        std::iter::successors(Some(who), server).any(|it| it == other)
    }

    fn wake(&mut self, who: usize, is_for: impl Fn(Op) -> bool) -> Option<usize> {
        let (op, asleep) = self.parties[who].waiting.as_mut()?;
        (is_for(*op) && std::mem::take(asleep)).then_some(who)
    }
}

fn refuse(condition: bool, error: Error) -> Result<(), Error> {
    if condition { Err(error) } else { Ok(()) }
}
