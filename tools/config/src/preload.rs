//! How a Gramine manifest loads the preload library. It takes four things:
//!
//! | Key | Holds |
//! |---|---|
//! | `loader.env.LD_PRELOAD` | The library's path in the enclave, among any others |
//! | `fs.mounts` | The host's file at that path |
//! | `sgx.trusted_files` | That file, so that its hash is measured |
//! | `loader.env.RINGFORT_POLICY` | The policy, which is measured too |

use std::path::{Path, PathBuf};

use ringfort_pages::{Policy, Route, RouteError};

use crate::Runtime;
use crate::environment::{Variable, quote, variables};
use crate::side::Side;
use crate::sides::Sides;
use crate::syntax::{Element, Entry, child};

/// The library's file name, by which it is known wherever it is.
pub const NAME: &str = Route::Preload.library();
/// Where an edit mounts it. No other mount can hide a file at the root.
pub const MOUNT: &str = "/libringfort-preload.so";
pub const LD_PRELOAD: &str = "LD_PRELOAD";
pub const POLICY: &str = "RINGFORT_POLICY";
pub const MOUNTS: &str = "fs.mounts";
pub const TRUSTED_FILES: &str = "sgx.trusted_files";

/// The preload library, as a manifest should have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preload {
    /// Its file on the host.
    pub library: String,
    /// Its policy.
    pub policy: Policy,
}

/// The preload library, as a manifest has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preloaded {
    /// Its file on the host, if the manifest spells that out.
    pub library: Option<String>,
    /// Its policy: the default, unless the manifest spells out one that the library takes.
    pub policy: Policy,
    /// The line of `LD_PRELOAD`.
    pub line: usize,
}

impl Preload {
    /// What a manifest needs, in its syntax, for a person to merge into one.
    pub fn snippet(&self) -> String {
        let quote = |text: &str| quote(Runtime::Gramine, text);
        let uri = quote(&self.uri());
        Runtime::Gramine.dialect().syntax().snippet(&[
            (&key(LD_PRELOAD), quote(MOUNT)),
            (&key(POLICY), quote(&self.policy.to_string())),
            (MOUNTS, format!("[{{ path = {}, uri = {uri} }}]", quote(MOUNT))),
            (TRUSTED_FILES, format!("[{uri}]")),
        ])
    }

    pub(crate) fn uri(&self) -> String {
        format!("file:{}", self.library)
    }
}

pub fn preloaded(sides: &Sides) -> Option<Preloaded> {
    let (side, (path, entry)) = sides.all.iter().find_map(|side| Some((side, loaded(side)?)))?;
    Some(Preloaded {
        library: match host_file(side, path) {
            HostFile::Known(file) => Some(file),
            HostFile::Unknown | HostFile::Unmounted => None,
        },
        policy: policy(side).and_then(Result::ok).unwrap_or(Route::Preload.default_policy()),
        line: side.line(entry),
    })
}

/// What the library will make of the policy, if the file spells one out.
pub fn policy(side: &Side) -> Option<Result<Policy, RouteError>> {
    let Variable { value, entry, .. } = variable(side, POLICY)?;
    let text = value.filter(|text| side.is_known(&entry.value) && !text.contains("{{"))?;
    Some(Route::Preload.parse(text))
}

/// The key of the variable `name`.
pub fn key(name: &str) -> String {
    child("loader.env", name)
}

/// The keys to watch when reading a manifest that has the library, or is to get it.
pub fn watched() -> [String; 4] {
    [key(LD_PRELOAD), key(POLICY), MOUNTS.into(), TRUSTED_FILES.into()]
}

pub fn variable<'a>(side: &'a Side, name: &str) -> Option<Variable<'a>> {
    variables(Runtime::Gramine, side).into_iter().rfind(|found| found.name == name)
}

/// The library's path in `LD_PRELOAD`, which `ld.so` splits at spaces and colons.
pub fn loaded(side: &Side) -> Option<(&str, &Entry)> {
    let Variable { value, entry, .. } = variable(side, LD_PRELOAD)?;
    Some((value?.split([' ', ':']).find(|path| is_library(path))?, entry))
}

pub fn is_library(path: &str) -> bool {
    path.rsplit(['/', ':']).next() == Some(NAME)
}

/// The key through which the program may get variables that the manifest does not show.
pub fn other_environment(side: &Side) -> Option<&Entry> {
    let host = side.find("loader.insecure__use_host_env");
    host.filter(|entry| side.written(entry) != "false").or_else(|| side.find("loader.env_src_file"))
}

/// The URI of a mount or of a trusted file.
pub fn uri(element: &Element) -> Option<(&str, &Entry)> {
    element.field("uri").or_else(|| element.field(""))
}

/// What the host serves at a path in the enclave.
pub enum HostFile {
    Known(String),
    /// It depends on the build, or on a search of `LD_LIBRARY_PATH`.
    Unknown,
    /// It is under the root, which is the folder that Gramine is started in.
    Unmounted,
}

/// A later mount hides an earlier one.
pub fn host_file(side: &Side, path: &str) -> HostFile {
    let is_plain = variable(side, LD_PRELOAD).is_some_and(|it| side.is_known(&it.entry.value));
    if !path.starts_with('/') || side.values.partial || !(is_plain || path == MOUNT) {
        return HostFile::Unknown;
    }
    let mut unmatched =
        if side.find("fs.root").is_some() { HostFile::Unknown } else { HostFile::Unmounted };
    for mount in side.list(MOUNTS).iter().rev() {
        let Some((point, entry)) = mount.field("path") else { continue };
        if !side.is_known(&entry.value) && path != MOUNT {
            unmatched = HostFile::Unknown;
        } else if let Ok(rest) = Path::new(path).strip_prefix(point) {
            let known = uri(mount).filter(|(_, entry)| side.is_known(&entry.value));
            let Some(base) = known.and_then(|(uri, _)| uri.strip_prefix("file:")) else {
                return HostFile::Unknown;
            };
            let file: PathBuf = Path::new(base).components().chain(rest.components()).collect();
            return HostFile::Known(file.to_string_lossy().into());
        }
    }
    unmatched
}

/// Whether the list of trusted files spells out `file`, or a folder above it.
pub fn is_trusted(side: &Side, file: &str) -> bool {
    let covers = |(uri, entry): (&str, &Entry)| {
        let listed = uri.strip_prefix("file:").filter(|_| side.is_known(&entry.value));
        listed.is_some_and(|listed| plain(file).starts_with(plain(listed)))
    };
    side.list(TRUSTED_FILES).iter().filter_map(uri).any(covers)
}

fn plain(path: &str) -> &Path {
    Path::new(path.trim_start_matches("./"))
}
