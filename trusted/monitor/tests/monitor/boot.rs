//! Boards, and the time before the guard.

use ringfort_calls::{Error, Figure, HostCall, Registers};
use ringfort_monitor::{Board, BootError, Device, Power, Trap};

use crate::sim::*;

#[test]
fn a_board_that_cannot_be_guarded_is_refused_by_name() {
    let machine = Machine::new(4 * MIB);
    let refusal = |board| machine.boot::<true>(board).err();
    let uart = |page: u64| Device { range: page * PAGE..(page + 1) * PAGE, power: Power::Harmless };
    let devices: Vec<_> = (0..5).map(uart).collect();
    let (in_ram, twice) = ([uart(HUGE / PAGE)], [uart(1), Device { power: Power::Dma, ..uart(1) }]);
    let good = || machine.board();
    assert_eq!(refusal(Board { devices: &devices[..4], ..good() }), None);
    assert_eq!(refusal(Board { devices: &devices, ..good() }), Some(BootError::TooManyDevices));
    assert_eq!(refusal(Board { hypervisor: true, ..good() }), Some(BootError::Hypervisor));
    assert_eq!(refusal(Board { ram: RAM..HUGE, ..good() }), Some(BootError::Metadata));
    for board in [
        Board { devices: &in_ram, ..good() },
        Board { devices: &twice, ..good() },
        Board { monitor: [RAM..LEAVES, LEAVES..MIDDLES], ..good() },
        Board { monitor: [RAM..LEAVES - 8, SPARE..HUGE], ..good() },
        Board { monitor: [RAM..LEAVES, 0..PAGE], ..good() },
        Board { tables: [LEAVES, ROOTS, MIDDLES, KERNEL.start], ..good() },
    ] {
        assert_eq!(refusal(board), Some(BootError::Layout));
    }
}

#[test]
fn pmp_holds_before_the_guard_and_the_table_area_starts_empty() {
    let machine = Machine::new(4 * MIB);
    let words = [LEAVES, KERNEL.start - 8, KERNEL.start];
    for word in words {
        machine.poke(word, 5);
    }
    let monitor = machine.boot::<true>(machine.board()).unwrap();
    let mut system = System::<true>::admit(&machine, &monitor);
    assert_eq!(words.map(|word| machine.load(1, word)), [Ok(0), Ok(0), Ok(5)]);
    assert_eq!(machine.store(1, UART, 1), Ok(()));
    assert_eq!(machine.load(1, LEAVES - 8), Err(Fault::Access));
    for address in [RAM, LEAVES, KERNEL.start - 8, DMA, RESET, UART + PAGE, machine.ram().end] {
        assert_eq!(machine.store(1, address, 1), Err(Fault::Access), "{address:#x}");
    }
    assert_eq!(system.figure(Figure::FixedBytes), KERNEL.start - RAM);
    let bounds = [5, 6, 7, 8].map(|figure| system.host(HostCall::Query { figure }));
    assert_eq!(bounds, [LEAVES, MIDDLES, ROOTS, KERNEL.start].map(Ok));
    assert_eq!(system.host(HostCall::Query { figure: 9 }), Err(Error::UnknownCall));
}

#[test]
fn memory_turns_secure_only_when_every_hart_is_guarded() {
    let machine = Machine::new(4 * MIB);
    let monitor = machine.boot::<true>(machine.board()).unwrap();
    let mut system = System::admit(&machine, &monitor);
    for hart in 0..HARTS {
        assert_eq!(system.donate(&[SPARE]), Err(Error::Unguarded));
        assert_eq!(system.harts[hart].hart.write_satp(sv39(ROOTS)), Err(Error::Unguarded));
        assert_eq!(system.harts[hart].host(HostCall::Guard { satp: 0 }), Err(Error::BadTable));
        system.harts[hart].host(HostCall::Guard { satp: sv39(ROOTS) }).unwrap();
    }
    assert_eq!(system.donate(&[RAM]), Err(Error::NotHosts));
    system.harts[1].hart = monitor.admit(Cpu(&machine, 1)).unwrap();
    system.harts[1].host(HostCall::Guard { satp: sv39(ROOTS) }).unwrap();
    assert!(!monitor.is_locked_down());
    system.donate(&[SPARE]).unwrap();
    assert!(monitor.is_locked_down());
    assert_eq!(monitor.admit(Cpu::<true>(&machine, 1)).err(), Some(Error::LockedDown));
    system.audit();
}

#[test]
fn a_hart_that_has_stopped_need_not_be_guarded() {
    simulate::<true, _>(|system| {
        let hart = system.monitor.admit(Cpu::<true>(system.machine, 2)).unwrap();
        assert_eq!(system.donate(&[SPARE]), Err(Error::Unguarded));
        hart.dismiss();
        assert_eq!(system.donate(&[SPARE]), Ok(0));
    });
}

#[test]
fn the_guard_drops_translations_from_the_kernels_early_tables() {
    let machine = Machine::new(4 * MIB);
    let monitor = machine.boot::<true>(machine.board()).unwrap();
    let mut system = System::<true>::admit(&machine, &monitor);
    system.write(HUGE, [0, 0, pte(RAM, V | R)]);
    machine.core(0).satp = sv39(HUGE);
    assert_eq!(machine.load(0, SPARE), Ok(0));
    system.host(HostCall::Guard { satp: sv39(ROOTS) }).unwrap();
    assert_eq!(machine.load(0, SPARE), Err(Fault::Page));
}

#[test]
fn the_hosts_other_traps_are_left_to_the_firmware() {
    simulate::<true, _>(|system| {
        let mut registers = Registers::default();
        assert_eq!(system.harts[0].hart.trap(&mut registers, 9, 0), Trap::Foreign);
        // A process of the host's may not call the monitor.
        registers.0[A0 + 7] = HostCall::EXTENSION;
        assert_eq!(system.harts[0].hart.trap(&mut registers, 8, 0), Trap::Foreign);
    });
}
