//! The calls for forks and ports neither read nor write a secure page that the host names.

use ringfort_calls::{Error, HostCall};

use crate::sim::*;

/// Makes each call with one of its addresses in a victim's page.
fn outcomes<const GUARDED: bool>(system: &mut System<GUARDED>) -> [Option<Error>; 5] {
    let page = system.victim(HUGE);
    system.donate_from(SPARE, TEMPLATE_PAGES + 4);
    let (enclave, port) = (system.load_template(16), system.host(HostCall::Open {}).unwrap());
    system.give(port, 0, &[HUGE + 8 * PAGE]).unwrap();
    system.freezing(enclave, &owner().sign_manifest(template_measurement()));
    let (runtime_entry, program_entry) = (CODE, DATA);
    [
        HostCall::Freeze {
            enclave,
            runtime_entry,
            program_entry,
            header: page,
            manifest: MANIFEST,
        },
        HostCall::Freeze { enclave, runtime_entry, program_entry, header: LIST, manifest: page },
        HostCall::Take { port, slot: 0, list: page, count: 1 },
        HostCall::Give { port, slot: 1, list: page, count: 1 },
        HostCall::Act { port, call: page },
    ]
    .map(|call| system.host(call).err())
}

#[test]
fn in_both_modes_a_secure_page_is_no_argument() {
    for machine in [Machine::new, Machine::nested] {
        assert_eq!(simulate_on(&machine(4 * MIB), outcomes::<true>), [Some(Error::NotHosts); 5]);
        let control = simulate_on(&machine(4 * MIB), outcomes::<false>);
        assert!(!control.contains(&Some(Error::NotHosts)), "{control:?}");
    }
}
