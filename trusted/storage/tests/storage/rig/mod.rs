//! A server, and callers that speak to it as a runtime does.

pub mod forge;
pub mod memory;
pub mod script;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use ringfort_requests::storage::{Failure, Order, PROTOCOL};
use ringfort_requests::{CURRENT_FOLDER, CURRENT_OFFSET, Request};
use ringfort_storage::{Caller, Data, Server, StoreName};
use ringfort_vault::Root;

pub use self::memory::{Files, Memory};

pub const O_RDWR: u64 = 2;
pub const O_CREAT: u64 = 0o100;
pub const O_TRUNC: u64 = 0o1000;

/// Version 1 of both the monitor and the runtime.
pub const FIRST: u64 = 0x101;

pub type Answer<T = u64> = Result<T, Failure>;

/// Stands for the monitor's derivation.
pub fn secret(program: u8, versions: u64) -> [u8; 32] {
    let mut secret = [program; _];
    secret[..8].copy_from_slice(&versions.to_le_bytes());
    secret
}

pub fn store_name(program: u8) -> StoreName {
    StoreName::of(&secret(program, 0))
}

pub fn file_name(program: u8) -> String {
    format!("{}.store", store_name(program))
}

pub struct Rig {
    pub host: Memory,
    server: RefCell<Server<Memory>>,
    callers: Cell<Caller>,
}

#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub rig: &'a Rig,
    pub id: Caller,
}

impl Rig {
    pub fn over(files: Files) -> Self {
        Self::pinned(files, BTreeMap::new())
    }

    pub fn pinned(files: Files, roots: BTreeMap<StoreName, Root>) -> Self {
        let host = Memory::holding(files);
        Self { server: Server::new(host.clone(), roots).into(), host, callers: Cell::new(0) }
    }

    pub fn start(&self, program: u8) -> Client<'_> {
        self.start_with(FIRST, |versions| secret(program, versions))
    }

    /// A caller that says it runs on `versions`, and has these keys.
    pub fn start_with(&self, versions: u64, key: impl Fn(u64) -> [u8; 32]) -> Client<'_> {
        self.callers.update(|count| count + 1);
        let client = Client { rig: self, id: self.callers.get() };
        let (stored, _) =
            client.order(Order::Hello { protocol: PROTOCOL, versions }, &key(0)).unwrap();
        client.order(Order::Keys {}, &[key(stored), key(versions)].concat()).unwrap();
        client
    }
}

impl Client<'_> {
    pub fn call(
        self,
        (number, arguments): (u32, [u64; 7]),
        given: &[u8],
    ) -> Answer<(u64, Vec<u8>)> {
        let mut data: Data = [0; _];
        data[..given.len()].copy_from_slice(given);
        let answer = self.rig.server.borrow_mut().serve(self.id, number, arguments, &mut data)?;
        Ok((answer, data.into()))
    }

    pub fn order(self, order: Order, given: &[u8]) -> Answer<(u64, Vec<u8>)> {
        self.call(order.encode(), given)
    }

    pub fn ask(self, request: Request, given: &[u8]) -> Answer {
        self.call(request.encode(), given).map(|(answer, _)| answer)
    }

    /// The bytes of an answer that counts them.
    pub fn fetch(self, call: (u32, [u64; 7])) -> Answer<Vec<u8>> {
        self.call(call, &[]).map(|(count, data)| data[..count as usize].into())
    }

    pub fn open(self, name: &str, flags: u64, file: u64) -> Answer {
        let (folder, path) = (CURRENT_FOLDER, name.len() as u64);
        self.ask(Request::Open { folder, path, flags, mode: 0o644, file }, name.as_bytes())
    }

    pub fn close(self, file: u64) -> Answer {
        self.ask(Request::Close { file }, &[])
    }

    pub fn write(self, file: u64, offset: u64, bytes: &[u8]) -> Answer {
        self.ask(Request::Write { file, len: bytes.len() as u64, offset }, bytes)
    }

    pub fn read(self, file: u64, offset: u64, len: u64) -> Answer<Vec<u8>> {
        self.fetch(Request::Read { file, len, offset, wait: 1 }.encode())
    }

    /// Makes or replaces a file, through descriptor 99, and so commits.
    pub fn save(self, name: &str, mut contents: &[u8]) -> Answer {
        self.open(name, O_RDWR | O_CREAT | O_TRUNC, 99)?;
        while !contents.is_empty() {
            let part = &contents[..contents.len().min(size_of::<Data>())];
            contents = &contents[self.write(99, CURRENT_OFFSET, part)? as usize..];
        }
        self.close(99)
    }

    pub fn load(self, name: &str) -> Answer<Vec<u8>> {
        self.open(name, 0, 98)?;
        let mut contents = Vec::new();
        loop {
            match self.read(98, CURRENT_OFFSET, size_of::<Data>() as u64)? {
                part if part.is_empty() => return self.close(98).map(|_| contents),
                part => contents.extend(part),
            }
        }
    }

    pub fn remove(self, name: &str, flags: u64) -> Answer {
        let (folder, path) = (CURRENT_FOLDER, name.len() as u64);
        self.ask(Request::Remove { folder, path, flags }, name.as_bytes())
    }

    pub fn make_folder(self, name: &str) -> Answer {
        let (folder, path) = (CURRENT_FOLDER, name.len() as u64);
        self.ask(Request::MakeFolder { folder, path, mode: 0o755 }, name.as_bytes())
    }

    pub fn rename(self, from: &str, to: &str) -> Answer {
        let (folder, path, to_path) = (CURRENT_FOLDER, from.len() as u64, to.len() as u64);
        let rename = Request::Rename { folder, path, to_folder: folder, to_path, flags: 0 };
        self.ask(rename, [from, to].concat().as_bytes())
    }

    pub fn set(self, space: u64, uid: u64, flags: u64, value: &[u8]) -> Answer {
        let set = Order::Set { len: value.len() as u64, room: 0, space, uid, flags };
        self.order(set, value).map(|(answer, _)| answer)
    }

    pub fn get(self, space: u64, uid: u64) -> Answer<Vec<u8>> {
        let room = size_of::<Data>() as u64;
        self.fetch(Order::Get { len: 0, room, space, uid, offset: 0 }.encode())
    }

    pub fn root(self) -> Answer<Root> {
        self.fetch(Order::Root {}.encode()).map(|root| Root(root.try_into().unwrap()))
    }

    pub fn pin(self, root: Root) -> Answer<()> {
        self.order(Order::Pin {}, &root.0).map(drop)
    }

    pub fn exit(self) -> Answer<()> {
        self.order(Order::Goodbye {}, &[]).map(drop)
    }

    /// Ends it without a word to the server.
    pub fn kill(self) {
        self.rig.host.state().dead.insert(self.id);
    }
}

/// Bytes that differ from block to block, and are never zero.
pub fn pattern(seed: u8, size: usize) -> Vec<u8> {
    (0..size).map(|index| ((index + usize::from(seed)) % 251) as u8 + 1).collect()
}
