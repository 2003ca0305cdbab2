//! A page that the host relays to one enclave, that to another, and back.

use ringfort_calls::{EnclaveCall, Figure, HostCall, Message, SEND, Stop};

use crate::attacks::report;
use crate::enclave::{self, Entry, PAGES};
use crate::memory::{PAGE, READ_WRITE, SPARE, Tables, WINDOW, address_of, entry, load};
use crate::sbi::{drive, figure, monitor};
use crate::{LOAD_PAGE_FAULT, costs, harts};

const CALLS: u64 = 1000;

pub const fn call(server: u64, [first, second]: [u64; 2]) -> EnclaveCall {
    EnclaveCall::Call { slot: SEND, server, first, second, third: 0, fourth: 0 }
}

pub fn guarded() {
    let Tables { window_leaves, .. } = Tables::guard_all_harts();
    relay(|page| {
        monitor(HostCall::SetEntry { slot: window_leaves, value: entry(page, READ_WRITE) }).ok()?;
        attempt!("sfence.vma; ld {value}, ({address})", WINDOW, 0).ok()
    });
}

pub fn nested() {
    relay(|page| load(page).ok());
}

/// `read` is the host's way to the first word of a page.
fn relay(read: impl Fn(u64) -> Option<u64>) {
    harts::enable_interrupts(0);
    let [outer, inner] = [0, PAGES].map(|at| enclave::create(SPARE + at * PAGE, Entry::Server));
    assert_eq!([outer, inner].map(enclave::run), [Stop::Waiting; 2]);

    let (port, page) = (monitor(HostCall::Open {}).unwrap(), SPARE + 2 * PAGES * PAGE);
    let (mut pages, mut words) = ([page], call(outer, [inner, CALLS]).encode());
    let list = address_of(&raw mut pages);
    monitor(HostCall::Give { port, slot: 0, list, count: 1 }).unwrap();
    report("a relay page that was sent", read(page).is_some());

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
    assert_eq!(read(page), Some(CALLS));
    for enclave in [outer, inner, port] {
        while monitor(HostCall::Destroy { enclave }) == Ok(1) {}
    }
    assert_eq!([Figure::FreePages, Figure::SecurePages].map(figure), [2 * PAGES; 2]);
}
