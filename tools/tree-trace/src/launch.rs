//! QEMU's command line for a program, and the plugin's part of it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::{Architecture, CoreShape, Program, Shape};

/// All that the plugin is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    /// Its own file, for the programs that the traced one starts.
    pub plugin: PathBuf,
    /// Where the model listens.
    pub socket: PathBuf,
    /// The core that each thread has.
    pub core: CoreShape,
}

/// A process to start.
#[derive(Clone, Debug)]
pub struct Launch {
    /// From QEMU's path on.
    pub arguments: Vec<OsString>,
    /// All its variables, each as `NAME=VALUE`.
    pub environment: Vec<OsString>,
}

impl Setup {
    /// The plugin's arguments, each as `NAME=VALUE`.
    pub fn arguments(&self) -> [OsString; 4] {
        let path =
            |name: &str, path: &PathBuf| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let shape = |name, shape: Shape| format!("{name}{}/{}", shape.entries(), shape.ways());
        [
            path("plugin=", &self.plugin),
            path("socket=", &self.socket),
            shape("cache=", self.core.cache).into(),
            shape("tlb=", self.core.tlb).into(),
        ]
    }

    /// Reads what [`Self::arguments`] gives.
    pub fn parse(arguments: &[&[u8]]) -> Option<Self> {
        let value = |name: &str| arguments.iter().find_map(|it| it.strip_prefix(name.as_bytes()));
        let path = |name| value(name).map(|path| OsStr::from_bytes(path).into());
        let shape = |name| {
            let (entries, ways) = str::from_utf8(value(name)?).ok()?.split_once('/')?;
            Shape::new(entries.parse().ok()?, ways.parse().ok()?)
        };
        let core = CoreShape { cache: shape("cache=")?, tlb: shape("tlb=")? };
        Some(Self { plugin: path("plugin=")?, socket: path("socket=")?, core })
    }

    /// How to run `program` under the plugin, with these variables.
    pub fn launch(&self, program: Program, mut environment: Vec<OsString>) -> Launch {
        let file = OsString::from_iter(["file=".as_ref(), self.plugin.as_os_str()]);
        let options: Vec<_> =
            [file].iter().chain(&self.arguments()).map(|it| escaped(it)).collect();
        let mut arguments =
            vec![program.qemu.into(), "-plugin".into(), options.join(OsStr::new(","))];

        // With this feature libc fills memory with `rep stosb`, which QEMU runs a byte at a time.
        let chosen = environment.iter().any(|it| it.as_bytes().starts_with(b"QEMU_CPU="));
        if program.architecture == Architecture::X86_64 && !chosen {
            arguments.extend(["-cpu".into(), "max,erms=off".into()]);
        }

        // These are for the program's loader, and not for QEMU's. `-E` would split one at a comma.
        let for_loader = |variable: &mut OsString| {
            variable.as_bytes().starts_with(b"LD_") && !variable.as_bytes().contains(&b',')
        };
        arguments.extend(environment.extract_if(.., for_loader).flat_map(|it| ["-E".into(), it]));

        let mut own = program.arguments.into_iter();
        arguments.extend(["-0".into(), own.next().unwrap_or_default(), "--".into()]);
        arguments.extend([program.file.into()].into_iter().chain(own));
        Launch { arguments, environment }
    }
}

/// QEMU parts options with a comma, and reads two as a comma in a value.
fn escaped(option: &OsStr) -> OsString {
    let parts: Vec<_> = option.as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec(parts.join(&b",,"[..]))
}
