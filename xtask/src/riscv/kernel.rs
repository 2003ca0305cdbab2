//! Builds Linux from Debian's source, with the guard and without it.
//!
//! The user's cache keeps a tree for each source and compiler, with a folder of objects for each
//! variant. A change to our files rewrites only what differs, so Make rebuilds only that.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};
use ringfort_tests::cache::{self, Key};
use xshell::{Cmd, Shell, cmd};

use super::Build;
use crate::files;
use crate::packages::LINUX_SOURCE;

const COMPILER_PREFIX: &str = "riscv64-linux-gnu-";

/// Most of the archive, and nothing that our configuration reads.
const UNUSED: [&str; 8] = [
    "*.rst",
    "*.yaml",
    "*/boot/dts/*.dts*",
    "*/drivers/gpu/*.[ch]",
    "*/drivers/net/*/*.[ch]",
    "*/sound/soc/*.[ch]",
    "*/tools/perf",
    "*/tools/testing",
];

/// Without these the image would name the machine that built it, and when.
const ANONYMOUS: [(&str, &str); 4] = [
    ("KBUILD_BUILD_USER", "ringfort"),
    ("KBUILD_BUILD_HOST", "ringfort"),
    ("KBUILD_BUILD_VERSION", "1"),
    ("KBUILD_BUILD_TIMESTAMP", "Thu Jan  1 00:00:00 UTC 1970"),
];

const IMAGE: &str = "arch/riscv/boot/Image";

/// A kernel, and what it adds to `host/linux/config`.
struct Variant {
    name: &'static str,
    options: &'static str,
}

const GUARDED: Variant = Variant { name: "guarded", options: "CONFIG_RINGFORT=y\n" };
const PLAIN: Variant = Variant { name: "plain", options: "" };

pub fn guarded(build: &Build) -> Result<()> {
    files::copy(&build_tree(build)?.join(IMAGE), &build.shipped.join("Image"))
}

pub fn plain(build: &Build) -> Result<()> {
    let objects = Tree::lock(build)?.build(&PLAIN)?;
    files::copy(&objects.join(IMAGE), &build.for_tests.join("Image-plain"))
}

/// The guarded kernel's objects, brought up to date, against which modules are built.
pub fn build_tree(build: &Build) -> Result<PathBuf> {
    Tree::lock(build)?.build(&GUARDED)
}

/// The kept tree, which nobody else changes while this value lives.
struct Tree<'a> {
    shell: &'a Shell,
    /// Our patch, new files and configuration.
    ours: PathBuf,
    folder: PathBuf,
    _lock: File,
}

impl<'a> Tree<'a> {
    fn lock(build: &Build<'a>) -> Result<Self> {
        let shell = &build.workspace.shell;
        ensure!(
            Path::new(LINUX_SOURCE).exists(),
            "{LINUX_SOURCE} is missing: install linux-source-6.12"
        );
        let compiler = format!("{COMPILER_PREFIX}gcc");
        let version = cmd!(shell, "{compiler} --version")
            .read()
            .with_context(|| format!("cannot run {compiler}: install gcc-riscv64-linux-gnu"))?;
        let key = Key::default().with(cmd!(shell, "cksum {LINUX_SOURCE}").read()?).with(version);
        let folder = cache::get_or_build("linux", &key.with(UNUSED), |folder| {
            let source = shell.create_dir(folder.join("source"))?;
            let unused = UNUSED.map(|pattern| format!("--exclude={pattern}"));
            Ok(cmd!(shell, "tar -xf {LINUX_SOURCE} -C {source} --strip-components=1 {unused...}")
                .quiet()
                .run()?)
        })?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        Ok(Self { shell, ours: build.workspace.root().join("host/linux"), folder, _lock: lock })
    }

    /// Gives the variant's folder of objects.
    fn build(&self, variant: &Variant) -> Result<PathBuf> {
        let objects = self.folder.join(variant.name);
        let options = self.shell.read_file(self.ours.join("config"))? + variant.options;
        let key = Key::default()
            .with(&options)
            .with_files(&self.ours.join("guard.patch"))?
            .with_files(&self.ours.join("overlay"))?
            .to_string();
        // Modules are built from the source's headers, and another checkout may have changed them.
        self.patch()?;
        let stamp = objects.join("stamp");
        if fs::read_to_string(&stamp).is_ok_and(|built| built == key) {
            return Ok(objects);
        }

        eprintln!("Building the {} kernel in {}", variant.name, objects.display());
        files::write(&stamp, "")?;
        self.configure(&objects, &options)?;
        self.make(&objects)?.args(["Image", "modules"]).run()?;
        files::write(&stamp, &key)?;
        Ok(objects)
    }

    /// Makes the source Debian's, with just the present patch and new files.
    fn patch(&self) -> Result<()> {
        let (source, originals) = (self.folder.join("source"), self.folder.join("originals"));
        let patch = self.ours.join("guard.patch");
        for name in patched_files(&self.shell.read_file(&patch)?) {
            if !originals.join(name).exists() {
                files::copy(&source.join(name), &originals.join(name))?;
            }
        }

        let staged = self.shell.create_temp_dir()?;
        let staged = staged.path();
        cmd!(self.shell, "cp -RT {originals} {staged}").quiet().run()?;
        apply(self.shell, &patch, staged)?;
        files::copy(staged, &source)?;
        files::copy(&self.ours.join("overlay"), &source)
    }

    fn configure(&self, objects: &Path, options: &str) -> Result<()> {
        let wanted = objects.join("wanted.config");
        files::write(&wanted, options)?;
        self.make(objects)?.arg("allnoconfig").env("KCONFIG_ALLCONFIG", wanted).run()?;
        let config = self.shell.read_file(objects.join(".config"))?;
        let dropped = dropped_options(options, &config);
        ensure!(dropped.is_empty(), "Linux's configuration dropped {}", dropped.join(", "));
        Ok(())
    }

    fn make(&self, objects: &Path) -> Result<Cmd<'a>> {
        let source = self.folder.join("source");
        let jobs = thread::available_parallelism()?.to_string();
        let make = cmd!(self.shell, "make -s -j{jobs} -C {source} O={objects} ARCH=riscv");
        Ok(make.env("CROSS_COMPILE", COMPILER_PREFIX).envs(ANONYMOUS).quiet())
    }
}

/// A hunk may have moved, but one whose context has changed is for a person to judge.
fn apply(shell: &Shell, patch: &Path, folder: &Path) -> Result<()> {
    let flags = ["--strip=1", "--fuzz=0", "--force", "--no-backup-if-mismatch", "--reject-file=-"];
    let outcome =
        cmd!(shell, "patch {flags...} -d {folder} -i {patch}").ignore_status().output()?;
    ensure!(
        outcome.status.success(),
        "{} needs updating for this release of {LINUX_SOURCE}:\n{}{}",
        patch.display(),
        String::from_utf8_lossy(&outcome.stdout),
        String::from_utf8_lossy(&outcome.stderr),
    );
    Ok(())
}

fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| line.strip_prefix("+++ b/"))
}

/// Kconfig silently drops an option that it does not know, or whose dependencies are off.
fn dropped_options<'a>(wanted: &'a str, config: &str) -> Vec<&'a str> {
    let options = wanted.lines().filter(|line| line.starts_with("CONFIG_"));
    options.filter(|option| !config.lines().any(|line| line == *option)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_that_moved_applies_and_one_that_does_not_fit_is_named() -> Result<()> {
        let (shell, folder) = (Shell::new()?, tempfile::tempdir()?);
        let (patch, file) = (folder.path().join("patch"), folder.path().join("init.c"));
        fs::write(&patch, "--- a/init.c\n+++ b/init.c\n@@ -2,2 +2,3 @@\n one\n+hook\n two\n")?;

        fs::write(&file, "a\nb\none\ntwo\nc\n")?;
        apply(&shell, &patch, folder.path())?;
        assert_eq!(fs::read_to_string(&file)?, "a\nb\none\nhook\ntwo\nc\n");

        fs::write(&file, "a\none\nchanged\nc\n")?;
        let message = apply(&shell, &patch, folder.path()).unwrap_err().to_string();
        for part in ["needs updating", "init.c", "Hunk #1 FAILED"] {
            assert!(message.contains(part), "{message}");
        }
        Ok(())
    }

    #[test]
    fn an_option_that_is_off_or_changed_is_named() {
        let wanted = "# Harts\nCONFIG_SMP=y\nCONFIG_NR_CPUS=8\n\nCONFIG_RINGFORT=y\n";
        let config = "CONFIG_SMP=y\nCONFIG_NR_CPUS=80\n# CONFIG_RINGFORT is not set\n";
        assert_eq!(dropped_options(wanted, config), ["CONFIG_NR_CPUS=8", "CONFIG_RINGFORT=y"]);
    }
}
