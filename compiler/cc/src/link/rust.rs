//! The user's stores in Rust. A program can hold only one Rust static library, so they are compiled
//! into the runtime, from its installed source.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::settings::Code;
use crate::tree::{Language, Tree, on_path};
use crate::{process, seal};

const MANIFEST: &str = r#"[workspace]

[package]
name = "ringfort-custom"
version = "0.0.0"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]
"#;

/// Settings of the surrounding build, which are meant for the program and not for the runtime.
const FOREIGN: &[&str] = &[
    "CARGO_BUILD_TARGET",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_MAKEFLAGS",
    "CFLAGS",
    "HOST_CC",
    "HOST_CFLAGS",
    "MAKEFLAGS",
    "MFLAGS",
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
];

/// The runtime with the crates that `stores` name, or `None` if they name none.
pub fn runtime(tree: &Tree, stores: &[Code], hosted: bool) -> Result<Option<PathBuf>> {
    let named = stores.iter().filter_map(|code| Some(code.folder.join(code.rust_crate.as_ref()?)));
    let crates = named.map(|folder| Crate::read(&folder)).collect::<Result<BTreeSet<_>>>()?;
    if crates.is_empty() {
        return Ok(None);
    }
    let built = build(tree, &crates, hosted);
    built.map(Some).context("cannot compile the Rust stores into the runtime")
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Crate {
    package: String,
    folder: PathBuf,
}

impl Crate {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("Cargo.toml");
        let manifest = toml(&path)?;
        let package = manifest.get("package").and_then(|table| table.get("name")?.as_str());
        let package = package.with_context(|| format!("{} names no package", path.display()))?;
        Ok(Self { package: package.into(), folder: folder.canonicalize()? })
    }
}

fn build(tree: &Tree, crates: &BTreeSet<Crate>, hosted: bool) -> Result<PathBuf> {
    let cargo = on_path("cargo").context("cargo is not on PATH; install Rust")?;
    let source = tree.part("rust")?;
    let manifest = manifest(&source, crates, hosted)?;
    let mut key = DefaultHasher::new();
    manifest.hash(&mut key);
    let folder = cache()?.join(format!("runtime-{:016x}", key.finish()));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;

    // Parallel links take turns. Cargo decides whether anything has changed since the last.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if !folder.join("Cargo.toml").exists() {
        eprintln!("ringfort-cc: compiling the runtime with Rust stores in {}", folder.display());
        let mut root = String::from("#![no_std]\nuse ringfort_runtime as _;\n");
        (0..crates.len()).try_for_each(|index| writeln!(root, "use store{index} as _;"))?;
        fs::write(folder.join("lib.rs"), root)?;
        // The runtime's own libraries stay at the versions with which it was tested.
        fs::write(folder.join("Cargo.lock"), fs::read(source.join("Cargo.lock"))?)?;
        fs::write(folder.join("Cargo.new"), manifest)?;
        fs::rename(folder.join("Cargo.new"), folder.join("Cargo.toml"))?;
    }
    let mut command = Command::new(cargo);
    command.args(["build", "--quiet", "--profile=runtime", "--target-dir=target"]);
    for name in FOREIGN {
        command.env_remove(name);
    }
    if !hosted {
        command.env("RUSTFLAGS", "-Ctarget-feature=+aes");
    }
    // `CC` is likely to be this wrapper.
    command.env("CC", tree.clang(Language::C)?);
    process::finish(command.current_dir(&folder).stdout(io::stderr()))?;

    let built = folder.join("target/runtime/libringfort_custom.a");
    let sealed = folder.join("libringfort.a");
    let modified = |path: &Path| path.metadata().and_then(|data| data.modified()).ok();
    if modified(&sealed) <= modified(&built) {
        seal(&tree.lld()?, &built, &sealed)?;
    }
    Ok(sealed)
}

fn manifest(source: &Path, crates: &BTreeSet<Crate>, hosted: bool) -> Result<String> {
    let mut runtime = dependency(&source.join("trusted/runtime"))?;
    runtime.insert("default-features", hosted.into());
    let features = ["standalone"].into_iter().chain((!hosted).then_some("fixed-cpu"));
    runtime.insert("features", features.collect::<Value>());
    let mut text = format!("{MANIFEST}\n[dependencies]\nringfort-runtime = {runtime}\n");
    for (index, Crate { package, folder }) in crates.iter().enumerate() {
        let mut store = dependency(folder)?;
        store.insert("package", package.into());
        writeln!(text, "store{index} = {store}")?;
    }
    let stores = dependency(&source.join("trusted/stores"))?;
    writeln!(text, "\n[patch.crates-io]\nringfort-stores = {stores}")?;

    let mut manifest: DocumentMut = text.parse()?;
    let profiles = toml(&source.join("Cargo.toml"))?.remove("profile");
    manifest.insert("profile", profiles.unwrap_or(Item::None));
    Ok(manifest.to_string())
}

fn dependency(folder: &Path) -> Result<InlineTable> {
    let path = folder.to_str();
    let path = path.with_context(|| format!("Cargo cannot name the path {}", folder.display()))?;
    Ok(InlineTable::from_iter([("path", path)]))
}

fn toml(path: &Path) -> Result<DocumentMut> {
    let read = || anyhow::Ok(fs::read_to_string(path)?.parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn cache() -> Result<PathBuf> {
    let configured =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder; set XDG_CACHE_HOME")?.join("ringfort"))
}
