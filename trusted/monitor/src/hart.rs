//! One hart's state, and the router of its traps.

use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, Registers, Stop};

use crate::enclave::{Enclave, Lease, Next, Step};
use crate::{Float, Monitor, Platform, World};

/// Values of `mcause`.
const INTERRUPT: u64 = 1 << 63;
const USER_ECALL: u64 = 8;
const SUPERVISOR_ECALL: u64 = 9;

/// What is left for the firmware to do about a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Trap {
    /// Only to return, with the registers as they now are.
    Handled,
    /// Everything: it is the host's, and not a call of the monitor. No enclave's trap is.
    Foreign,
}

/// The monitor on one hart. [`Monitor::admit`] makes it.
pub struct Hart<'a, P> {
    pub(crate) monitor: &'a Monitor<'a>,
    pub(crate) platform: P,
    /// The host's `satp`, once the hart is guarded.
    pub(crate) satp: Option<u64>,
    /// The virtual address at which the host reads the table area, if it has said.
    pub(crate) view: Option<u64>,
    running: Option<Lease<'a>>,
    /// The id that the host gave to `Run`. The hart may have passed to another enclave since.
    entered: u64,
    /// The host's registers, while an enclave runs.
    host: Registers,
    /// The floating-point state of the side that is not running.
    float: Float,
}

impl<'a, P: Platform> Hart<'a, P> {
    pub(crate) fn new(monitor: &'a Monitor<'a>, platform: P) -> Self {
        let (host, float) = (Registers::default(), [0; _]);
        Self { monitor, platform, satp: None, view: None, running: None, entered: 0, host, float }
    }

    /// Takes a trap from a lower mode, given its `mcause` and `mtval`. `registers` are those of
    /// whoever trapped, and become those of whoever runs next. Any interrupt preempts an enclave.
    #[inline]
    pub fn trap(&mut self, registers: &mut Registers, cause: u64, value: u64) -> Trap {
        if let Some(lease) = &self.running {
            let enclave = Enclave::new(lease, &self.platform);
            let next = match cause {
                INTERRUPT.. => Next::Stop(Stop::Preempted),
                USER_ECALL if sends(registers) => Next::Exchange,
                USER_ECALL if registers.arguments()[7] == EnclaveCall::EXTENSION => {
                    enclave.call(registers)
                }
                _ => enclave.upcall(registers, cause, value),
            };
            match next {
                Next::Continue => {}
                Next::Stop(stop) => self.leave(registers, stop, 0),
                Next::Exchange => self.exchange(registers),
            }
        } else if cause == SUPERVISOR_ECALL && registers.arguments()[7] == HostCall::EXTENSION {
            self.call(registers);
        } else {
            return Trap::Foreign;
        }
        Trap::Handled
    }

    /// The large calls stay out of line, so that an entry write does not pay for their stack.
    #[inline]
    fn call(&mut self, registers: &mut Registers) {
        let Some(call) = HostCall::decode(registers.arguments()) else {
            return answer(registers, Err(Error::UnknownCall));
        };
        let result = match call {
            HostCall::Query { figure } => {
                Figure::decode(figure).map(|it| self.monitor.figure(it)).ok_or(Error::UnknownCall)
            }
            HostCall::SetEntry { slot, value } => self.set_entry(slot, value),
            HostCall::SetEntries { list, count } => {
                let (done, refusal) = self.set_entries(list, count);
                answer(registers, refusal.map_or(Ok(0), Err));
                registers.0[Registers::A0 + 1] = done;
                return;
            }
            HostCall::ClearEntries { slot, count } => self.clear_entries(slot, count).map(|()| 0),
            HostCall::Guard { satp } => self.guard(satp).map(|()| 0),
            HostCall::Donate { list, count } => self.donate(list, count).map(|()| 0),
            HostCall::Reclaim { list, count } => self.reclaim(list, count),
            HostCall::Create { limit } => self.create(limit),
            HostCall::AddPage { enclave, address, source, perm, program } => {
                self.with(enclave, |it| it.add(address, source, perm, program != 0)).map(|()| 0)
            }
            HostCall::Finish { enclave, runtime_entry, program_entry, header } => self
                .with(enclave, |it| it.finish([runtime_entry, program_entry], header))
                .map(|()| 0),
            HostCall::Share { enclave, address, page } => {
                self.with(enclave, |it| it.share(address, page)).map(|()| 0)
            }
            HostCall::Run { enclave } => match self.enter(registers, enclave) {
                Ok(()) => return,
                Err(Error::NoWays) => return stopped(registers, Stop::Preempted, [0; 2]),
                Err(error) => Err(error),
            },
            HostCall::Destroy { enclave } => self.with(enclave, |it| it.destroy()),
            HostCall::Report { enclave, nonce, out } => {
                self.with(enclave, |it| it.report_to_host(nonce, out)).map(|()| 0)
            }
            HostCall::Freeze { enclave, runtime_entry, program_entry, header, manifest } => self
                .with(enclave, |it| it.freeze([runtime_entry, program_entry], header, manifest))
                .map(|()| 0),
            HostCall::Fork { template } => self.with(template, |it| it.fork()),
            HostCall::Fill { enclave } => self.with(enclave, |it| it.fill()),
            HostCall::Open {} => self.open(),
            HostCall::Act { port, call } => match self.with(port, |it| it.act(call)) {
                Ok(step) => return stopped(registers, step.stop(), [0, step.woken]),
                Err(error) => Err(error),
            },
            HostCall::Give { port, slot, list, count } => {
                self.with(port, |it| it.give(slot, list, count)).map(|()| 0)
            }
            HostCall::Take { port, slot, list, count } => {
                self.with(port, |it| it.take(slot, list, count)).map(|()| 0)
            }
            HostCall::Lend { room } => self.lend(room).map(|()| 0),
            HostCall::Recall {} => self.recall(),
            HostCall::View { address } => self.view(address).map(|()| 0),
        };
        answer(registers, result);
    }

    #[inline(never)]
    fn with<T>(
        &self,
        id: u64,
        act: impl FnOnce(Enclave<P>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        act(Enclave::new(&Lease::take(self.monitor, id)?, &self.platform))
    }

    #[inline(never)]
    fn enter(&mut self, registers: &mut Registers, id: u64) -> Result<(), Error> {
        let lease = Lease::take(self.monitor, id)?;
        let enclave = Enclave::new(&lease, &self.platform);
        if let Some(stop) = enclave.keep(None) {
            stopped(registers, stop, [0; 2]);
            return Ok(());
        }
        enclave.resume(registers, &mut self.host, &mut self.float)?;
        self.cross(World::Enclave, enclave.satp());
        (self.running, self.entered) = (Some(lease), id);
        Ok(())
    }

    /// An enclave that wakes another and then waits gives it the hart. The switchboard outlives the
    /// old lease, so whoever wakes a sleeper finds it stopped.
    #[inline(never)]
    fn exchange(&mut self, registers: &mut Registers) {
        let Some(lease) = &self.running else { return };
        let enclave = Enclave::new(lease, &self.platform);
        let switchboard = self.monitor.switchboard.lock();
        let step @ Step { waits, woken } = enclave.exchange(registers, &switchboard);
        let next = enclave.runnable(woken).filter(|_| waits);
        if let Some(next) = next
            && let Ok(lease) = Lease::take(self.monitor, woken)
            && next.relock().is_ok()
        {
            enclave.hand_over(&next, registers, &switchboard);
            self.running = Some(lease);
        } else if waits || woken != 0 {
            self.leave(registers, step.stop(), woken);
        }
    }

    /// A run gives only the stops of the enclave that it named. Another's is kept for its own run.
    #[inline(never)]
    fn leave(&mut self, registers: &mut Registers, stop: Stop, woken: u64) {
        // The lease outlives the flush, so no TLB knows an enclave that another hart can change.
        let Some(lease) = self.running.take() else { return };
        self.cross(World::Host, self.satp.unwrap_or(0));
        let enclave = Enclave::new(&lease, &self.platform);
        enclave.suspend(registers, &self.float, stop);
        *registers = self.host;
        if lease.id() == self.entered || stop == Stop::Waiting {
            return stopped(registers, stop, [0, woken]);
        }
        enclave.keep(Some(stop).filter(|&stop| stop != Stop::Preempted));
        stopped(registers, Stop::Waiting, [lease.id(), woken]);
    }

    /// The host chooses its ASIDs and may mark any entry global, so only a whole flush keeps one
    /// side's translations from the other.
    fn cross(&mut self, world: World, satp: u64) {
        self.platform.swap_float(&mut self.float);
        self.platform.set_satp(satp);
        self.configure(world);
        self.platform.flush();
        self.platform.switch(world);
    }
}

/// Whether an enclave sends a message. That is the frequent call, so it skips the others' router.
#[inline]
fn sends(registers: &Registers) -> bool {
    let call = EnclaveCall::decode(registers.arguments());
    matches!(call, Some(EnclaveCall::Call { .. } | EnclaveCall::Reply { .. }))
}

/// Completes the host's `Run` or `Act`.
fn stopped(registers: &mut Registers, stop: Stop, woken: [u64; 2]) {
    answer(registers, Ok(stop.encode()));
    registers.0[Registers::A0 + 2..][..2].copy_from_slice(&woken);
}

/// Completes an `ecall`.
#[inline]
pub fn answer(registers: &mut Registers, result: Result<u64, Error>) {
    registers.0[Registers::A0] = result.map_or_else(Error::code, |_| 0);
    registers.0[Registers::A0 + 1] = result.unwrap_or(0);
    registers.0[Registers::PC] = registers.0[Registers::PC].wrapping_add(4);
}
