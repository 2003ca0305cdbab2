//! Runs a program under QEMU and the plugin, and plays its trace as it comes. Nothing is stored.

use std::ffi::{OsStr, OsString};
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::{self, Path};
use std::process::{Child, Command, ExitStatus};
use std::{env, fs, io, thread};

use ringfort_tree_trace::{Batch, Launch, Program, Setup};
use tempfile::TempDir;

use crate::{Error, Hardware, Replay, Trace};

/// The plugin's file, in `lib/ringfort`.
pub const PLUGIN: &str = "libringfort-tree-plugin.so";

/// A socket's path has at most 107 bytes.
const LONGEST_FOLDER: usize = 80;

/// A program that is running under QEMU.
pub struct Tracer {
    qemu: Child,
    socket: UnixDatagram,
    hardware: Hardware,
    _folder: TempDir,
}

impl Tracer {
    /// Starts a program with this process's variables and input. All its output goes to standard
    /// error.
    ///
    /// # Errors
    /// [`Error::System`].
    pub fn start(program: Program, plugin: &Path, hardware: Hardware) -> Result<Self, Error> {
        let temporary = path::absolute(env::temp_dir()).ok();
        let temporary =
            temporary.filter(|it| it.as_os_str().len() <= LONGEST_FOLDER && it.is_dir());
        let folder = tempfile::Builder::new()
            .prefix("ringfort")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(temporary.unwrap_or_else(|| "/tmp".into()))?;
        let (plugin, address) = (path::absolute(plugin)?, folder.path().join("trace"));
        let socket = UnixDatagram::bind(&address)?;

        let variables = env::vars_os().map(|(name, value)| [name, value].join(OsStr::new("=")));
        let setup = Setup { plugin, socket: address, core: hardware.core };
        let Launch { arguments, environment } = setup.launch(program, variables.collect());
        let mut command = Command::new(&arguments[0]);
        command.args(&arguments[1..]).env_clear().envs(environment.iter().filter_map(split));
        Ok(Self { qemu: command.stdout(io::stderr()).spawn()?, socket, hardware, _folder: folder })
    }

    /// The program's first process.
    pub fn id(&self) -> u32 {
        self.qemu.id()
    }

    /// Plays the trace until that process ends. Any that outlive it run on, unseen.
    ///
    /// # Errors
    /// Any. The program still runs to its end.
    pub fn finish(mut self) -> Result<(Trace, ExitStatus), Error> {
        let (socket, mut replay) = (&self.socket, Replay::new(self.hardware));
        let (played, status) = thread::scope(|scope| {
            let player = scope.spawn(|| {
                let mut outcome = Ok(());
                // After an error it goes on reading, or a sender would wait for ever.
                receive(socket, |datagram| {
                    if outcome.is_ok() {
                        outcome = replay.play(datagram);
                    }
                })?;
                outcome
            });
            let status = self.qemu.wait();
            // What has been sent can still be read, and then comes an end.
            let status = socket.shutdown(Shutdown::Read).and(status);
            (player.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), status)
        });
        played?;
        match replay.finish() {
            Trace { programs: 0, .. } => Err(Error::PluginRefused),
            Trace { counts, .. } if counts.instructions == 0 => Err(Error::NotLoaded),
            trace => Ok((trace, status?)),
        }
    }
}

fn receive(socket: &UnixDatagram, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; Batch::MOST_BYTES];
    loop {
        match socket.recv(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => take(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

fn split(variable: &OsString) -> Option<(&OsStr, &OsStr)> {
    let mut parts = variable.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    parts.next().zip(parts.next())
}
