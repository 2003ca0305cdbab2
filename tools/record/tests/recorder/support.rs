//! Builds the programs in `tests/programs`, records them and looks into the result.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;

use ringfort_base::{PageRange, Pages};
use ringfort_record::{
    AddressSpace, Event, Mapping, Options, Outcome, ProcessId, Recording, Run, ScanMethod, record,
};

/// Compiles `source`, once in each test process, and returns the program's path.
pub fn build(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let program = folder.join(name);
    let mut built = BUILT.lock().unwrap();
    if !built.contains(&program) {
        // Another test process may be running the program, so it is replaced by a rename.
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let fresh = scratch.path().join(name);
        let mut cc = Command::new("cc");
        cc.args(["-O1", "-D_GNU_SOURCE", "-pthread"]).args(flags).arg("-o").arg(&fresh);
        cc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source));
        assert!(cc.status().unwrap().success());
        std::fs::rename(fresh, &program).unwrap();
        built.push(program.clone());
    }
    program
}

/// The command that plays one scene of a C program.
pub fn scene(program: &str, scene: &str) -> Vec<OsString> {
    vec![build(&format!("{program}.c"), program, &[]).into(), scene.into()]
}

pub fn shell(script: &str) -> Vec<OsString> {
    ["sh", "-c", script].map(OsString::from).into()
}

/// Records `command`, and checks that the recording is sound and that every process ends in it.
pub fn run_with(command: &[OsString], options: &Options) -> Run {
    let run = record(command, options).unwrap();
    let mut file = Vec::new();
    run.recording.write(&mut file).unwrap();
    assert_eq!(Recording::read(file.as_slice()).unwrap(), run.recording);
    assert_eq!(count(&run, &Event::Exit), count(&run, &Event::Fork) + 1);
    run
}

pub fn run(command: &[OsString]) -> Run {
    run_with(command, &Options::default())
}

/// Records `command` with each scan method. It must end with `outcome`, and the recorded peak
/// must be the kernel's, give or take 2% and the lag of the kernel's counter.
pub fn runs_ending(command: &[OsString], outcome: Outcome) -> [Run; 2] {
    [ScanMethod::Ioctl, ScanMethod::Read].map(|scan| {
        let run = run_with(command, &Options { scan, ..Options::default() });
        assert_eq!(run.recording.outcome, outcome);
        let (ours, kernel) = (run.recording.peaks().touched.0, run.kernel_peak_anonymous.0);
        let lag = 64 * u64::from(run.recording.cores.max(run.recording.peaks().threads));
        assert!(ours.abs_diff(kernel) <= kernel / 50 + lag, "{scan:?}: {ours} against {kernel}");
        run
    })
}

pub fn runs(program: &str, name: &str) -> [Run; 2] {
    runs_ending(&scene(program, name), Outcome::Exited(0))
}

pub fn events(run: &Run) -> impl Iterator<Item = &Event> {
    run.recording.entries.iter().map(|entry| &entry.event)
}

pub fn count(run: &Run, wanted: &Event) -> usize {
    events(run).filter(|&event| event == wanted).count()
}

/// The mappings that were made with a length of `pages`.
pub fn mappings(run: &Run, pages: u64) -> impl Iterator<Item = (PageRange, Mapping)> {
    events(run).filter_map(move |event| match *event {
        Event::Map(range, mapping) if range.len() == Pages(pages) => Some((range, mapping)),
        _ => None,
    })
}

/// The range of the first of them.
pub fn range(run: &Run, pages: u64) -> PageRange {
    mappings(run, pages).next().expect("a mapping of that length").0
}

/// Each event, with its process and that process's state just before it.
pub fn replay(run: &Run, mut visit: impl FnMut(ProcessId, &AddressSpace, &Event)) {
    let mut spaces = HashMap::from([(ProcessId(0), AddressSpace::default())]);
    for entry in &run.recording.entries {
        let space = spaces.get_mut(&entry.process).unwrap();
        visit(entry.process, space, &entry.event);
        space.apply(&entry.event);
        if entry.event == Event::Fork {
            let child = space.forked();
            spaces.insert(ProcessId(spaces.len() as u32), child);
        }
    }
}

/// The state of `process` just before the last of its events that `is_wanted`.
pub fn before(run: &Run, process: u32, is_wanted: impl Fn(&Event) -> bool) -> AddressSpace {
    let mut found = None;
    replay(run, |id, space, event| {
        if id == ProcessId(process) && is_wanted(event) {
            found = Some(space.clone());
        }
    });
    found.expect("such an event")
}

pub fn at_exit(run: &Run, process: u32) -> AddressSpace {
    before(run, process, |event| *event == Event::Exit)
}

pub fn touched(space: &AddressSpace, range: PageRange) -> u64 {
    space.touched_in(range).map(|run| run.len().0).sum()
}

/// Runs the calling test again, in a process and process group of its own, so that its signals
/// and streams disturb no other. Returns that run's output, or `None` inside it.
pub fn isolated(body: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "RINGFORT_TEST_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        body();
        return None;
    }
    // A shell's background job ignores SIGINT, and would hand that down.
    let mut again = Command::new("env");
    again.arg("--default-signal").arg(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    let output = again.env(MARK, "1").process_group(0).output().unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains(" 1 passed");
    assert!(passed, "{}", String::from_utf8_lossy(&output.stderr));
    Some(output)
}
