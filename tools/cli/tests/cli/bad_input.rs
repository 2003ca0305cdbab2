//! Each kind of bad input gets one clear message and status 2, and loses nothing.

use crate::support::{Desk, MANIFEST};

#[test]
fn a_bad_recording_is_named_with_its_fault() {
    let desk = Desk::with("hold 1");
    let whole = std::fs::read(desk.path("run.rec")).unwrap();
    desk.write("empty", "");
    desk.write("cut", &whole[..whole.len() - 9]);
    desk.write("foreign", "PERFILE2 and so on");
    desk.write("app.manifest", MANIFEST);
    let faults = [
        ("missing", "missing: no such file"),
        ("empty", "empty: the file is empty"),
        ("cut", "cut: the recording is cut short"),
        ("foreign", "foreign: not a Ringfort recording"),
        (".", "cannot read the recording"),
    ];
    for (file, message) in faults {
        for command in ["tune run.rec", "replay --policy auto", "check app.manifest"] {
            desk.run(&format!("{command} {file}")).refuses(message);
        }
    }
}

#[test]
fn a_bad_recording_on_standard_input_is_named_so() {
    Desk::new().run("replay --policy auto -").refuses("standard input: the file is empty");
}

#[test]
fn an_output_does_not_replace_a_file_that_the_program_is_given() {
    let desk = Desk::with("hold 1");
    desk.write("app.sh", "true\n");
    desk.write("app.manifest", MANIFEST);
    for command in ["record -o", "tune --json", "verify app.manifest --json", "tree compare --html"]
    {
        desk.run(&format!("{command} app.sh -- sh app.sh")).refuses("will not overwrite app.sh");
    }
    assert_eq!(desk.read("app.sh"), "true\n");
    desk.run("record -o run.rec -- true run.rec").exits(0);
}

#[test]
fn a_senseless_option_is_refused() {
    let desk = Desk::with("hold 1");
    for (arguments, cause) in [
        ("replay run.rec --policy edmm+lf=300%", "0% to 100%"),
        ("replay run.rec --policy edmm+demand=0", "at least 1"),
        ("replay run.rec --policy fast", "static, edmm or auto"),
        ("replay run.rec --policy edmm+pre=1G --enclave-size 64M", "does not fit"),
        ("replay run.rec --policy static --enclave-size 99T", "the most that can be replayed"),
        ("replay run.rec --policy static --enclave-size 0", "more than zero"),
        ("tune", "required"),
        ("tune run.rec --runtime sev", "possible values"),
        ("tune run.rec --runtime ego --edmm on", "EGo has no EDMM"),
        ("tune run.rec --margin lots", "percentage"),
        ("tune run.rec --cores 0", "--cores"),
        ("tune run.rec --max-memory 512", "add a unit"),
        ("tune run.rec --write", "--config"),
        ("tune run.rec --json - --html -", "only one output"),
        ("tune --env ARENAS -- true", "NAME=VALUE"),
        ("tune -- ./absent", "not found"),
    ] {
        desk.run(arguments).refuses(cause);
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let desk = Desk::with("hold 1");
    desk.write("app.manifest", MANIFEST);
    desk.run("tune run.rec --json ./run.rec").refuses("will not overwrite");
    desk.run("tune run.rec --config app.manifest --html app.manifest")
        .refuses("will not overwrite");
    assert_eq!(desk.read("app.manifest"), MANIFEST);
    desk.run("tune run.rec").exits(0);
}

#[test]
fn a_full_disk_is_reported() {
    let said = Desk::with("hold 1").run("tune run.rec --json /dev/full").exits(2);
    assert!(said.err.contains("cannot write /dev/full: No space left"), "{}", said.err);
}

#[test]
fn a_bad_config_gets_its_line_before_the_program_runs_and_is_left_alone() {
    let desk = Desk::new();
    let broken = format!("{MANIFEST}sgx.enclave_size = \"1G\n");
    desk.write("app.manifest", &broken);
    desk.run("tune --config app.manifest --write -- touch ran").refuses("app.manifest: line 4");
    assert_eq!(desk.read("app.manifest"), broken);
    assert!(!desk.path("ran").exists());

    desk.write("notes.txt", "nothing of note\n");
    desk.run("check notes.txt").refuses("--runtime");
    desk.run("verify absent.manifest -- true").refuses("absent.manifest");
}

#[test]
fn a_failed_run_gives_no_advice_and_edits_nothing() {
    let desk = Desk::new();
    desk.write("app.manifest", MANIFEST);
    for (script, how) in [("exit 3", "status 3"), ("kill -KILL $$", "signal 9")] {
        let options = ["tune", "--json", "-", "--config", "app.manifest", "--write", "--"];
        let advice =
            desk.run_words(&[&options[..], &["sh", "-c", script]].concat()).exits(1).document();
        advice.finds("failed-run", "error", &[how]);
        assert!(
            advice.0["policy"].is_null() && advice.0["settings"].as_object().unwrap().is_empty()
        );
    }
    assert_eq!(desk.read("app.manifest"), MANIFEST);
}
