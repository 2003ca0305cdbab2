//! Yosys synthesises every block, with no latch, loop or undriven wire.

use ringfort_hw::{cache, engine, walker};

#[test]
fn every_block_synthesises() {
    if !ringfort_tests::full() {
        return;
    }
    for design in [walker::design(), cache::design(), engine::design()] {
        let area = design.synthesise().unwrap();
        assert!(area.luts > 0 && area.flip_flops > 0, "nothing is left of {design:?}");
    }
}

#[test]
fn a_latch_or_an_undriven_wire_is_refused() {
    if !ringfort_tests::full() {
        return;
    }
    let right = "assign rsp_level_o = level_q;";
    for (wrong, message) in
        [("always_latch if (accept) rsp_level_o = level_q;", "$dlatch"), ("", "check -assert")]
    {
        let error = walker::design().plant("rf_walker.sv", right, wrong).synthesise().unwrap_err();
        assert!(format!("{error:#}").contains(message), "{error:#}");
    }
}
