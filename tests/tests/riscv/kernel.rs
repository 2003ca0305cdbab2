//! The patched kernel's memory management.

use crate::harness::{c_program, script, skipped};

#[test]
fn memory_stays_right_on_two_harts_and_recovers_from_a_lack_of_tables() {
    if skipped() {
        return;
    }
    let program = c_program("kernel", include_str!("kernel.c"), &["-D_GNU_SOURCE", "-pthread"]);
    let job = script("/kernel; dmesg >&2").copy("/kernel", program).harts(2).without_driver();
    let captured = job.output(b"").unwrap();
    let passed = "fork protect dirty move file huge migrate processes tables ";
    assert_eq!(captured.ok().replace('\n', " "), passed);

    let log = String::from_utf8_lossy(&captured.stderr);
    assert_eq!(log.matches("out of page tables: killed process").count(), 1, "{log}");
    for trouble in ["refused", "BUG", "WARNING"] {
        assert!(!log.contains(trouble), "{log}");
    }
}
