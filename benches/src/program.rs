//! Runs a built workload, natively or under the recorder, and keeps its latest recording.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::MetadataCommand;
use ringfort_base::Pages;
use ringfort_record::{Confinement, Options, Outcome, Recording, Run};
use ringfort_tests::cache::{Key, Slot};
use xshell::Shell;

use crate::observe::{Observed, observe};
use crate::toolchain::Toolchain;
use crate::{Scale, Workload, cpu, redis};

/// The code that decides how a workload is compiled.
const BUILDER: &str = "benches/src/toolchain.rs";
/// The code that decides what is in a cached recording.
const RECORDER: [&str; 3] = ["tools/record/src", "trusted/base/src", "benches/src/program.rs"];

const RECORDING_FILE: &str = "recording";
const MEASUREMENTS_FILE: &str = "measurements.json";

/// A successful run under the recorder.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// The recording.
    pub recording: Recording,
    /// Where the cache keeps it.
    pub path: PathBuf,
    /// The peak anonymous memory in that run, by the kernel's own count.
    pub kernel_peak_anonymous: Pages,
    /// The CPU time that the program and the recorder took together.
    pub cpu_time: Duration,
}

/// A workload that is ready to run at one scale. What it prints goes to standard error.
///
/// CPU time is counted for the whole process, less the Redis client, so it is only right while no
/// other thread is busy.
#[derive(Debug)]
pub struct Program {
    workload: Workload,
    scale: Scale,
    command: Vec<OsString>,
    recording_folder: PathBuf,
    recording_key: Key,
}

impl Program {
    pub(crate) fn build(workload: &Workload, scale: Scale) -> Result<Self> {
        let workspace =
            MetadataCommand::new().current_dir(env!("CARGO_MANIFEST_DIR")).no_deps().exec()?;
        let root = workspace.workspace_root.as_std_path();
        let cache = workspace.target_directory.as_std_path().join("workloads").join(workload.name);
        let (source, built) = (root.join(workload.source), cache.join("build"));

        let (sh, toolchain) = (Shell::new()?, workload.toolchain);
        let key = (Key::default().with(workload).with(toolchain.version(&sh)?))
            .with_files(toolchain.inputs(&source))?
            .with_files(&root.join(BUILDER))?;
        let slot = Slot::lock(&built, &key)?;
        slot.fill_if_stale(|| toolchain.compile(&sh, &source, &built))?;

        Ok(Self {
            workload: *workload,
            scale,
            command: toolchain.command(&source, &built),
            recording_folder: cache.join(format!("recorded-{}", scale.argument())),
            recording_key: RECORDER
                .iter()
                .try_fold(key, |key, at| key.with_files(&root.join(at)))?,
        })
    }

    /// The command that runs it, unless it is Redis, which needs a client.
    pub fn command_line(&self) -> Vec<OsString> {
        let arguments = self.workload.arguments.iter().map(OsString::from);
        let scale = [self.scale.argument().into()];
        self.command.iter().cloned().chain(arguments).chain(scale).collect()
    }

    /// Runs the program without the recorder, and returns the CPU time that it took.
    pub fn run_native(&self) -> Result<Duration> {
        let timed = self.time(&launch_native);
        Ok(timed.with_context(|| format!("cannot run {}", self.workload.name))?.1)
    }

    /// Runs the program without the recorder, with these variables set.
    pub fn observe(&self, variables: &[(&str, OsString)]) -> Result<Observed> {
        let timed = self.time(&|command, started| observe(command, variables, &started));
        Ok(timed.with_context(|| format!("cannot run {}", self.workload.name))?.0)
    }

    /// Records the program afresh, and leaves the result in the cache.
    pub fn record(&self) -> Result<Recorded> {
        let slot = self.slot()?;
        self.record_into(&slot)?;
        self.load()
    }

    /// The cached recording. It is made first if there is none, or if the workload, its compiler
    /// or runtime, or the recorder has changed since.
    pub fn recorded(&self) -> Result<Recorded> {
        let slot = self.slot()?;
        if !slot.is_fresh() {
            self.record_into(&slot)?;
        }
        self.load()
    }

    /// Runs the program under `confinement`. It need not succeed.
    pub fn run_confined(&self, confinement: Confinement) -> Result<Run> {
        let timed = self.time(&|command, started| launch_traced(command, started, confinement));
        Ok(timed.with_context(|| format!("cannot run {}", self.workload.name))?.0)
    }

    fn slot(&self) -> Result<Slot> {
        Slot::lock(&self.recording_folder, &self.recording_key)
    }

    fn record_into(&self, slot: &Slot) -> Result<()> {
        let filled = slot.fill(|| {
            let (run, cpu_time) = self.time(&launch_recorded)?;
            run.recording.write(fs::File::create(self.recording_folder.join(RECORDING_FILE))?)?;
            let measurements = serde_json::to_vec(&(run.kernel_peak_anonymous.0, cpu_time))?;
            Ok(fs::write(self.recording_folder.join(MEASUREMENTS_FILE), measurements)?)
        });
        filled.with_context(|| format!("cannot record {}", self.workload.name))
    }

    fn load(&self) -> Result<Recorded> {
        let path = self.recording_folder.join(RECORDING_FILE);
        let recording = Recording::open(&path).with_context(|| path.display().to_string())?;
        let measurements = fs::read(self.recording_folder.join(MEASUREMENTS_FILE))?;
        let (kernel_peak, cpu_time) = serde_json::from_slice(&measurements)?;
        Ok(Recorded { recording, path, kernel_peak_anonymous: Pages(kernel_peak), cpu_time })
    }

    fn time<T>(&self, launch: Launch<T>) -> Result<(T, Duration)> {
        let before = cpu::family()?;
        let (result, client_time) = if let Toolchain::Redis = self.workload.toolchain {
            redis::serve(&self.command, self.scale, launch)?
        } else {
            let (started, _unheard) = mpsc::channel();
            (launch(&self.command_line(), started)?, Duration::ZERO)
        };
        Ok((result, cpu::family()?.saturating_sub(before + client_time)))
    }
}

/// Starts a command, sends its process ID and waits for its end. Fails unless it succeeded.
pub(crate) type Launch<'a, T> = &'a (dyn Fn(&[OsString], Sender<u32>) -> Result<T> + Sync);

#[expect(clippy::needless_pass_by_value, reason = "the signature is that of `Launch`")]
fn launch_native(command: &[OsString], started: Sender<u32>) -> Result<()> {
    let mut child = Command::new(&command[0]).args(&command[1..]).stdout(io::stderr()).spawn()?;
    // Only a client listens, and one that has gone has its own error to report.
    let _ = started.send(child.id());
    let status = child.wait()?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

fn launch_traced(command: &[OsString], started: Sender<u32>, limits: Confinement) -> Result<Run> {
    let options = Options {
        stdout_to_stderr: true,
        on_start: Some(Box::new(move |id| _ = started.send(id))),
        confinement: limits,
        ..Options::default()
    };
    Ok(ringfort_record::record(command, &options)?)
}

fn launch_recorded(command: &[OsString], started: Sender<u32>) -> Result<Run> {
    let run = launch_traced(command, started, Confinement::default())?;
    if let Some(blind_spot) = run.blind_spots.first() {
        bail!("{blind_spot}");
    }
    // A run that the user stopped has not failed, but it is no whole run to measure either.
    let outcome = run.recording.outcome;
    ensure!(outcome == Outcome::Exited(0), "it ended with {outcome:?}");
    Ok(run)
}
