//! Debian's own kernel under the G-stage. `tests/bare` attacks that mode.

use serde_json::Value;

use crate::harness::skipped;
use crate::vm::Desk;

#[test]
fn copies_run_on_debians_kernel_and_every_page_returns() {
    if skipped() {
        return;
    }
    let run =
        Desk::new().sh("ringfort vm run --isolation gstage --harts 2 --copies 3 --json - ./hello");
    assert_eq!(run.stderr.matches("Hello, enclave!\n").count(), 3, "{run:?}");
    let document: Value = serde_json::from_str(&run.ok()).unwrap();
    let figure = |name: &str| document[name].as_u64().unwrap_or_else(|| panic!("{document:#}"));
    assert_eq!(document["isolation"], "gstage");
    assert_eq!(["peak_enclaves", "secure_bytes_after"].map(figure), [4, 0]);
    assert_eq!(figure("monitor_bytes"), 8 << 20);
    assert!(figure("fork_instructions") < figure("create_instructions"));
}

#[test]
fn only_the_gstage_mode_boots_debians_kernel() {
    if skipped() {
        return;
    }
    let is_debians = |mode| {
        let run = Desk::new().sh(&format!("echo uname -r | ringfort vm shell --isolation {mode}"));
        run.ok().ends_with("-riscv64\n")
    };
    assert_eq!(["gpt", "gstage"].map(is_debians), [false, true]);
}

#[test]
fn a_report_says_which_mode_ran() {
    if skipped() {
        return;
    }
    let run = Desk::new().sh(
        r#"ringfort vm run --isolation gstage --nonce $NONCE --report report ./hello > /dev/null
        verify="ringfort attest verify report --nonce $NONCE --program hello"
        if $verify --isolation gpt; then exit 1; fi
        $verify --json -"#,
    );
    assert_eq!(serde_json::from_str::<Value>(&run.ok()).unwrap()["isolation"], "gstage");
}
