//! Runs clang-tidy on every idle core, and not again on a file that it has found clean.
//!
//! A clean result is remembered in the user's cache under a hash of all that it depends on in the
//! project. The hash holds no absolute path, so a fresh clone has the benefit too.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};
use ringfort_tests::cache::{self, Key};
use xshell::cmd;

use crate::sources::Sources;
use crate::stage;
use crate::workspace::Workspace;

const TIDY: &str = "clang-tidy-19";
const PASS: &str = "compiler/pass";
/// Code that needs a built kernel's headers. That build treats every warning as an error.
const KERNEL: &str = "host/linux";
/// The same, with the headers of Debian 13's Mbed TLS.
const TLS: &str = "examples/tls";

/// Without the last, each file ends in a count of the warnings hidden in system headers.
const FLAGS: [&str; 3] = ["-Wall", "-Wextra", "-fno-caret-diagnostics"];
const PROGRAM_FLAGS: [&str; 3] = ["-D_GNU_SOURCE", "-D__RINGFORT__=1", "-Iinclude"];

/// Source files that are checked as one translation unit.
pub struct Unit<'a> {
    files: Vec<&'a Path>,
    flags: Vec<String>,
    /// The file whose existence says that they are clean.
    mark: PathBuf,
}

/// The units that are not known to be clean.
pub fn unchecked<'a>(workspace: &Workspace, sources: &'a Sources) -> Result<Vec<Unit<'a>>> {
    let (sh, root) = (&workspace.shell, workspace.root());
    let marks = sh.create_dir(cache::root()?.join("clang-tidy"))?;
    let pass_flags = stage::make_pass(workspace)?.arg("flags").read()?;
    let headers = sources.with_extension(&["h", "hpp", "inc", "def"]);

    let mut common = Key::default().with(cmd!(sh, "{TIDY} --version").read()?);
    common = common.with((FLAGS, PROGRAM_FLAGS));
    for config in sources.named(".clang-tidy") {
        common = common.with(config).with_files(&root.join(config))?;
    }
    let of_pass = common.clone().with(ringfort_abi::header().to_string());
    let of_pass = of_pass.with_files(&root.join(PASS).join("Makefile"))?;

    let unit = |files: &[&'a Path], key: &Key, flags: Vec<&str>| {
        let flags = flags.into_iter().map(String::from).collect();
        let key = key.clone().with(texts_read_by(root, files, &headers)?);
        anyhow::Ok(Unit { files: files.to_vec(), flags, mark: marks.join(key.to_string()) })
    };
    let mut files = sources.with_extension(&["c", "cpp"]);
    files.retain(|file| !file.starts_with(KERNEL) && !file.starts_with(TLS));
    let (pass, programs): (Vec<_>, _) = files.into_iter().partition(|file| file.starts_with(PASS));

    // Nearly all the time for a file of the pass goes on LLVM's headers, so they are read once.
    let mut units = vec![unit(&pass, &of_pass, pass_flags.split_whitespace().collect())?];
    for file in programs {
        let is_c = file.extension().is_some_and(|extension| extension == "c");
        let standard = if is_c { "-std=gnu17" } else { "-std=gnu++20" };
        units.push(unit(&[file], &common, [&PROGRAM_FLAGS[..], &[standard]].concat())?);
    }
    units.retain(|unit| !unit.mark.exists());
    Ok(units)
}

/// The files, and each of the project's `headers` that they may include, judging by its name.
fn texts_read_by<'a>(
    root: &Path,
    files: &[&'a Path],
    headers: &[&'a Path],
) -> Result<BTreeMap<&'a Path, String>> {
    let (mut texts, mut waiting) = (BTreeMap::new(), files.to_vec());
    while let Some(file) = waiting.pop() {
        if texts.contains_key(file) {
            continue;
        }
        let text = fs::read_to_string(root.join(file));
        let text = text.with_context(|| format!("cannot read {}", file.display()))?;
        let directives = text.lines().filter(|line| line.trim_start().starts_with('#'));
        for name in directives.filter_map(|line| line.split(['"', '<', '>']).nth(1)) {
            let name = Path::new(name).file_name();
            waiting.extend(headers.iter().filter(|header| header.file_name() == name));
        }
        texts.insert(file, text);
    }
    Ok(texts)
}

/// Fails if any is not clean.
pub fn check(root: &Path, units: &[Unit]) -> Result<()> {
    let waiting = Mutex::new(units.iter());
    let next = || waiting.lock().ok()?.next();
    let work = || -> Result<usize> {
        std::iter::from_fn(next).map(|unit| Ok(usize::from(!is_clean(root, unit)?))).sum()
    };
    let failed: usize = thread::scope(|scope| -> Result<usize> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().ok().context("a worker panicked")?).sum()
    })?;
    ensure!(failed == 0, "clang-tidy has warnings for {failed} translation units");
    Ok(())
}

fn is_clean(root: &Path, unit: &Unit) -> Result<bool> {
    let (last, others) = unit.files.split_last().context("a unit has no file")?;
    let mut tidy = Command::new("nice");
    tidy.current_dir(root).args(["-n19", TIDY, "--quiet"]).arg(last);
    tidy.arg("--").args(&unit.flags).args(FLAGS);
    for file in others {
        tidy.arg("-include").arg(root.join(file));
    }
    let output = tidy.output().with_context(|| format!("cannot run {TIDY}"))?;
    if output.status.success() {
        fs::write(&unit.mark, "")?;
    } else {
        eprint!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
    Ok(output.status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_depends_on_the_headers_that_it_reaches_and_on_no_others() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("main.c", "#include <stdio.h>\n#include \"../near.h\""),
            ("near.h", "  # include <folder/far.h>"),
            ("far.h", "#include \"near.h\""),
            ("other.h", ""),
        ] {
            fs::write(root.path().join(name), text).unwrap();
        }
        let headers = ["far.h", "near.h", "other.h"].map(Path::new);
        let texts = texts_read_by(root.path(), &[Path::new("main.c")], &headers).unwrap();
        assert!(texts.into_keys().eq(["far.h", "main.c", "near.h"].map(Path::new)));
    }
}
