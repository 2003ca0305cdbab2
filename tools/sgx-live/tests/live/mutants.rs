//! Removes each of the library's checks against the host in turn, and sees a test fail.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use ringfort_tests::{Launch, Run, checkout, library};

const CRATES: [&str; 5] = ["mmu", "base", "pages", "sgx", "sgx-mm"];

struct Mutant {
    check: &'static str,
    /// Under `trusted`.
    file: &'static str,
    /// Text that is in the file once, and what takes its place.
    edit: [&'static str; 2],
    failing_tests: &'static [&'static str],
}

const PLATFORM: &str = "sgx-mm/src/platform.rs";
const PROTOCOL: &str = "sgx/src/protocol.rs";
const ENTRY: &str = "sgx-mm/src/entry.rs";
const LOOM: &str = "schedules";

const MUTANTS: &[Mutant] = &[
    Mutant {
        check: "a committed page is not accepted again",
        file: "pages/src/commit.rs",
        edit: [
            "let Some(mut rest) = self.frames.missing(range) else {",
            "self.backend.commit(range); let Some(mut rest) = self.frames.missing(range) else {",
        ],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "a fault on a committed page accepts nothing",
        file: "sgx-mm/src/faults.rs",
        edit: [
            "self.platform().catch_up();",
            "ringfort_pages::Backend::commit(self.pager.backend(), PageRange::single(page));",
        ],
        failing_tests: &["attacks", "hostile", LOOM],
    },
    Mutant {
        check: "data is not copied over a committed page",
        file: "sgx-mm/src/requests.rs",
        edit: [
            "require(self.pager.first_gap(range) == Some(range), Errno::Access)?;",
            "self.platform().copy(range, Source::Zeroes, perm);",
        ],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "pages that were added at load count as committed",
        file: "sgx-mm/src/requests.rs",
        edit: ["self.pager.commit_with(range, |_| range.len())?;", ""],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "there is one manager",
        file: ENTRY,
        edit: ["require(!SHARED.started.swap(true, Relaxed), Errno::Fault)?;", ""],
        failing_tests: &["runtime"],
    },
    Mutant {
        check: "a new page is pending",
        file: PROTOCOL,
        edit: [r#"self.0.abort("the host offered a page that is not new")"#, "range.len()"],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "a page that takes data is pending",
        file: PLATFORM,
        edit: [r#"stop("the host offered a page that is not new")"#, "()"],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "a page is gone only once its trim is accepted",
        file: PROTOCOL,
        edit: [r#"self.0.abort("the host did not trim pages as it said")"#, "range"],
        failing_tests: &["attacks", "hostile"],
    },
    Mutant {
        check: "a refused trim leaves the rest committed",
        file: PROTOCOL,
        edit: ["Err(Declined)) => range.first(done)", "Err(Declined)) => range"],
        failing_tests: &["attacks", "hostile"],
    },
    Mutant {
        check: "a change of permissions is accepted",
        file: PLATFORM,
        edit: [r#"stop("the host did not change permissions as it said");"#, ""],
        failing_tests: &["attacks", "hostile"],
    },
    Mutant {
        check: "a new TCS is accepted",
        file: PLATFORM,
        edit: [r#"stop("the host did not make a TCS as it said");"#, ""],
        failing_tests: &["attacks", "hostile"],
    },
    Mutant {
        check: "a kept page is wiped",
        file: "pages/src/commit.rs",
        edit: ["self.backend.wipe(run);", ""],
        failing_tests: &["hostile"],
    },
    Mutant {
        check: "a discarded page is read-only before it is checked",
        file: PROTOCOL,
        edit: [r#"self.0.abort("the host did not restrict pages as it said");"#, ""],
        failing_tests: &["attacks"],
    },
    Mutant {
        check: "a discarded page is checked again once it is read-only",
        file: "pages/src/keep.rs",
        edit: [
            "let unused = run.pages().all(|page| self.backend.is_zero(page));",
            "let unused = true;",
        ],
        failing_tests: &["policies"],
    },
    Mutant {
        check: "only a fault on an instruction's own page abandons it",
        file: ENTRY,
        edit: ["fault.access() != Perm::EXEC && stack::is_attempting(fault.page())", "true"],
        failing_tests: &["hostile"],
    },
    Mutant {
        check: "a request does not start within another",
        file: ENTRY,
        edit: ["require(!SHARED.busy.swap(true, Acquire), Errno::Fault)?;", ""],
        failing_tests: &["hostile"],
    },
    Mutant {
        check: "a thread holds the lock",
        file: ENTRY,
        edit: ["Ok(Self(mutex))", "drop(Self(mutex)); Ok(Self(mutex))"],
        failing_tests: &[LOOM],
    },
];

#[test]
fn every_mutant_still_applies() {
    for Mutant { check, file, edit: [old, _], .. } in MUTANTS {
        let text = fs::read_to_string(checkout().join("trusted").join(file)).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{check}");
    }
}

/// A workspace of the library's crates alone, which is also a tree to test.
fn copy_sources(to: &Path) {
    let members = CRATES.map(|name| format!("trusted/{name}"));
    let copy = Launch::new("cp", checkout()).args(["-R", "--parents", "Cargo.lock"]);
    copy.args(members).arg(to).run().ok();
    let manifest = fs::read_to_string(checkout().join("Cargo.toml")).unwrap();
    let lines = manifest.lines().filter(|line| !line.starts_with("default-members"));
    let ours = |line: &'_ str| {
        if line.starts_with("members") {
            r#"members = ["trusted/*"]"#.into()
        } else {
            line.to_owned()
        }
    };
    fs::write(to.join("Cargo.toml"), lines.map(ours).collect::<Vec<_>>().join("\n")).unwrap();
    fs::create_dir_all(to.join("lib/ringfort")).unwrap();
    fs::copy(library("libsgx_mm_host.a"), to.join("lib/ringfort/libsgx_mm_host.a")).unwrap();
}

fn build(tree: &Path) {
    let flags = "rustc --offline --crate-type=staticlib --package=ringfort-sgx-mm --profile=runtime \
        --features=standalone --target-dir=target";
    Launch::new(env!("CARGO"), tree)
        .args(flags.split(' '))
        .patience(Duration::from_mins(10))
        .run()
        .ok();
    let built = tree.join("target/runtime/libringfort_sgx_mm.a");
    fs::copy(built, tree.join("lib/ringfort/libsgx_mm.a")).unwrap();
}

fn test(tree: &Path, name: &str) -> Run {
    let tests = Launch::new(env::current_exe().unwrap(), tree).env("RINGFORT_PREFIX", tree);
    tests.env("FAIL_FAST", "1").args([name, "--skip=mutants"]).run()
}

#[test]
fn removing_any_check_fails_a_test() {
    if !ringfort_tests::full() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let tree = folder.path();
    copy_sources(tree);
    build(tree);
    let mut all: Vec<_> = MUTANTS.iter().flat_map(|mutant| mutant.failing_tests).collect();
    all.sort();
    all.dedup();
    for name in all {
        test(tree, name).ok();
    }

    let mut survivors = Vec::new();
    for Mutant { check, file, edit: [old, new], failing_tests } in MUTANTS {
        let path = tree.join("trusted").join(file);
        let text = fs::read_to_string(&path).unwrap();
        fs::write(&path, text.replace(old, new)).unwrap();
        build(tree);
        for name in *failing_tests {
            if test(tree, name).status.success() {
                survivors.push(format!("`{name}` does not need that {check}"));
            }
        }
        fs::write(&path, text).unwrap();
    }
    assert!(survivors.is_empty(), "{survivors:#?}");
}
