//! The file system server, and programs that are bound to it.

use std::fs;
use std::path::Path;

use ringfort_attest::{Secret, Signer, development};
use ringfort_image::{Binding, Program, bind};
use ringfort_tests::Compiler;
use ringfort_tests::programs::RISCV_SQLITE;
use ringfort_vm::{Isolation, Job};

use crate::harness::{self, c_program, skipped};
use crate::programs::upgraded;

/// `run` starts the server and a program, and prints all that they say, and any failure's status.
const RUN: &str = r#"
run() {
    ringfort-run --server /server "$@" 2>&1 || echo "status $?"
}
"#;

const STOPPED: &str = "stopped, because";

fn server() -> Vec<u8> {
    fs::read(harness::installed().storage_server().unwrap()).unwrap()
}

fn binding_to(server: &[u8]) -> Binding {
    Binding::Measurement(Program::parse(server).unwrap().measure().0)
}

fn notes(flags: &[&str]) -> Vec<u8> {
    fs::read(c_program("notes", include_str!("notes.c"), flags)).unwrap()
}

/// The guest has the program as `/plain`, and bound to the server as `/bound`.
fn job(program: &[u8], script: &str) -> Job {
    job_under(Isolation::Gpt, program, script)
}

fn job_under(isolation: Isolation, program: &[u8], script: &str) -> Job {
    let bound = bind(program, binding_to(&server())).unwrap();
    let job = harness::script_under(isolation, &[RUN, script].concat()).file("/server", server());
    job.file("/plain", program).file("/bound", bound)
}

/// The lines of output, each without any name that `ringfort-run` put before a reason.
fn lines(job: Job) -> Vec<String> {
    let output = job.output(b"").unwrap().ok();
    output.lines().map(|line| line.split(STOPPED).last().unwrap().trim().into()).collect()
}

/// Whether the name or the contents of any file in a folder have this text.
fn shows(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        let all = [path.as_os_str().as_encoded_bytes(), &fs::read(&path).unwrap()].concat();
        all.windows(text.len()).any(|part| part == text.as_bytes())
    })
}

#[test]
fn an_unmodified_program_and_sqlite_give_their_native_output() {
    if skipped() {
        return;
    }
    let sqlite =
        fs::read(RISCV_SQLITE.build(Compiler::Plain, &[]).unwrap().folder().join("sqlite3"));
    let script = "
        run /bound squares.db < /input
        echo ====
        /plain squares.db < /input 2>&1 || echo status $?";
    for (program, last) in [(notes(&[]), "Directory not empty"), (sqlite.unwrap(), "\nok\n")] {
        let job = job(&program, script).file("/input", include_str!("../programs/database.sql"));
        let output = job.limit(4 * crate::harness::PATIENCE).output(b"").unwrap().ok();
        let (stored, native) = output.split_once("====\n").unwrap();
        assert_eq!(stored, native);
        assert!(native.contains(last), "{native}");
    }
}

#[test]
fn files_last_through_a_reboot_and_an_upgrade_and_neither_the_host_nor_another_program_sees_them() {
    if skipped() {
        return;
    }
    let (folder, program) = (tempfile::tempdir().unwrap(), notes(&[]));
    let other = bind(&notes(&["-O1"]), binding_to(&server())).unwrap();
    let boot = |script| job(&program, script).file("/other", &other[..]).folder(folder.path());
    let first = "
        run /bound put recipe-name secret-sauce
        run /other get recipe-name
        run /other put recipe-name another-sauce";
    assert_eq!(lines(boot(first)), ["nothing"]);
    let second = "
        run /bound get recipe-name
        run /bound put recipe-name newer-sauce
        run /bound get recipe-name
        run /other get recipe-name";
    let (second, _monitor) = upgraded(boot(second));
    assert_eq!(lines(second), ["secret-sauce", "newer-sauce", "another-sauce"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert!(!shows(folder.path(), "recipe") && !shows(folder.path(), "sauce"));

    let back = "
        run /bound get recipe-name
        run /plain get recipe-name
        run /plain put recipe-name plain-sauce";
    let newer = "its store needs a newer monitor, runtime or storage server";
    assert_eq!(lines(boot(back)), [newer, "status 134", "nothing"]);
    assert!(shows(folder.path(), "recipe") && shows(folder.path(), "sauce"));
}

#[test]
fn a_store_that_one_mode_wrote_opens_in_the_other() {
    if skipped() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let said = [Isolation::Gpt, Isolation::Gstage, Isolation::Gpt].map(|isolation| {
        let script = format!("run /bound get mode; run /bound put mode {isolation}");
        lines(job_under(isolation, &notes(&[]), &script).folder(folder.path()))
    });
    assert_eq!(said, [["nothing"], ["gpt"], ["gstage"]]);
}

#[test]
fn a_bound_program_starts_only_with_its_true_server() {
    if skipped() {
        return;
    }
    let impostor = fs::read(c_program("impostor", include_str!("impostor.c"), &[])).unwrap();
    let [name, own_name] =
        [&server(), &impostor].map(|it| String::from_utf8(binding_to(it).name().into()).unwrap());
    let script = format!(
        "ringfort-run /bound put a b 2>&1 || echo status $?
        ringfort-run --server /impostor --server-arg {name} /bound put a b 2>&1 || echo status $?
        ls
        ringfort-run --server /impostor --server-arg {own_name} /trusting 2> /dev/null || true"
    );
    let trusting = bind(&notes(&[]), binding_to(&impostor)).unwrap();
    let job = job(&notes(&[]), &script).file("/impostor", impostor).file("/trusting", trusting);
    let expected = [
        "the storage server that it is bound to is not running, is full, or has the wrong manifest or none",
        "status 134",
        "the storage server is not the one that it is bound to",
        "status 134",
        "the impostor was called",
    ];
    assert_eq!(lines(job), expected);
}

#[test]
fn a_program_that_is_bound_to_an_owner_keeps_its_store_when_the_server_is_replaced() {
    if skipped() {
        return;
    }
    let (owner, old, mut new) = (Signer::new(&Secret::new([5; 32])), server(), server());
    let usage = new.windows(14).position(|text| text == b"Keep the files").unwrap();
    new[usage] = b'k';
    assert_ne!(binding_to(&old), binding_to(&new));
    let signed = |by: &Signer, server| by.sign_manifest(Program::parse(server).unwrap().measure());
    let script = "
        serve() {
            ringfort-run --server $1 --server-manifest $2 /owned $3 a $4 2> /dev/null || echo status $?
        }
        serve /server /old.manifest put kept
        serve /new /new.manifest get
        serve /new /stranger.manifest get";
    let job = job(&notes(&[]), script)
        .file("/owned", bind(&notes(&[]), Binding::Owner(owner.public_key().0)).unwrap())
        .file("/old.manifest", signed(&owner, &old))
        .file("/new.manifest", signed(&owner, &new))
        .file("/stranger.manifest", signed(&development::release_signer(), &new))
        .file("/new", &new[..]);
    assert_eq!(lines(job), ["kept", "status 134"]);
}

#[test]
fn copies_share_a_store_and_wait_for_each_others_locks() {
    if skipped() {
        return;
    }
    let bound = Program::parse(&bind(&notes(&[]), binding_to(&server())).unwrap()).unwrap();
    let manifest = development::release_signer().sign_manifest(bound.measure());
    let script = "
        run --copies 6 --manifest /manifest /bound count
        run /bound get count";
    assert_eq!(lines(job(&notes(&[]), script).file("/manifest", manifest).harts(2)), ["xxxxxx"]);
}

#[test]
fn the_servers_pin_stops_an_unmodified_program_at_a_store_that_is_old_or_gone() {
    if skipped() {
        return;
    }
    let script = "
        run /bound put balance 100
        cp *.store /old
        pin=$(run --server-arg --print-roots /bound put balance 0)
        both() {
            run --server-arg --root=$pin /bound get balance
            run /bound get balance
        }
        both
        cp /old *.store
        both
        rm *.store
        both
        printf damage | dd of=$(echo *.store) bs=1 seek=4200 conv=notrunc 2> /dev/null
        run /bound get balance";
    let caught = "its store lacks the pinned root: it was rolled back or deleted";
    let (stopped, altered) = ("status 134", "its store has been altered");
    let expected = ["0", "0", caught, stopped, "100", caught, stopped, "nothing", altered, stopped];
    let mut lines = lines(job(&notes(&[]), script));
    assert!(lines.remove(5).contains("warning: the pinned store"), "{lines:?}");
    assert_eq!(lines, expected);
}

#[test]
fn the_psa_calls_give_their_statuses_and_a_programs_own_pin_catches_rollback() {
    if skipped() {
        return;
    }
    let script = r"
        run /bound
        run /plain count
        set -- $(run /bound count)
        cp *.store /old
        set -- $(run /bound count $3)
        echo $1 $2
        cp /old *.store
        run /bound count $3
        run /bound count | cut -c -5
        rm *.store
        run /bound count $3
        ls
        run /bound count > /dev/null
        printf damage | dd of=$(echo *.store) bs=1 seek=4200 conv=notrunc 2> /dev/null
        run /bound count";
    let program = fs::read(c_program("assets", include_str!("assets.c"), &[])).unwrap();
    let caught = "Stale file handle, status -149";
    let expected = ["0 failures", "status -134", "run 2", caught, "run 2", caught, "status -149"];
    assert_eq!(lines(job(&program, script)), expected);
}
