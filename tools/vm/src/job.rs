//! One boot of the machine, to run one command as root.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use ringfort_guest::{Order, paths};

use crate::initramfs::{memory_file, name_for_child};
use crate::installed::require;
use crate::{
    Captured, Changes, Error, Firmware, Folder, Initramfs, Installed, Machine, Outcome, Streams,
    session,
};

/// A panic resets the machine at once, which ends QEMU. Debian's kernel would test its ciphers in the
/// background while the job runs, and those instructions would be counted as the job's.
const COMMAND_LINE: &str = "console=ttyS0 quiet panic=-1 cryptomgr.notests";

/// Where [`Job::enclave`] puts its program.
const PROGRAM: &str = "/run/program";
/// Where [`Job::copies`] puts its manifest.
const MANIFEST: &str = "/run/manifest";
/// Where [`Job::servers`] puts its files, with more after it.
const SERVER: &str = "/run/server";

/// A command for the guest, with the machine and the files that it needs.
///
/// It runs in `/work`, with the driver loaded. `/bin` has the usual commands and `ringfort-run`.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run` or `output`"]
pub struct Job {
    /// What it runs on. The job supplies the initramfs, and adds to the command line.
    pub machine: Machine,
    installed: Installed,
    order: Order,
    files: Vec<(PathBuf, Source)>,
    folder: Option<PathBuf>,
    limit: Option<Duration>,
    has_driver: bool,
}

/// A program that runs in an enclave beside a job's own.
#[derive(Clone, Debug)]
pub struct Server {
    /// The contents of its file.
    pub program: Vec<u8>,
    /// Its name and its arguments.
    pub command: Vec<OsString>,
    /// Its owner's manifest, which makes it a copy.
    pub manifest: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
enum Source {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Job {
    /// Runs a program of the guest's, with arguments.
    pub fn command(
        installed: &Installed,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().into());
        let command = [program.into()].into_iter().chain(arguments).collect();
        Self {
            machine: installed.machine(),
            installed: installed.clone(),
            order: Order { command, ..Order::default() },
            files: Vec::new(),
            folder: None,
            limit: None,
            has_driver: true,
        }
    }

    /// Runs a shell script, which stops at its first failure.
    pub fn script(installed: &Installed, script: &str) -> Self {
        Self::command(installed, "sh", ["-ec", script])
    }

    /// Runs `program` in an enclave. `command` is its name and its arguments. Given a `nonce`, the
    /// outcome has a report of the enclave as it was loaded.
    pub fn enclave(
        installed: &Installed,
        program: Vec<u8>,
        command: &[OsString],
        nonce: Option<&[u8; 32]>,
    ) -> Self {
        let nonce = nonce.map(hex::encode);
        let report = nonce.iter().flat_map(|nonce| ["--nonce", nonce, "--report", paths::REPORT]);
        let options = report.chain(["--file", PROGRAM, "--"]).map(OsStr::new);
        let arguments = options.chain(command.iter().map(OsString::as_os_str));
        Self::command(installed, paths::RUNNER, arguments).file(PROGRAM, program)
    }

    /// Only creates an enclave of `program`, and prints how many instructions that took.
    pub fn creation(installed: &Installed, program: Vec<u8>) -> Self {
        Self::command(installed, paths::RUNNER, ["--time-creation", PROGRAM])
            .file(PROGRAM, program)
            .counting()
    }

    /// Makes a job of [`Self::enclave`] run `count` forks, under their owner's `manifest`. One of
    /// [`Self::creation`] goes on to print the median and the mean instructions of those forks.
    pub fn copies(mut self, count: u32, manifest: &[u8]) -> Self {
        let options = ["--copies", &count.to_string(), "--manifest", MANIFEST].map(OsString::from);
        self.order.command.splice(1..1, options);
        self.file(MANIFEST, manifest)
    }

    /// Lets the program of [`Self::enclave`], or each copy, hold only this much secure memory.
    pub fn enclave_size(mut self, bytes: u64) -> Self {
        self.order.command.splice(1..1, ["--enclave-size".into(), bytes.to_string().into()]);
        self
    }

    /// Makes a job of [`Self::enclave`] first start these servers, in order.
    pub fn servers(mut self, servers: Vec<Server>) -> Self {
        let mut options = Vec::<OsString>::new();
        for (number, Server { program, command, manifest }) in servers.into_iter().enumerate() {
            let flags = iter::once("--server").chain(iter::repeat("--server-arg"));
            options.extend(flags.zip(command).flat_map(|(flag, word)| [flag.into(), word]));
            for (kind, bytes) in [("file", Some(program)), ("manifest", manifest)] {
                let Some(bytes) = bytes else { continue };
                let path = format!("{SERVER}-{number}-{kind}");
                options.extend([format!("--server-{kind}").into(), path.clone().into()]);
                self = self.file(path, bytes);
            }
        }
        self.order.command.splice(1..1, options);
        self
    }

    /// Gives the guest a file at the absolute `path`, which it may run.
    pub fn file(mut self, path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), Source::Bytes(bytes.into())));
        self
    }

    /// The same, with the contents of the file `from`.
    pub fn copy(mut self, path: impl Into<PathBuf>, from: impl Into<PathBuf>) -> Self {
        self.files.push((path.into(), Source::File(from.into())));
        self
    }

    /// Copies `folder` to the working folder, and asks for the changes to it.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.order.environment.push((name.into(), value.into()));
        self
    }

    /// Stops the command after this much real time. Booting does not count.
    pub fn limit(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Leaves out the driver and the runtime, as a kernel without the guard needs.
    pub fn without_driver(self) -> Self {
        Self { has_driver: false, ..self }
    }

    /// Sets the machine's memory.
    pub const fn ram_mib(mut self, ram_mib: u64) -> Self {
        self.machine.ram_mib = ram_mib;
        self
    }

    /// Sets its number of harts.
    pub const fn harts(mut self, harts: u32) -> Self {
        self.machine.harts = harts;
        self
    }

    /// Makes the guest's nanoseconds count its instructions.
    pub const fn counting(mut self) -> Self {
        self.machine.counting = true;
        self
    }

    /// Boots another firmware.
    pub fn firmware(mut self, firmware: Firmware) -> Self {
        self.machine.firmware = firmware;
        self
    }

    /// Boots another kernel.
    pub fn kernel(mut self, kernel: impl Into<PathBuf>) -> Self {
        self.machine.kernel = kernel.into();
        self
    }

    /// Boots the machine, and returns when it is gone.
    ///
    /// # Errors
    ///
    /// If it cannot be started.
    pub fn run(mut self, streams: Streams) -> Result<Outcome, Error> {
        // Sizes are checked before anything is computed from them.
        self.machine.command()?;
        let Machine { firmware, kernel, .. } = &self.machine;
        require(&[&firmware.first_stage, &firmware.monitor, kernel, &self.installed.initramfs()])?;
        streams.describe(&mut self.order)?;
        let (initramfs, changes) = self.pack(&streams)?;
        self.machine.initramfs = Some(name_for_child(&initramfs)?);
        self.machine.command_line = format!("{COMMAND_LINE} {}", self.machine.command_line);
        session::run(self.machine.command()?, streams, self.limit, changes)
    }

    /// Runs the job on `input`, keeps its outputs, and applies the changes to its folder.
    ///
    /// # Errors
    ///
    /// If the machine cannot be started, or the changes cannot be written.
    pub fn output(self, input: &[u8]) -> Result<Captured, Error> {
        let (mut source, output, errors) = (memory_file()?, memory_file()?, memory_file()?);
        source.write_all(input).and_then(|()| source.rewind())?;
        let streams =
            Streams { input: source, output: output.try_clone()?, errors: errors.try_clone()? };
        let mut outcome = self.run(streams)?;
        let troubles = outcome.changes.take().map(Changes::apply).transpose()?.unwrap_or_default();
        let contents = |mut file: File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
        };
        Ok(Captured { outcome, stdout: contents(output)?, stderr: contents(errors)?, troubles })
    }

    fn pack(&mut self, streams: &Streams) -> Result<(File, Option<Changes>), Error> {
        let read = |path: &Path| fs::read(path).map_err(|error| Error::Read(path.into(), error));
        let ram = self.machine.ram_mib << 20;
        let mut initramfs = Initramfs::new(ram)?;
        initramfs.archive.append(&read(&self.installed.initramfs())?)?;
        if self.has_driver {
            let (driver, runtime) = (self.installed.driver(), self.installed.runtime());
            require(&[&driver, &runtime])?;
            initramfs.add(paths::DRIVER.as_ref(), &read(&driver)?)?;
            initramfs.add(paths::RUNTIME.as_ref(), &read(&runtime)?)?;
        }
        for (path, source) in self.files.drain(..) {
            match source {
                Source::Bytes(bytes) => initramfs.add(&path, &bytes)?,
                Source::File(from) => initramfs.add(&path, &read(&from)?)?,
            }
        }
        let folder =
            self.folder.as_deref().map(|it| Folder::pack(it, &mut initramfs)).transpose()?;
        self.order.chunks = folder.as_ref().map(Folder::digests);
        let input = streams.early_input(initramfs.left().min(ram / 16));
        if !input.is_empty() {
            initramfs.archive.file(paths::INPUT.as_ref(), 0o600, 0, &input)?;
        }
        self.order.now = UNIX_EPOCH.elapsed().unwrap_or_default();
        // The order comes last, so a guest that finds it has found everything.
        initramfs.archive.file(paths::ORDER.as_ref(), 0o600, 0, &self.order.to_bytes())?;
        Ok((initramfs.finish()?, folder.map(|folder| Changes::to(folder, ram))))
    }
}
