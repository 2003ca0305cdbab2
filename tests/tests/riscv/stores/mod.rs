//! Programs that `ringfort-cc` builds for RISC-V, in an enclave and outside one.

use std::fmt::Write;
use std::fs;
use std::time::Duration;

use ringfort_tests::{Build, Launch, Program, checkout};
use ringfort_vm::{Captured, Job};

use crate::harness::{self, PATIENCE, in_both_modes};
use crate::vm::Desk;

const TARGET: &str = "--target=riscv64-linux-gnu";
const LARGE: &str = include_str!("large.c");

fn for_riscv(build: Build) -> Build {
    build.flags([TARGET, "-static", "-O2"])
}

fn enclave(program: &Program, arguments: &[&str]) -> Job {
    let command: Vec<_> = ["program"].iter().chain(arguments).map(Into::into).collect();
    let program = fs::read(program.path()).unwrap();
    Job::enclave(&harness::installed(), program, &command, None).limit(PATIENCE)
}

fn run(job: Job) -> Captured {
    job.output(b"").unwrap()
}

#[test]
fn an_enclave_of_16_mib_works_on_256_mib_and_catches_the_host_changing_it() {
    if harness::skipped() {
        return;
    }
    let build = for_riscv(Build::c(LARGE));
    let (stored, plain) = (build.link(), build.plain());
    in_both_modes(|isolation| {
        let job = harness::script_under(isolation, include_str!("tamper.sh"));
        let captured = run(job.copy("/large", stored.path()).limit(Duration::from_mins(20)));
        let said = captured.transcript();
        let expected = "filled\nmarkers 0\n0 wrong\nstatus 0\nfilled\nmarkers 0\nstatus 134\n";
        assert_eq!(captured.ok(), expected, "{said}");
        assert_eq!(String::from_utf8_lossy(&captured.stderr).matches("integrity").count(), 1);
        let figures = captured.outcome.figures.unwrap();
        println!("{figures:?}");
        assert!(figures.secure_bytes_peak <= 16 << 20 && figures.secure_bytes_after == 0);
    });
    assert_eq!(run(enclave(&plain, &["256"]).enclave_size(16 << 20)).status(), Some(137));
}

#[test]
fn too_much_for_the_host_is_a_null_and_too_large_a_cache_is_the_limit() {
    if harness::skipped() {
        return;
    }
    let (desk, program) = (Desk::new(), for_riscv(Build::c(LARGE)).link());
    fs::copy(program.path(), desk.path().join("large")).unwrap();
    let run = desk.sh("run() { ringfort vm run --enclave-size 6M $* || echo $?; }
        run ./large 2000
        run --env RINGFORT_OPTIONS=cache=1M ./large 8
        run --env RINGFORT_OPTIONS=cache=8M ./large 8
        run --env RINGFORT_OPTIONS=backing=pages ./large 8");
    assert_eq!(run.ok(), "no memory\n3\nfilled\n0 wrong\n137\n2\n", "{run:?}");
    assert!(run.stderr.contains("this enclave maps no file"), "{run:?}");
}

#[test]
fn the_calling_conventions_work_on_data_in_each_store() {
    if harness::skipped() {
        return;
    }
    let build = for_riscv(Build::c(include_str!("abi.c"))).flags(["-D_GNU_SOURCE", "-lm"]);
    let expected = run(enclave(&build.plain(), &[])).ok();
    for (store, flags) in [
        ("paged", "-O0"),
        ("paged", "-O2 -D_FORTIFY_SOURCE=2"),
        ("paged", "-fringfort-options=cipher=aes-gcm,cache=256K"),
        ("oram", "-O2"),
        ("oram_paged", "-O2"),
    ] {
        let heap = format!("-fringfort-heap={store}");
        let program = build.clone().flags([heap]).flags(flags.split(' ')).link();
        let captured = run(enclave(&program, &[]));
        assert_eq!(captured.ok(), expected, "{store} {flags}");
        assert_eq!(captured.stderr, format!("{store}\n").as_bytes());
    }
}

#[test]
fn containers_and_exceptions_work() {
    if harness::skipped() {
        return;
    }
    let build = for_riscv(Build::cxx(include_str!("containers.cpp")));
    let output = run(enclave(&build.flags(["-fringfort-heap=paged"]).link(), &[])).ok();
    assert_eq!(output, "a key too long to be held in place 6 70929 paged\n");
}

/// They have threads, so they run as plain processes.
#[test]
fn the_programs_that_test_the_pass_and_the_edge_agree_with_clang() {
    if harness::skipped() {
        return;
    }
    let output = |program: Program| {
        let qemu = Launch::new("qemu-riscv64", program.folder()).patience(PATIENCE);
        qemu.options("cache=1M").arg(program.path()).arg("1").run().ok()
    };
    for (folder, flag, names) in [
        ("edge", "-fno-builtin", &["files", "formats", "strings"][..]),
        ("pass", "-ffp-contract=off", &["control", "loops", "sharing", "straddle"]),
    ] {
        let folder = checkout().join("tests/tests").join(folder);
        let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
        for name in names {
            let build = Build::c(&read(&format!("{name}.c"))).source("common.h", &read("common.h"));
            let flags =
                [flag, "-fringfort-heap=paged", "-D_GNU_SOURCE", "-pthread", "-lm", "-latomic"];
            let build = for_riscv(build).flags(flags);
            let expected = output(build.plain());
            assert!(!expected.is_empty());
            assert_eq!(output(build.link()), expected, "{name}");
        }
    }
}

/// The addresses of the blocks of instructions that a plain process runs, and its status.
fn trace(program: &Program, secret: &str) -> (Vec<String>, Option<i32>) {
    let qemu = Launch::new("qemu-riscv64", program.folder()).patience(PATIENCE);
    let run = qemu.args(["-d", "exec,nochain", "-D", "log"]).arg(program.path()).arg(secret).run();
    let log = fs::read_to_string(program.folder().join("log")).unwrap();
    let addresses = log.lines().filter_map(|line| Some(line.split('/').nth(1)?.to_owned()));
    (addresses.collect(), run.status.code())
}

#[test]
fn an_oram_runs_the_same_instructions_for_any_secret_and_paged_does_not() {
    if harness::skipped() {
        return;
    }
    for (store, hides) in [("oram", true), ("paged", false)] {
        let build = for_riscv(Build::c(include_str!("secrets.c")));
        let build = build.flags([format!("-DSTORE={store}")]);
        let (program, plain) = (build.link(), build.plain());
        let [first, second] = ["01", "7z"].map(|secret| {
            let (blocks, status) = trace(&program, secret);
            assert_eq!(status, trace(&plain, secret).1);
            blocks
        });
        assert!(first.len() > 1000);
        assert_eq!(first == second, hides, "{store}");
    }
}

#[test]
fn the_built_in_sizes_are_those_of_the_headers() {
    const HEADERS: &str = "dirent dlfcn fenv glob grp netdb poll pthread pwd regex semaphore \
        setjmp signal spawn stdint stdio stdlib sys/epoll sys/ioctl sys/resource sys/sem sys/stat \
        sys/statfs sys/statvfs sys/sysinfo sys/time sys/times sys/utsname termios threads utime wchar";
    if harness::skipped() {
        return;
    }
    let read = |cpu| {
        let path = checkout().join(format!("compiler/summaries/library/sizes-{cpu}.txt"));
        fs::read_to_string(path).unwrap()
    };
    // The last two are in the pass.
    let text = read("x86_64") + &read("riscv64") + "jmp_buf = 344\nva_list = 8";
    let sizes: std::collections::BTreeMap<_, _> =
        text.lines().filter_map(|line| line.split_once(" = ")).collect();
    let mut source = String::from("#define _GNU_SOURCE\n");
    for header in HEADERS.split(' ') {
        writeln!(source, "#include <{header}.h>").unwrap();
    }
    for (name, size) in sizes {
        writeln!(source, r#"_Static_assert(sizeof({name}) == {size}, "{name}");"#).unwrap();
    }
    let linked = for_riscv(Build::c(&(source + "int main(void) {}"))).try_link();
    assert_eq!(linked.err(), None);
}

#[test]
fn what_an_enclave_cannot_run_is_refused_with_the_remedy() {
    if harness::skipped() {
        return;
    }
    for (flags, remedy) in [
        ("-O2", "link with -static"),
        ("-shared -fPIC", "make a static one"),
        ("-static -fringfort-freestanding", "needs the C library"),
        ("-static -march=rv64gcv", "use -march=rv64gc"),
        ("-static -fringfort-files=*.db", "static"),
    ] {
        let build = Build::c("int main(void) {}").flags([TARGET]).flags(flags.split(' '));
        let messages = build.try_link().unwrap_err();
        assert!(messages.contains(remedy), "{flags}: {messages}");
    }
}
