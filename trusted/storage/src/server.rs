//! The callers and the open stores, and the way from a request to its store.
//!
//! A caller greets the server and gives its keys when it starts. Its store is opened only by its
//! first request, so that a root which it pins is checked before anything is made or changed.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use ringfort_requests::storage::{Order, PROTOCOL, Refusal};
use ringfort_requests::{Errno, Request};
use ringfort_vault::Root;

use crate::assets::Asset;
use crate::keys::{Keys, Sealing, StoreName, Versions};
use crate::session::{Session, Visit};
use crate::store::Store;
use crate::volume::{self, Volume};
use crate::{Caller, Data, Result, World, part, require};

/// The most enclaves that one server knows at once.
pub const MAX_CALLERS: usize = 16_384;
/// The most stores that it has open at once.
pub const MAX_STORES: usize = 256;

struct Client {
    name: StoreName,
    keys: Keys,
    /// Whether its latest pin failed. It then gets nothing until one succeeds.
    is_barred: bool,
    session: Option<Session>,
}

struct Shared<W: World> {
    store: Store<W>,
    sessions: usize,
}

/// The file system server.
pub struct Server<W: World> {
    world: W,
    clients: BTreeMap<Caller, Client>,
    stores: BTreeMap<StoreName, Shared<W>>,
    /// What each store must have when it is next opened.
    roots: BTreeMap<StoreName, Root>,
    /// The number of clients at which the dead ones are next looked for.
    crowd: usize,
}

impl<W: World> Server<W> {
    /// A server that opens these stores only at these roots.
    pub const fn new(world: W, roots: BTreeMap<StoreName, Root>) -> Self {
        Self { world, clients: BTreeMap::new(), stores: BTreeMap::new(), roots, crowd: 1 }
    }

    /// Serves a [`Request`] or an [`Order`].
    ///
    /// # Errors
    /// What the caller is to be told.
    pub fn serve(
        &mut self,
        caller: Caller,
        number: u32,
        arguments: [u64; 7],
        data: &mut Data,
    ) -> Result {
        if let Some(order) = Order::decode(number, arguments) {
            return self.obey(caller, order, data);
        }
        let request = Request::decode(number, arguments).ok_or(Errno::OPNOTSUPP)?;
        if matches!(request, Request::LockFile { .. } | Request::LockRange { .. }) {
            let holders = self.visit(caller, None)?.store.locks.callers();
            let others = holders.filter(|&holder| holder != caller).collect();
            self.bury(others);
        }
        self.visit(caller, None)?.serve(request, data)
    }

    fn obey(&mut self, caller: Caller, order: Order, data: &mut Data) -> Result {
        match order {
            Order::Hello { protocol, versions } => {
                require(protocol == PROTOCOL, Refusal::Newer)?;
                self.greet(
                    caller,
                    StoreName::of(&data.as_chunks().0[0]),
                    Versions::from_word(versions),
                )
            }
            Order::Keys {} => {
                let Keys { stored, current } = &mut self.client(caller)?.keys;
                [stored.secret, current.secret] = [0, 1].map(|index| data.as_chunks().0[index]);
                Ok(0)
            }
            Order::Goodbye {} => self.dismiss(caller).map(|()| 0),
            Order::Pin {} => {
                self.client(caller)?.is_barred = true;
                self.visit(caller, Some(Root(data.as_chunks().0[0])))?;
                self.client(caller)?.is_barred = false;
                Ok(0)
            }
            Order::Root {} => {
                let store = self.store(caller)?;
                store.commit()?;
                data.as_chunks_mut().0[0] = store.volume.root().0;
                Ok(size_of::<Root>() as u64)
            }
            Order::Set { len, space, uid, flags, .. } => {
                self.store(caller)?.set_asset(Asset::new(space, uid)?, flags, part(data, len)?)
            }
            Order::Get { room, space, uid, offset, .. } => {
                self.store(caller)?.get_asset(Asset::new(space, uid)?, offset, part(data, room)?)
            }
            Order::Describe { space, uid, .. } => {
                self.store(caller)?.describe_asset(Asset::new(space, uid)?, data)
            }
            Order::Remove { space, uid, .. } => {
                self.store(caller)?.remove_asset(Asset::new(space, uid)?)
            }
            Order::Create { space, uid, flags, capacity, .. } => {
                self.store(caller)?.create_asset(Asset::new(space, uid)?, flags, capacity)
            }
            Order::Patch { len, space, uid, offset, .. } => {
                self.store(caller)?.patch_asset(Asset::new(space, uid)?, offset, part(data, len)?)
            }
        }
    }

    /// Gives the versions whose key the caller is to send, beside the current one.
    fn greet(&mut self, caller: Caller, name: StoreName, current: Versions) -> Result {
        require(!self.clients.contains_key(&caller), Errno::EXIST)?;
        if self.clients.len() >= self.crowd {
            self.bury_all();
        }
        require(self.clients.len() < MAX_CALLERS, Errno::NFILE)?;
        let stored = volume::versions(&self.world, name).filter(|&stored| current.reach(stored));
        let [stored, current] = [stored.unwrap_or(current), current]
            .map(|versions| Sealing { versions, secret: [0; _] });
        let keys = Keys { stored, current };
        self.clients.insert(caller, Client { name, keys, is_barred: false, session: None });
        Ok(stored.versions.to_word())
    }

    fn client(&mut self, caller: Caller) -> Result<&mut Client> {
        self.clients.get_mut(&caller).ok_or(Errno::PERM.into())
    }

    fn store(&mut self, caller: Caller) -> Result<&mut Store<W>> {
        self.visit(caller, None).map(|visit| visit.store)
    }

    /// Opens the caller's store if need be, and checks it against `pin`.
    fn visit(&mut self, caller: Caller, pin: Option<Root>) -> Result<Visit<'_, W>> {
        let &mut Client { name, keys, is_barred, ref session } = self.client(caller)?;
        require(pin.is_some() || !is_barred, Refusal::RolledBack)?;
        if session.is_none() {
            self.open(name, &keys, pin)?;
        }
        let client = self.clients.get_mut(&caller).ok_or(Errno::PERM)?;
        let Shared { store, sessions } = self.stores.get_mut(&name).expect("it is open");
        let session = client.session.get_or_insert_with(|| {
            *sessions += 1;
            Session::new(caller, store)
        });
        store.volume.check()?;
        let is_at = |root| root == store.volume.root() && !store.has_changes();
        require(pin.is_none_or(is_at), Refusal::RolledBack)?;
        Ok(Visit { session, store })
    }

    fn open(&mut self, name: StoreName, keys: &Keys, pin: Option<Root>) -> Result<()> {
        let is_in_the_way = match self.stores.get(&name) {
            Some(shared) => !shared.store.volume.admits(keys),
            None => self.stores.len() == MAX_STORES,
        };
        if is_in_the_way {
            self.bury_all();
        }
        let has_room = self.stores.len() < MAX_STORES;
        match self.stores.entry(name) {
            // Older software knows a store's name, but must not join a newer caller.
            Entry::Occupied(open) => require(open.get().store.volume.admits(keys), Errno::BUSY),
            Entry::Vacant(place) => {
                require(has_room, Errno::NFILE)?;
                let root = self.roots.get(&name).copied().or(pin);
                let store = Store::open(Volume::open(self.world.clone(), name, keys, root)?)?;
                self.roots.insert(name, store.volume.root());
                place.insert(Shared { store, sessions: 0 });
                Ok(())
            }
        }
    }

    /// Commits, and forgets the caller whether or not that succeeds.
    fn dismiss(&mut self, caller: Caller) -> Result<()> {
        let Some(Client { name, session: Some(session), .. }) = self.clients.remove(&caller) else {
            return Ok(());
        };
        let Shared { store, sessions } = self.stores.get_mut(&name).expect("it is open");
        session.end(store);
        *sessions -= 1;
        let committed = store.commit();
        if *sessions == 0 {
            if committed.is_ok() {
                // The commit stands without this.
                let _ = store.volume.close();
            }
            if store.volume.is_published() {
                self.roots.insert(name, store.volume.root());
                self.world.closed(name, store.volume.root());
            }
            self.stores.remove(&name);
        }
        committed
    }

    /// Dismisses those of these callers that have ended without a word.
    fn bury(&mut self, callers: BTreeSet<Caller>) {
        for caller in callers {
            if !self.world.is_alive(caller) {
                // Nobody is left to hear of a failure.
                let _ = self.dismiss(caller);
            }
        }
    }

    fn bury_all(&mut self) {
        self.bury(self.clients.keys().copied().collect());
        self.crowd = (2 * self.clients.len()).clamp(1, MAX_CALLERS);
    }
}
