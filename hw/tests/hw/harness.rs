//! The harness itself: a test that it lets through by mistake would prove nothing.

use ringfort_hw::walker::design as walker;

use crate::support::fails;

#[test]
fn a_bug_is_planted_only_where_its_text_is_found_once() {
    for (file, text, message) in [
        ("rf_walker.sv", "no such text", "is there 0 times"),
        ("rf_walker.sv", "state_d", "must be in rf_walker.sv once"),
        ("missing.sv", "state_d", "has no missing.sv"),
    ] {
        let error = walker().plant(file, text, "").simulate().err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_wrong_port_or_value_is_refused() {
    let mut sim = walker().simulate().unwrap();
    let (input, output) = (sim.port("csr_addr_i"), sim.port("csr_rdata_o"));
    assert!(fails(|| sim.port("missing")));
    assert!(fails(|| sim.set(output, false)));
    assert!(fails(|| sim.set(input, 0x1000_u64)));
    assert!(fails(|| sim.set_bytes(input, &[0, 0x10])));
    sim.set_bytes(input, &[0xbc, 0xa]);
    assert_eq!(sim.get(input), 0xabc);
}

#[test]
#[should_panic = "an assertion in the RTL failed"]
fn a_failed_assertion_fails_the_test() {
    let mut sim = walker().simulate().unwrap();
    sim.set(sim.port("mem_rvalid_i"), true);
    sim.tick();
}
