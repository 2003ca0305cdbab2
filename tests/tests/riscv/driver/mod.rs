//! The driver and the host library for C. Machines play the scenarios of `scale.c` and
//! `life.c`, and each test judges the facts of one.

mod services;

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use ringfort_attest::{Accept, Expected, Report, development};
use ringfort_calls::Error as Refusal;
use ringfort_image::{Program, Runtime};
use ringfort_tests::cache::Key;
use ringfort_tests::{Launch, checkout};
use ringfort_vm::{Captured, Isolation, Job};
use rustix::io::Errno;

use crate::harness::{PATIENCE, c_program, installed, script, script_under, shipped, skipped};

const KIB: i64 = 1 << 10;
const MIB: i64 = 1 << 20;

/// Values of `enum ringfort_host_result`.
const BAD_CALL: i64 = 1;
const BAD_RUNTIME: i64 = 2;
const BAD_PROGRAM: i64 = 3;
const OUT_OF_MEMORY: i64 = 5;

static CROWDED: LazyLock<Captured> = LazyLock::new(|| play("scale", "first crowd last", 1024));
static SMALL: LazyLock<Captured> =
    LazyLock::new(|| play("life", "bad_ioctls bad_calls moves kills exhaustion reloads", 128));

fn library() -> String {
    shipped().join("libringfort_host.a").to_str().unwrap().into()
}

fn build(name: &str, flags: &[&str]) -> PathBuf {
    let folder = checkout().join("tests/tests/riscv/driver");
    let version = [
        "host.h",
        "churn.h",
        "peer.h",
        &format!("{name}.c"),
        "../../../../host/linux/driver/uapi.h",
    ]
    .iter()
    .fold(Key::default(), |key, file| key.with_files(&folder.join(file)).unwrap());
    let source = format!("// {version}\n#include \"{name}.c\"\n");
    let common =
        ["-Wall", "-Werror", "-D_GNU_SOURCE", "-Wl,--gc-sections", "-I", folder.to_str().unwrap()];
    c_program(name, &source, &[&common, flags].concat())
}

fn with_tenant(job: Job, tenant: &str) -> Job {
    job.copy("/tenant", build(tenant, &[])).copy("/runtime.img", installed().runtime())
}

fn play(host: &str, names: &str, ram_mib: u64) -> Captured {
    scenarios(Isolation::Gpt, host, "tenant", names).ram_mib(ram_mib).output(b"").unwrap()
}

fn scenarios(isolation: Isolation, host: &str, tenant: &str, names: &str) -> Job {
    // Linux would otherwise move the locked pages with which a scenario fragments memory.
    let text = format!(
        "echo 0 > /proc/sys/vm/compact_unevictable_allowed
         for name in {names}; do echo \"[$name]\"; /host $name || true; done
         echo [kernel]; echo tainted=$(cat /proc/sys/kernel/tainted)"
    );
    let job = with_tenant(script_under(isolation, &text), tenant)
        .copy("/host", build(host, &[&library()]));
    let job = job.copy("/ringfort.ko", shipped().join("ringfort.ko"));
    job.harts(2).limit(3 * PATIENCE)
}

fn section<'a>(machine: &'a Captured, name: &str) -> HashMap<&'a str, i64> {
    let lines = str::from_utf8(&machine.stdout).unwrap().lines();
    let lines = lines.skip_while(|line| *line != format!("[{name}]")).skip(1);
    let pairs = lines.map_while(|line| line.split_once('='));
    pairs.map(|(name, value)| (name, value.parse().unwrap())).collect()
}

/// The facts of a scenario, which must have ended with every page back and the kernel unharmed.
#[track_caller]
fn facts<'a>(machine: &'a Captured, scenario: &str) -> HashMap<&'a str, i64> {
    /// Any other taint would be a warning or an oops.
    const OUT_OF_TREE_MODULE: i64 = 1 << 12;
    /// Only Debian's kernel looks for a signature.
    const UNSIGNED_MODULE: i64 = 1 << 13;
    let facts = section(machine, scenario);
    eprintln!("{scenario}: {facts:?}");
    for name in ["secure_before", "secure_after", "enclaves_after", "oom_kills"] {
        assert_eq!(facts.get(name), Some(&0), "{name}: {}", machine.transcript());
    }
    let tainted = section(machine, "kernel").get("tainted").map(|bits| bits & !UNSIGNED_MODULE);
    assert_eq!(tainted, Some(OUT_OF_TREE_MODULE), "{}", machine.transcript());
    facts
}

#[test]
fn a_thousand_enclaves_live_at_once_in_a_gibibyte() {
    if skipped() {
        return;
    }
    let crowd = facts(&CROWDED, "crowd");
    assert_eq!([crowd["enclaves"], crowd["peak_enclaves"], crowd["intact"]], [1000; 3]);
    let program = Program::parse(&fs::read(build("tenant", &[])).unwrap()).unwrap();
    let loaded = i64::try_from(program.pages().count()).unwrap() * 4 * KIB;
    assert!(crowd["secure"] > 1000 * (loaded + 64 * KIB));
    // Linux keeps some of what 1,000 threads made it allocate.
    assert!(facts(&CROWDED, "first")["free"] - facts(&CROWDED, "last")["free"] < 3 * MIB);
}

#[test]
fn the_monitors_fixed_memory_is_at_most_a_twentieth() {
    if skipped() {
        return;
    }
    assert!((1..=1024 * MIB / 20).contains(&facts(&CROWDED, "crowd")["fixed"]));
}

#[test]
fn one_enclave_takes_600_megabytes_of_fragments_and_frees_them_while_it_lives() {
    if skipped() {
        return;
    }
    let machine = play("scale", "fragmented", 1024);
    let facts = facts(&machine, "fragmented");
    assert!(facts["unbroken_before"] > 800 * MIB);
    // Linux lets no process take its last 40 MiB or so, which therefore stay whole.
    assert!(facts["unbroken"] < 64 * MIB, "memory was not fragmented");
    assert_eq!(facts["pins_moved"], 0, "memory did not stay fragmented");
    assert!(facts["secure"] > 600 * MIB);
    assert!(facts["secure_once_freed"] < 32 * MIB);
    assert_eq!(facts["status"], 0);
}

#[test]
fn a_hundred_rounds_of_loading_using_and_unloading_the_driver_lose_no_page() {
    if skipped() {
        return;
    }
    let facts = facts(&SMALL, "reloads");
    assert_eq!(facts["clean_rounds"], 100);
    assert!(facts["lost"] < 200 * KIB, "a page in each round would be 400 KiB");
    assert_eq!(facts["unload_in_use"], i64::from(Errno::AGAIN.raw_os_error()));
}

#[test]
fn an_enclave_moves_between_harts_in_the_midst_of_its_work() {
    if skipped() {
        return;
    }
    let facts = facts(&SMALL, "moves");
    assert!(facts["moves"] >= 20);
    assert_eq!(facts["wrong"], 0);
}

#[test]
fn a_host_that_is_killed_as_its_enclave_spins_waits_or_loads_leaks_nothing() {
    if skipped() {
        return;
    }
    let facts = facts(&SMALL, "kills");
    assert!(facts["spin"] > 16 * MIB && facts["take"] > 16 * MIB && facts["loading"] > 0);
    assert_eq!(facts["clean_kills"], 3);
    assert!(facts["lost"] < 512 * KIB);
}

#[test]
fn at_the_limit_of_memory_an_enclave_ends_alone_and_by_name() {
    if skipped() {
        return;
    }
    let facts = facts(&SMALL, "exhaustion");
    let results = ["limited_result", "hog_result", "load_result"].map(|name| facts[name]);
    assert_eq!(results, [OUT_OF_MEMORY; 3]);
    assert_eq!([facts["hog_status"], facts["bystander_status"]], [137, 0]);
    assert!(facts["peak"] > 80 * MIB, "the limit is not the machine's");
}

#[test]
fn a_bad_ioctl_is_refused_by_name() {
    if skipped() {
        return;
    }
    let errno = |errno: Errno| -i64::from(errno.raw_os_error());
    let refusal = |refusal: Refusal| -(refusal as i64);
    let facts = facts(&SMALL, "bad_ioctls");
    for (name, expected) in [
        ("run_nothing", errno(Errno::NOENT)),
        ("create_unreadable", errno(Errno::FAULT)),
        ("create_tiny", refusal(Refusal::OverLimit)),
        ("secure_after_refusal", 0),
        ("create_again", errno(Errno::EXIST)),
        ("unknown", errno(Errno::NOTTY)),
        ("add_misaligned", refusal(Refusal::BadAddress)),
        ("add_unreadable", errno(Errno::FAULT)),
        ("share_early", refusal(Refusal::WrongStage)),
        ("run_early", refusal(Refusal::WrongStage)),
        ("finish_unsigned", refusal(Refusal::BadSignature)),
    ] {
        assert_eq!(facts[name], expected, "{name}");
    }
}

#[test]
fn a_bad_call_of_the_library_is_refused_by_name() {
    if skipped() {
        return;
    }
    let facts = facts(&SMALL, "bad_calls");
    let loads = ["runtime", "program", "limit"].map(|name| facts[name]);
    assert_eq!(loads, [BAD_RUNTIME, BAD_PROGRAM, OUT_OF_MEMORY]);
    let calls = ["null", "room", "closed_stream", "nameless", "again"];
    assert_eq!(calls.map(|name| facts[name]), [BAD_CALL; 5]);
    assert_eq!(facts["status"], 2, "the enclave outlives the bad calls");
}

#[test]
fn the_example_runs_a_program_and_its_report_verifies_outside() {
    if skipped() {
        return;
    }
    let source = fs::read_to_string(checkout().join("examples/host/launch.c")).unwrap();
    let launch = c_program("launch", &source, &["-Wall", "-Wextra", "-Werror", &library()]);
    let (folder, nonce) = (tempfile::tempdir().unwrap(), [7; 32]);
    let text = "/launch /runtime.img /nonce report /tenant hold 1
                /launch /runtime.img /nonce none /nonce";
    let job = with_tenant(script(text), "tenant").copy("/launch", launch).file("/nonce", nonce);
    let run = job.folder(folder.path()).ram_mib(128).output(b"").unwrap();
    assert_eq!((run.status(), &run.stdout[..]), (Some(2), &b"r"[..]), "{}", run.transcript());
    assert_eq!(run.stderr, b"launch: not a program: it is not an ELF file\n");

    let read = |path: PathBuf| fs::read(path).unwrap();
    let expected = Expected {
        device: development::device().public_key(),
        monitor: Accept { signer: development::RELEASE_KEY, oldest: 0, measurement: None },
        runtime: Accept::exactly(Runtime::parse(&read(installed().runtime())).unwrap().identity()),
        program: Program::parse(&read(build("tenant", &[]))).unwrap().measure(),
        nonce,
    };
    Report::verify(&read(folder.path().join("report")), &expected).unwrap();
}

#[test]
fn the_library_exports_only_its_interface() {
    if skipped() {
        return;
    }
    let nm = Launch::new("riscv64-linux-gnu-nm", &shipped());
    let symbols = nm.args(["--extern-only", "--defined-only", "-j", &library()]).run().ok();
    let functions = "await_server call close_port find fork free free_template get_figures get_relay \
                     load load_template make_relay message open_port report run share start wait";
    let mut found: Vec<_> = symbols.lines().collect();
    found.sort_unstable();
    let expected = functions.split(' ').map(|name| format!("ringfort_host_{name}"));
    assert_eq!(found, expected.collect::<Vec<_>>());
}
