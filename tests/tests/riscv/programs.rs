//! Unmodified programs in enclaves. The reference is the same file, run by the same guest's Linux.

use std::fs;
use std::path::{Path, PathBuf};

use ringfort_attest::{Header, Role, development};
use ringfort_image::Runtime;
use ringfort_tests::cache::{self, Key};
use ringfort_tests::programs::{RISCV_LUA, RISCV_SQLITE, Recipe};
use ringfort_tests::{Compiler, Launch, checkout};
use ringfort_vm::Job;
use tempfile::NamedTempFile;

use crate::harness::{self, PATIENCE, c_program, skipped};

/// `both NAME COMMAND...` runs a command in an empty folder, outside an enclave and then in one.
const BOTH: &str = r#"
export GREETING='hello, there'
both() {
    name=$1
    shift
    for runner in env ringfort-run; do
        mkdir -p /work/$name/$runner
        cd /work/$name/$runner
        status=0
        $runner "$@" < /input > ../$runner.out 2> ../$runner.err || status=$?
        echo $status > ../$runner.status
    done
}
"#;

/// What a run left.
#[derive(Debug, PartialEq, Eq)]
struct Trace {
    status: u8,
    stdout: String,
    stderr: String,
}

/// The guest's working folder after a script that used `both`.
struct Runs(tempfile::TempDir);

impl Runs {
    fn of(script: &str, input: &str, prepare: impl FnOnce(Job) -> Job) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let job = harness::script(&[BOTH, script].concat()).file("/input", input);
        prepare(job).folder(folder.path()).output(b"").unwrap().ok();
        Self(folder)
    }

    /// The run outside an enclave, and the run inside.
    fn get(&self, name: &str) -> [Trace; 2] {
        ["env", "ringfort-run"].map(|runner| {
            let path = self.0.path().join(name).join(runner);
            let read = |kind| fs::read(path.with_extension(kind)).unwrap();
            let text = |kind| String::from_utf8_lossy(&read(kind)).into_owned();
            let status = text("status").trim().parse().unwrap();
            Trace { status, stdout: text("out"), stderr: text("err") }
        })
    }

    /// Checks that the two agree, and that the program got as far as it should.
    #[track_caller]
    fn agree(&self, name: &str, status: u8, last_line: &str) {
        let [native, enclosed] = self.get(name);
        for (expected, found) in native.stdout.lines().zip(enclosed.stdout.lines()) {
            assert_eq!(found, expected, "{name}");
        }
        assert_eq!(enclosed, native, "{name}");
        assert_eq!(native.status, status, "{native:?}");
        assert!(native.stdout.trim_end().ends_with(last_line), "{native:?}");
    }
}

fn built(recipe: Recipe, file: &str) -> Vec<u8> {
    fs::read(recipe.build(Compiler::Plain, &[]).unwrap().folder().join(file)).unwrap()
}

fn rust_program(source: &str) -> PathBuf {
    let version = Launch::new("rustc", checkout()).arg("--version").run().ok();
    let folder = cache::get_or_build("riscv-rust", &Key::default().with((source, version)), |to| {
        fs::write(to.join("main.rs"), source)?;
        let rustc =
            Launch::new("rustc", checkout()).arg(to.join("main.rs")).arg("--out-dir").arg(to);
        let target = ["--target=riscv64gc-unknown-linux-gnu", "-Clinker=riscv64-linux-gnu-gcc"];
        let flags = ["--edition=2024", "-Ctarget-feature=+crt-static", "-Cstrip=debuginfo"];
        rustc.args(target).args(flags).patience(PATIENCE).run().ok();
        Ok(())
    });
    folder.unwrap().join("main")
}

fn inside(flags: &[&str]) -> PathBuf {
    c_program("inside", include_str!("programs/inside.c"), flags)
}

#[test]
fn c_and_rust_programs_give_their_native_output_and_status() {
    if skipped() {
        return;
    }
    let script = r#"
        long=$(seq 9000)
        both c /c '' 'two words' "$long"
        both rust /rust '' "$long"
        both pie /pie"#;
    let pie = ["-nostdlib", "-fPIE", "-Wl,-pie,--no-dynamic-linker,--no-relax"];
    let runs = Runs::of(script, "a line of a few words\nand a second line\n", |job| {
        job.copy("/c", c_program("tour", include_str!("programs/tour.c"), &[]))
            .copy("/pie", c_program("pie", include_str!("programs/pie.c"), &pie))
            .copy("/rust", rust_program(include_str!("programs/tour.rs")))
    });
    runs.agree("c", 42, "sigismember(&set, SIGTERM) = 1, ok");
    runs.agree("pie", 7, "");
    runs.agree("rust", 101, "true\ntrue");
}

#[test]
fn lua_and_sqlite_give_their_native_output_status_and_files() {
    if skipped() {
        return;
    }
    let script = "
        both tour /lua /tour.lua
        both files /lua /files.lua
        both sqlite /sqlite3 squares.db";
    let runs = Runs::of(script, include_str!("programs/database.sql"), |job| {
        job.file("/lua", built(RISCV_LUA, "src/lua"))
            .file("/sqlite3", built(RISCV_SQLITE, "sqlite3"))
            .file("/tour.lua", include_str!("../programs/tour.lua"))
            .file("/files.lua", include_str!("programs/files.lua"))
    });
    runs.agree("tour", 0, "done");
    runs.agree("files", 1, "PRAGMA integrity_check;");
    // The one error is the second connection's, which finds the database locked.
    runs.agree("sqlite", 1, "\nok");
    assert!(runs.get("sqlite")[1].stderr.contains("database is locked"));
    let database = |runner| fs::read(runs.0.path().join("sqlite").join(runner).join("squares.db"));
    assert!(database("env").unwrap() == database("ringfort-run").unwrap());
}

#[test]
fn a_program_that_faults_or_exhausts_memory_ends_alone_with_its_reason_and_native_status() {
    const ENDINGS: [(&str, u8, &str); 9] = [
        ("unmapped", 139, "a load from memory that it may not read"),
        ("read-only", 139, "a store to memory that it may not write"),
        ("data", 139, "a jump to memory that it may not execute"),
        ("stack", 139, "a store to memory that it may not write"),
        ("illegal", 132, "illegal instruction"),
        ("trap", 133, "breakpoint"),
        ("abort", 134, "aborted"),
        ("blocked", 143, "signal 15"),
        ("nothing", 255, ""),
    ];
    if skipped() {
        return;
    }
    let names = ENDINGS.map(|(name, ..)| name).join(" ");
    let script = format!(
        r"
        ringfort-run /endings exhaust 2> exhaust || echo $? >> exhaust
        {{ ringfort-run /endings pipe || echo $? > pipe; }} | head -n 1
        for ending in {names}; do both $ending /endings $ending; done"
    );
    let program = c_program("endings", include_str!("programs/endings.c"), &[]);
    let runs = Runs::of(&script, "", |job| job.copy("/endings", program).ram_mib(128));
    for (name, status, reason) in ENDINGS {
        let [native, enclosed] = runs.get(name);
        assert_eq!([native.status, enclosed.status], [status; 2], "{name}");
        assert!(enclosed.stderr.trim_end().ends_with(reason), "{name}: {enclosed:?}");
    }
    let read = |name| fs::read_to_string(runs.0.path().join(name)).unwrap();
    assert!(read("exhaust").ends_with("out of memory\n137\n"), "{}", read("exhaust"));
    assert_eq!(read("pipe"), "141\n");
}

#[test]
fn an_enclave_refuses_threads_and_the_hosts_code_and_randomness_and_can_pin_its_pages() {
    if skipped() {
        return;
    }
    let script = "
        GCONV_PATH=/tmp both checks /inside
        both library /inside load /library
        rm /dev/urandom
        head -c 4096 /dev/zero > /dev/urandom
        both random /inside random
        both again /inside random";
    // It has no code, but its relocations could write anywhere.
    let library = c_program("library", "void *self = &self;", &["-shared", "-nostdlib"]);
    let runs =
        Runs::of(script, "", |job| job.copy("/inside", inside(&[])).copy("/library", library));
    let loading = runs.get("library").map(|run| run.stdout);
    assert_eq!(loading, ["loaded\n", "/library: failed to map segment from shared object\n"]);
    assert_eq!(runs.get("checks")[1].stdout, "0 failures\n");
    let ([native, first], [_, second]) = (runs.get("random"), runs.get("again"));
    assert_eq!(native.stdout, format!("{:064}\n", 0));
    assert_eq!([first.stdout.len(), second.stdout.len()], [65; 2]);
    assert!(first.stdout != native.stdout && first.stdout != second.stdout);
}

/// An image's security version and payload.
fn release(image: &Path, role: Role) -> (u8, Vec<u8>) {
    let image = fs::read(image).unwrap();
    let header = Header::verify(&image, role).unwrap();
    (header.claim().version, header.payload(&image).unwrap().into())
}

/// A job on the next security versions of the monitor and the runtime, and that monitor's file.
pub fn upgraded(job: Job) -> (Job, NamedTempFile) {
    let (installed, signer) = (harness::installed(), development::release_signer());
    let (mut firmware, file) = (installed.machine().firmware, NamedTempFile::new().unwrap());
    let (version, monitor) = release(&firmware.monitor, Role::Monitor);
    let header = signer.sign_monitor(version + 1, &monitor).unwrap();
    fs::write(&file, [&header[..], &monitor].concat()).unwrap();
    firmware.monitor = file.path().into();
    let (version, runtime) = release(&installed.runtime(), Role::Runtime);
    let runtime = Runtime::sign(&runtime, &signer, version + 1).unwrap();
    (job.firmware(firmware).file("/lib/ringfort/runtime.img", runtime), file)
}

#[test]
fn a_sealing_key_is_one_programs_and_survives_a_reboot_and_an_upgrade() {
    if skipped() {
        return;
    }
    let installed = harness::installed();
    let (monitor_version, _) = release(&installed.machine().firmware.monitor, Role::Monitor);
    let (runtime_version, _) = release(&installed.runtime(), Role::Runtime);
    let (next_monitor, next_runtime) = (monitor_version + 1, runtime_version + 1);
    let script = format!(
        "ringfort-run /inside key {monitor_version} {runtime_version}
        ringfort-run /other key {monitor_version} {runtime_version}
        ringfort-run /inside key {next_monitor} {runtime_version}
        ringfort-run /inside key {monitor_version} {next_runtime}"
    );
    let job =
        harness::script(&script).copy("/inside", inside(&[])).copy("/other", inside(&["-O1"]));
    let before = job.clone().output(b"").unwrap().ok();

    let (job, _monitor) = upgraded(job);
    let after = job.output(b"").unwrap().ok();

    let [before, mut after] = [&before, &after].map(|keys| keys.lines().collect::<Vec<_>>());
    assert_eq!(before, [after[0], after[1], "Operation not permitted", "Operation not permitted"]);
    after.sort_unstable();
    after.dedup();
    assert_eq!(after.iter().map(|key| key.len()).collect::<Vec<_>>(), [64; 4]);
}
