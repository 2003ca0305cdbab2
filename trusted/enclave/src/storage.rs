//! The files of a program that is bound to the file system server.
//!
//! Every path of such a program goes to the server, so no argument can send a file to the host.
//! Requests are the host's, but pass in a region that only the two enclaves ever hold.

use ringfort_base::{PAGE_SIZE, Perm};
use ringfort_calls::{EnclaveCall, Error, Extent, Message, SEND, STORAGE_KEY};
use ringfort_requests::layout::{self, CHANNEL};
use ringfort_requests::storage::{Binding, Failure, Order, PROGRAM_ORDERS, PROTOCOL, Refusal};
use ringfort_requests::{Clock, Ending, Errno, Request};

use crate::descriptors::Source;
use crate::host::{DATA, DATA_LEN, Host, LARGEST};
use crate::machine::{read_words, write_words};
use crate::services::{self, OWN_REGION, OWN_SLOT};
use crate::{Machine, Result, Runtime, int, require};

const PAGES: u64 = (CHANNEL.end - CHANNEL.start) / PAGE_SIZE;
const SERVER_DATA: u64 = OWN_REGION + layout::DATA as u64;
/// The nanoseconds between two tries for a lock.
const PAUSE: u64 = 1_000_000;

/// Who answers the requests about a file: the server, or else the host.
#[derive(Clone, Copy)]
pub struct Peer<M> {
    host: Host<M>,
    server: Option<u64>,
}

impl<M: Machine> Peer<M> {
    /// Where the data of a request and of its answer lie.
    pub const fn data(self) -> u64 {
        if self.server.is_some() { SERVER_DATA } else { DATA }
    }

    /// As [`Host::ask`]. A store that cannot be used stops the program, which might take any error
    /// for a missing file and start afresh.
    #[inline]
    pub fn ask(self, request: Request, most: u64) -> Result {
        let (number, arguments) = request.encode();
        self.exchange(number, &arguments, most)
    }

    /// As [`Host::tell`].
    #[inline]
    pub fn tell(self, request: Request) -> Result {
        self.ask(request, 0)
    }

    /// As [`Host::words`].
    pub fn words<const N: usize>(self) -> [u64; N] {
        read_words(self.host.0, self.data())
    }

    #[inline(never)]
    fn exchange(self, number: u32, arguments: &[u64; 7], most: u64) -> Result {
        let Some(server) = self.server else { return self.host.exchange(number, arguments, most) };
        loop {
            match call(self.host.0, server, (number, *arguments), most) {
                Ok(count) => return Ok(count),
                Err(Failure::Errno(errno)) => return Err(errno),
                Err(Failure::Refused(refusal)) => self.host.0.end(Ending::NoStorage(refusal)),
                Err(Failure::Wait) => {
                    let now = Request::Time { clock: Clock::Monotonic as u64 };
                    let deadline = self.host.insist(now, LARGEST) + PAUSE;
                    self.host.insist(Request::Sleep { deadline }, 0);
                }
            }
        }
    }
}

/// Gives `ECONNRESET` if the server has ended.
#[inline(never)]
fn call(
    machine: impl Machine,
    server: u64,
    (number, arguments): (u32, [u64; 7]),
    most: u64,
) -> core::result::Result<u64, Failure> {
    write_words(machine, OWN_REGION, arguments);
    let (slot, first) = (OWN_SLOT | SEND, number.into());
    let reply =
        machine.post(EnclaveCall::Call { slot, server, first, second: 0, third: 0, fourth: 0 });
    match reply.map(Message::decode) {
        Ok(Message {
            words: [answer, ..], region: Extent { pages: PAGES, shared: false }, ..
        }) => {
            if answer <= most {
                Ok(answer)
            } else {
                Err(Failure::decode(answer))
            }
        }
        Err(Error::TooDeep) => Err(Errno::LOOP.into()),
        _ => {
            renew_region(machine);
            Err(Errno::CONNRESET.into())
        }
    }
}

/// A server that ends may take the region with it.
fn renew_region(machine: impl Machine) {
    while let Ok([_, 1, ..]) = machine.post(EnclaveCall::Release { slot: OWN_SLOT }) {}
    if machine.post(EnclaveCall::Grow { slot: OWN_SLOT, pages: PAGES }).is_err() {
        machine.end(Ending::OutOfMemory);
    }
}

/// Finds and checks the server, and only then gives it the keys. The program does not start without.
#[inline(never)]
pub fn connect(host: Host<impl Machine>, binding: &Binding) -> u64 {
    let machine = host.0;
    let greet = || {
        let server = services::lookup(host, &binding.name())?;
        let (measurement, owner) = match binding {
            Binding::Measurement(measurement) => (Some(measurement), None),
            Binding::Owner(owner) => (None, Some(owner)),
        };
        services::check(machine, server, measurement, owner)?;
        renew_region(machine);
        let put_key = |offset: u64, versions: u64| {
            let key = machine.sealing_key(versions | STORAGE_KEY).map_err(|_| Refusal::Newer)?;
            machine.write(SERVER_DATA + offset, &key);
            Ok::<_, Failure>(())
        };
        let versions = machine.versions();
        put_key(0, 0)?;
        let hello = Order::Hello { protocol: PROTOCOL, versions };
        put_key(0, call(machine, server, hello.encode(), u16::MAX.into())?)?;
        put_key(32, versions)?;
        call(machine, server, Order::Keys {}.encode(), 0).map(|_| server)
    };
    greet().unwrap_or_else(|failure| {
        machine.end(Ending::NoStorage(match failure {
            Failure::Refused(refusal) => refusal,
            Failure::Errno(Errno::ACCES) => Refusal::Impostor,
            _ => Refusal::Absent,
        }))
    })
}

impl<M: Machine> Runtime<M> {
    /// Who serves this program's paths.
    pub(crate) const fn path_source(&self) -> Source {
        if self.server.is_some() { Source::Server } else { Source::Host }
    }

    pub(crate) fn peer(&self, source: Source) -> Peer<M> {
        Peer { host: self.host, server: self.server.filter(|_| source == Source::Server) }
    }

    /// The descriptor in a register, and who serves it. Randomness gets `otherwise`.
    pub(crate) fn served(&self, register: u64, otherwise: Errno) -> Result<(Peer<M>, u64)> {
        let file = int(register).into();
        let source = self.descriptors.source(file)?;
        require(source != Source::Random, otherwise).map(|()| (self.peer(source), file))
    }

    /// Ends the program once its changes are committed. A dead server may have lost some, so a
    /// program that outlives it can fail, but not succeed.
    pub(crate) fn exit(&self, status: u8) -> ! {
        let goodbye = |server| call(self.machine, server, Order::Goodbye {}.encode(), 0);
        self.machine.end(match self.server.map(goodbye) {
            None | Some(Ok(_)) => Ending::Exited(status),
            Some(Err(Failure::Errno(Errno::CONNRESET))) if status != 0 => Ending::Exited(status),
            Some(Err(_)) => Ending::NoStorage(Refusal::Unsaved),
        })
    }

    /// The call of `ringfort_storage.h`, which passes one of the program's own orders on.
    #[inline(never)]
    pub(crate) fn storage_call(&self, record: u64) -> Result {
        let [order, space, uid, first, second, from, len, to, room] = self.memory.load(record)?;
        let (server, room) = (self.server.ok_or(Errno::OPNOTSUPP)?, room.min(DATA_LEN));
        let number = PROGRAM_ORDERS + u32::from(u8::try_from(order).map_err(|_| Errno::INVAL)?);
        require(len <= DATA_LEN, Errno::NOSPC)?;
        self.memory.open(from, len, Perm::READ)?;
        self.memory.open(to, room, Perm::WRITE)?;
        self.machine.copy(from, SERVER_DATA, len);
        let arguments = [len, room, space, uid, first, second, 0];
        let count = call(self.machine, server, (number, arguments), room);
        let count = count.map_err(|failure| match failure {
            Failure::Errno(errno) => errno,
            Failure::Refused(Refusal::RolledBack) => Errno::STALE,
            Failure::Refused(Refusal::Altered) => Errno::BADMSG,
            _ => Errno::IO,
        })?;
        self.machine.copy(SERVER_DATA, to, count);
        Ok(count)
    }
}
