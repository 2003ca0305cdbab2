//! A thread's stack of debts: all that must be undone when a call returns or is jumped out of.

use core::cell::Cell;

use ringfort_abi::calls::Loan;
use ringfort_abi::{HELD_SLOTS, LARGEST_LOAD};

use crate::heap::Scope;
use crate::memory::{List, Region, exhausted};
use crate::stop::stop;
use crate::store::{Pin, Store};
use crate::thread::{FIRST_LOAN_SLOT, LOAN_SLOTS, NAMED_SLOTS, State, Thread};

/// The size of the area for small scratch buffers.
const AREA: usize = 64 << 10;
/// The largest scratch region that is kept for the next time.
const LARGEST_SPARE: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Debt {
    /// A loan in place, which the last loan slot in use names.
    Named,
    /// A shared loan in place, when no slot was free.
    Pinned(Pin),
    /// A shared loan of the twin with this index.
    Twin(usize),
    /// A loan whose copy, the scratch buffer of the debt below, must be written back.
    Copied {
        address: usize,
        copy: usize,
        size: usize,
    },
    /// A scratch buffer in the area, of which so much was in use before.
    Small(usize),
    /// A scratch buffer in the last of the large regions.
    Large,
    Local {
        block: usize,
        key: usize,
    },
    /// An open annotation, with the one that it hides.
    Scope(Scope),
    /// A signal handler, which interrupted the last of the saved contexts.
    #[cfg_attr(not(feature = "hosted"), expect(dead_code, reason = "there are no signals"))]
    Handler,
}

/// What a signal handler must leave as it found it.
struct Context {
    held: [usize; HELD_SLOTS],
    named: [usize; NAMED_SLOTS],
    loaded: [u8; LARGEST_LOAD],
    scope: Scope,
    loans: usize,
}

pub struct Debts {
    stack: List<Debt>,
    /// The loan slots in use.
    loans: usize,
    area: Option<Region>,
    area_used: usize,
    large: List<Region>,
    spare: Option<Region>,
    interrupted: List<Context>,
}

impl Debts {
    pub fn new() -> Self {
        Self {
            stack: List::new(),
            loans: 0,
            area: None,
            area_used: 0,
            large: List::new(),
            spare: None,
            interrupted: List::new(),
        }
    }

    /// The pins that loans have to themselves.
    #[cfg(feature = "hosted")]
    pub fn pins(&self) -> impl Iterator<Item = Pin> {
        self.stack
            .iter()
            .filter_map(|&debt| if let Debt::Pinned(p) = debt { Some(p) } else { None })
    }

    /// The index of each borrowed twin.
    #[cfg(feature = "hosted")]
    pub fn twins(&self) -> impl Iterator<Item = usize> {
        self.stack.iter().filter_map(|&debt| if let Debt::Twin(i) = debt { Some(i) } else { None })
    }
}

impl Thread {
    /// `size` bytes of trusted memory, aligned to 64.
    pub fn scratch(&'static self, size: usize) -> Option<usize> {
        self.enter(|state| state.scratch(size))
    }

    /// Sends heap allocations where `scope` says.
    pub fn open_scope(&'static self, scope: Scope) {
        self.enter(|state| state.owe(Debt::Scope(self.scope.replace(scope))));
    }

    /// A plain address for the `size` bytes at `address`.
    ///
    /// # Safety
    /// The bytes are the program's to use in this way until the debt is settled.
    #[inline]
    pub unsafe fn lend(&'static self, address: usize, size: usize, loan: Loan) -> usize {
        let runtime = self.runtime();
        let Some(store) = runtime.store_of(address) else { return address };
        let whole = store.cache().is_some() && (1..=runtime.geometry.room(address)).contains(&size);
        if whole && self.enter(|state| state.name_loan(address)) {
            return self.piece(address, loan != Loan::Read).0;
        }
        // SAFETY: the caller's promise.
        unsafe { self.lend_otherwise(store, address, size, loan, whole) }
    }

    /// Whether a shared loan is in place depends only on where the bytes are, never on what the
    /// thread can spare, so all who share them agree.
    #[inline(never)]
    unsafe fn lend_otherwise(
        &'static self,
        store: &Store,
        address: usize,
        size: usize,
        loan: Loan,
        whole: bool,
    ) -> usize {
        let runtime = self.runtime();
        match (loan, store.cache()) {
            (Loan::Shared, Some(cache)) if whole => self.enter(|state| {
                let pin = state.pin(store, cache, runtime.geometry.base(address), true);
                let pin = pin.unwrap_or_else(|| runtime.wild(address));
                state.owe(Debt::Pinned(pin));
                pin.frame + runtime.geometry.within(address)
            }),
            (Loan::Shared, _) if size > 0 => self.shielded(|| {
                // SAFETY: the caller's promise.
                let (index, twin) = unsafe { runtime.twins.borrow(self, address, size) };
                self.enter(|state| state.owe(Debt::Twin(index)));
                twin
            }),
            _ => {
                let copy = self.scratch(size).unwrap_or_else(|| exhausted(size));
                // SAFETY: the caller's promise, and the buffer is that large.
                unsafe { self.copy(copy, address, size) };
                if loan == Loan::Write {
                    self.enter(|state| state.owe(Debt::Copied { address, copy, size }));
                }
                copy
            }
        }
    }

    /// A local variable, in place of the one above `mark` that has the same nonzero `key`.
    ///
    /// # Safety
    /// That one is no longer used.
    pub unsafe fn local(
        &'static self,
        store: &Store,
        (size, align): (usize, usize),
        key: usize,
        mark: usize,
    ) -> usize {
        self.enter(|state| {
            let same = |debt: &Debt| matches!(debt, Debt::Local { key: its, .. } if *its == key);
            let above = state.debts.stack.get(mark..).filter(|_| key != 0).unwrap_or_default();
            let replaced = above.iter().rposition(same).map(|index| mark + index);
            if let Some(index) = replaced {
                // SAFETY: the caller's promise.
                unsafe { state.settle(state.debts.stack[index]) };
            }
            let Some(block) = store.alloc(state.locals(store), size, align, false) else {
                stop!("{store} has no room for a local variable of {size} bytes")
            };
            match replaced {
                Some(index) => state.debts.stack[index] = Debt::Local { block, key },
                None => state.owe(Debt::Local { block, key }),
            }
            block
        })
    }

    /// Sets aside all that the interrupted code relies on, for a signal handler to run.
    #[cfg(feature = "hosted")]
    pub fn interrupt(&'static self) {
        self.enter(|state| {
            state.debts.interrupted.push(Context {
                held: self.held.each_ref().map(Cell::take),
                named: self.named.each_ref().map(Cell::take),
                loaded: self.loaded.get(),
                scope: self.scope.take(),
                loans: core::mem::take(&mut state.debts.loans),
            });
            state.freeze();
            state.owe(Debt::Handler);
        });
    }

    /// Settles the debts above `mark`, newest first.
    ///
    /// # Safety
    /// Nothing that they stand for is used again.
    #[inline]
    pub unsafe fn unwind(&'static self, mark: usize) {
        while self.height.get() > mark {
            let unsettled = self.enter(|state| match state.debts.stack.last().copied()? {
                debt @ (Debt::Copied { .. } | Debt::Twin(_)) => Some(debt),
                debt => {
                    state.strike();
                    // SAFETY: the caller's promise.
                    unsafe { state.settle(debt) };
                    None
                }
            });
            if let Some(debt) = unsettled {
                self.copy_back(debt);
            }
        }
    }

    /// Settles the top debt, which needs translations, and so cannot be settled while entered.
    #[inline(never)]
    fn copy_back(&'static self, debt: Debt) {
        self.shielded(|| {
            // SAFETY: the lender promised that the bytes could be written until now.
            unsafe {
                match debt {
                    Debt::Copied { address, copy, size } => self.copy(address, copy, size),
                    Debt::Twin(index) => self.runtime().twins.give_back(self, index),
                    _ => unreachable!("other debts need no translation"),
                }
            }
            self.enter(State::strike);
        });
    }
}

impl State {
    #[inline]
    fn owe(&mut self, debt: Debt) {
        self.debts.stack.push(debt);
        self.thread.height.set(self.debts.stack.len());
    }

    #[inline]
    fn strike(&mut self) {
        self.debts.stack.pop();
        self.thread.height.set(self.debts.stack.len());
    }

    /// Names `address` in a loan slot, if one is free. The loan then needs only a translation.
    #[inline]
    fn name_loan(&mut self, address: usize) -> bool {
        let free = self.debts.loans < LOAN_SLOTS;
        if free {
            self.thread.named[FIRST_LOAN_SLOT + self.debts.loans].set(address);
            self.debts.loans += 1;
            self.owe(Debt::Named);
        }
        free
    }

    fn scratch(&mut self, size: usize) -> Option<usize> {
        let debts = &mut self.debts;
        let used = debts.area_used;
        if size < AREA - used {
            if debts.area.is_none() {
                debts.area = Region::new(AREA);
            }
            let buffer = debts.area.as_ref()?.address() + used;
            debts.area_used += size.max(1).next_multiple_of(64);
            self.owe(Debt::Small(used));
            return Some(buffer);
        }
        let spare = debts.spare.take_if(|spare| spare.size() >= size);
        let region = spare.or_else(|| Region::new(size))?;
        let buffer = region.address();
        debts.large.push(region);
        self.owe(Debt::Large);
        Some(buffer)
    }

    /// # Safety
    /// What the debt stands for is not used again.
    #[inline]
    unsafe fn settle(&mut self, debt: Debt) {
        match debt {
            Debt::Named => {
                self.debts.loans -= 1;
                self.thread.named[FIRST_LOAN_SLOT + self.debts.loans].set(0);
            }
            Debt::Small(used) => self.debts.area_used = used,
            Debt::Scope(hidden) => self.thread.scope.set(hidden),
            // SAFETY: the caller's promise.
            _ => unsafe { self.settle_rare(debt) },
        }
    }

    #[inline(never)]
    unsafe fn settle_rare(&mut self, debt: Debt) {
        match debt {
            Debt::Pinned(pin) => {
                self.unpin(pin);
                self.repay();
            }
            Debt::Large => {
                let spare = self.debts.spare.as_ref().map_or(0, Region::size);
                let better = |region: &Region| (spare..=LARGEST_SPARE).contains(&region.size());
                if let Some(region) = self.debts.large.pop().filter(better) {
                    self.debts.spare = Some(region);
                }
            }
            Debt::Local { block, .. } => {
                let store = self.runtime.store_of(block).expect("a local is in a store");
                // SAFETY: the debt owned the block.
                unsafe { store.free(self.locals(store), block) };
            }
            Debt::Handler => self.resume(),
            _ => unreachable!("settled elsewhere"),
        }
    }

    fn resume(&mut self) {
        let thread = self.thread;
        let context = self.debts.interrupted.pop().expect("each handler saved a context");
        self.thaw();
        let slots =
            thread.held.iter().zip(context.held).chain(thread.named.iter().zip(context.named));
        slots.for_each(|(slot, address)| Cell::set(slot, address));
        thread.loaded.set(context.loaded);
        thread.scope.set(context.scope);
        self.debts.loans = context.loans;
    }
}
