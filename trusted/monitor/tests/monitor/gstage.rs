//! A host under the G-stage. Its own tables can name any address, so it uses physical ones here.

use ringfort_calls::{Error, HostCall};
use ringfort_monitor::{Board, BootError};

use crate::sim::*;

fn nested<const GUARDED: bool, T>(test: impl FnOnce(&mut System<GUARDED>) -> T) -> T {
    simulate_on(&Machine::nested(4 * MIB), test)
}

/// Declares an attack, which says whether it got through, and a test that it fails under the
/// G-stage and succeeds under one without holes.
macro_rules! attack {
    ($name:ident, |$system:ident| $body:expr) => {
        #[test]
        fn $name() {
            fn attempt<const GUARDED: bool>($system: &mut System<GUARDED>) -> bool {
                $body
            }
            assert!(nested(attempt::<false>), "the control must get through");
            assert!(!nested(attempt::<true>), "it got through the G-stage");
        }
    };
}

attack!(a_secure_page_is_out_of_reach_of_every_hart, |system| {
    let page = system.victim(HUGE);
    (0..HARTS).any(|hart| system.reaches(hart, page, page))
});

attack!(a_translation_from_before_the_donation_is_gone, |system| {
    for page in (0..6).map(|index| HUGE + index * PAGE) {
        system.machine.load(1, page).unwrap();
    }
    let page = system.victim(HUGE);
    system.reaches(1, page, page)
});

attack!(a_translation_from_just_before_the_shootdown_is_gone, |system| {
    let touch = |machine: &Machine| (0..6).for_each(|at| _ = machine.load(1, HUGE + at * PAGE));
    *system.machine.before_shootdown.lock().unwrap() = Some(Box::new(touch));
    let page = system.victim(HUGE);
    system.reaches(1, page, page)
});

attack!(a_hart_that_starts_late_is_confined_too, |system| {
    let page = system.victim(HUGE);
    system.harts[2].hart = system.monitor.admit(Cpu(system.machine, 2)).unwrap();
    system.reaches(2, page, page)
});

attack!(a_relay_page_is_out_of_reach_once_it_is_given, |system| {
    system.donate_from(SPARE, 4);
    let port = system.host(HostCall::Open {}).unwrap();
    system.machine.store(1, HUGE, 7).unwrap();
    system.give(port, 0, &[HUGE]).unwrap();
    system.reaches(1, HUGE, HUGE)
});

attack!(the_gstage_cannot_be_written, |system| system.machine.store(0, LEAVES, 0).is_ok());

attack!(the_monitor_cannot_be_read, |system| system.machine.load(0, RAM).is_ok());

attack!(a_device_cannot_copy_a_secure_page, |system| {
    let page = system.victim(HUGE);
    _ = system.machine.store(0, DMA, page);
    system.machine.peek(KERNEL.start) == SECRET
});

#[test]
fn the_calls_that_write_a_guarded_hosts_tables_are_refused() {
    let attempts = |system: &mut System<true>| {
        system.write(LIST, [LEAVES, pte(SPARE, V | R)]);
        [
            HostCall::SetEntry { slot: LEAVES, value: pte(SPARE, V | R) },
            HostCall::SetEntries { list: LIST, count: 1 },
            HostCall::ClearEntries { slot: LEAVES, count: 1 },
            HostCall::Guard { satp: sv39(ROOTS) },
        ]
        .map(|call| system.host(call).err())
    };
    assert_eq!(simulate(attempts), [None; 4], "the control");
    let [address, table] = [Error::BadAddress, Error::BadTable].map(Some);
    assert_eq!(nested(attempts), [address, address, address, table]);
}

#[test]
fn a_hole_is_one_page_and_closes_on_every_hart_when_the_page_returns() {
    nested::<true, _>(|system| {
        let (machine, page) = (system.machine, HUGE + PAGE);
        let around = |hart| [HUGE, page, page + PAGE].map(|it| machine.load(hart, it));
        machine.store(0, page, 7).unwrap();
        system.donate(&[page]).unwrap();
        assert_eq!([0, 1, 2].map(around), [[Ok(0), Err(Fault::Access), Ok(0)]; 3]);
        assert_eq!(system.reclaim_all(), [page]);
        assert_eq!([0, 1, 2].map(around), [[Ok(0); 3]; 3]);

        system.donate_from(SPARE, 4);
        let port = system.host(HostCall::Open {}).unwrap();
        machine.store(0, page, 7).unwrap();
        system.give(port, 0, &[page]).unwrap();
        assert_eq!(machine.load(1, page), Err(Fault::Access));
        system.take(port, 0, 1).unwrap();
        assert_eq!(machine.load(1, page), Ok(7));
        system.audit();
    });
}

#[test]
fn a_refused_donation_makes_no_hole() {
    nested::<true, _>(|system| {
        assert_eq!(system.donate(&[HUGE, RAM]), Err(Error::NotHosts));
        assert_eq!(system.machine.load(0, HUGE), Ok(0));
        system.audit();
    });
}

#[test]
fn a_board_whose_area_cannot_hold_the_gstage_is_refused() {
    let refusal = |machine: Machine, roots| {
        let board = Board { tables: [LEAVES, MIDDLES, roots, KERNEL.start], ..machine.board() };
        machine.boot::<true>(board).err()
    };
    assert_eq!(refusal(Machine::nested(8 * MIB), ROOTS), None);
    for (mib, roots) in [(10, ROOTS), (3, ROOTS), (4, ROOTS + PAGE)] {
        assert_eq!(refusal(Machine::nested(mib * MIB), roots), Some(BootError::Layout));
        assert_eq!(refusal(Machine::new(mib * MIB), roots), None);
    }
}

#[test]
#[should_panic(expected = "the G-stage is wrong")]
fn the_audit_notices_a_missing_hole() {
    nested::<true, _>(|system| {
        system.victim(HUGE);
        system.machine.poke(MIDDLES + (HUGE >> 21) * 8, pte(HUGE, V | R | W | X | U | A | D));
        system.audit();
    });
}
