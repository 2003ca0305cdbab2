//! A page that the host relays to one enclave, that to another, and back.

use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, Message, SEND, Stop};

use crate::enclave::{self, Entry, PAGES};
use crate::memory::{PAGE, READ_WRITE, SPARE, Tables, WINDOW, address_of, entry};
use crate::sbi::{drive, figure, monitor};
use crate::{LOAD_PAGE_FAULT, costs, harts};

const CALLS: u64 = 1000;

pub const fn call(server: u64, [first, second]: [u64; 2]) -> EnclaveCall {
    EnclaveCall::Call { slot: SEND, server, first, second, third: 0, fourth: 0 }
}

pub fn relay() {
    let Tables { window_leaves, .. } = Tables::guard_all_harts();
    harts::enable_interrupts(0);
    let [outer, inner] = [0, PAGES].map(|at| enclave::create(SPARE + at * PAGE, Entry::Server));
    assert_eq!([outer, inner].map(enclave::run), [Stop::Waiting; 2]);

    let (port, page) = (monitor(HostCall::Open {}).unwrap(), SPARE + 2 * PAGES * PAGE);
    let map = HostCall::SetEntry { slot: window_leaves, value: entry(page, READ_WRITE) };
    let (mut pages, mut words) = ([page], call(outer, [inner, CALLS]).encode());
    let list = address_of(&raw mut pages);
    monitor(HostCall::Give { port, slot: 0, list, count: 1 }).unwrap();
    assert_eq!(monitor(map), Err(Error::NotHosts));

    let act = HostCall::Act { port, call: address_of(&raw mut words) };
    assert_eq!(drive(act), (Stop::Waiting, [0, outer]));
    let run = || assert_eq!(drive(HostCall::Run { enclave: outer }), (Stop::Preempted, [0, port]));
    say!("Call and Reply: {}", costs::instructions(run) / CALLS);
    assert_eq!(drive(act), (Stop::Preempted, [0, 0]));
    let [changes, count, ..] = Message::decode(words).words;
    assert_eq!(changes, 0, "a server must not change its caller's floating-point state");
    assert_eq!(count, CALLS, "the enclave reads the page before it sends it");
    assert_eq!(enclave::run(outer), Stop::Faulted(LOAD_PAGE_FAULT as u32), "and cannot after");

    monitor(HostCall::Take { port, slot: 0, list, count: 1 }).unwrap();
    monitor(map).unwrap();
    assert_eq!(attempt!("sfence.vma; ld {value}, ({address})", WINDOW, 0), Ok(CALLS));
    for enclave in [outer, inner, port] {
        while monitor(HostCall::Destroy { enclave }) == Ok(1) {}
    }
    assert_eq!([Figure::FreePages, Figure::SecurePages].map(figure), [2 * PAGES; 2]);
}
