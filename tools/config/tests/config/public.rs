//! Other projects' configs, from the folders under `$RINGFORT_PUBLIC_FILES/configs`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ringfort_base::Pages;
use ringfort_config::{Config, Edmm, Limits, Proposal, Quantity, Runtime, Severity};

use crate::support::{DYNAMIC, FIXED, LIBRARY, edit, gained_library, render, with_library};

/// The keys that an edit may add, from each runtime's own parser.
const ADDABLE: &str = "
    sgx.enclave_size sgx.edmm_enable sgx.max_threads sgx.use_exinfo sys.stack.size sys.brk.max_size
    loader.env.MALLOC_ARENA_MAX HeapMaxSize HeapInitSize HeapMinSize StackMaxSize TCSNum TCSMinPool
    MiscSelect NumHeapPages NumStackPages NumTCS user_space_max_size feature enable_edmm env name
    value";

fn files() -> Vec<PathBuf> {
    let Some(root) = std::env::var_os("RINGFORT_PUBLIC_FILES") else {
        println!("skipped: RINGFORT_PUBLIC_FILES is not set");
        return Vec::new();
    };
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = list(Path::new(&root).join("configs")).filter(|path| path.is_dir());
    let files: Vec<_> = folders.flat_map(list).collect();
    assert!(!files.is_empty());
    files
}

/// Proposals that differ from every file, with each recommendation.
fn proposals() -> [Proposal; 2] {
    let more = |limits: Limits, memory| Limits {
        memory: Pages::mib(memory),
        stack: Pages::mib(3),
        brk: Some(Pages::mib(20)),
        exinfo: limits.edmm,
        ..limits
    };
    [false, true].map(|edmm| Proposal {
        fixed: more(FIXED, 8192),
        dynamic: Some(more(DYNAMIC, 32768)),
        edmm,
        environment: vec![("MALLOC_ARENA_MAX".into(), "2".into())],
        preload: None,
    })
}

/// Values for the templates' conditions.
fn builds(edmm: &str) -> [[(&str, &str); 4]; 2] {
    [["true", "RELEASE", "epid"], ["false", "SIMULATION", "dcap"]].map(
        |[python, mode, attestation]| {
            [
                ("EDMM", edmm),
                ("is_python_enclave", python),
                ("enclave_mode", mode),
                ("ra_type", attestation),
            ]
        },
    )
}

#[test]
fn no_public_file_has_an_error() {
    for path in files() {
        let problems = Config::open(&path, None).unwrap().check();
        assert!(problems.iter().all(|found| found.severity != Severity::Error), "{problems:#?}");
    }
}

#[test]
fn every_public_file_is_edited_or_answered_and_a_second_write_changes_nothing() {
    for (path, proposal) in files().iter().flat_map(|path| proposals().map(|each| (path, each))) {
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join(path.file_name().unwrap());
        fs::copy(path, &copy).unwrap();
        let first = Config::open(&copy, None).unwrap().edit(&proposal).unwrap();
        first.write().unwrap();

        let config = Config::open(&copy, None).unwrap();
        let edmm = proposal.edmm && config.runtime().has_edmm();
        // A size that a template states once, for both of its builds, must load without EDMM.
        let is_shared = first.problems.iter().any(|problem| {
            problem.id == "shared-value" && problem.message.contains("sgx.enclave_size")
        });
        let answer = if edmm && !is_shared { proposal.dynamic.unwrap() } else { proposal.fixed };
        let is_open = matches!(config.edmm(), Edmm::Conditional | Edmm::Build);
        let passed = if is_open { proposal.fixed } else { answer };
        let variant =
            config.variants().into_iter().find(|found| found.limits.edmm == edmm).unwrap();
        if variant.unknown.contains(&Quantity::Memory) {
            let size = config.runtime().settings(&passed)[0].1.to_string();
            assert!(first.outside.iter().any(|outside| outside.argument.contains(&size)));
        } else {
            assert_eq!(variant.limits.memory, answer.memory, "{}", path.display());
        }
        config.edit(&proposal).unwrap().write().unwrap();
        assert_eq!(fs::read_to_string(&copy).unwrap(), first.text);
    }
}

#[test]
fn public_files_keep_their_keys_and_gain_only_those_that_the_runtime_has() {
    let addable = |key: &str| ADDABLE.split_whitespace().any(|known| known == key);
    for (path, proposal) in files().iter().flat_map(|path| proposals().map(|each| (path, each))) {
        let config = Config::open(path, None).unwrap();
        let (old, new) = (fs::read_to_string(path).unwrap(), config.edit(&proposal).unwrap().text);
        if config.runtime() != Runtime::Gramine {
            let (old, new) = (names(&old), names(&new));
            assert!(old.is_subset(&new) && new.difference(&old).all(|name| addable(name)));
            continue;
        }
        for given in ["0", "1"].into_iter().flat_map(builds) {
            let Some(before) = render(&old, &given) else {
                assert!(old.contains("{% extends"), "{}", path.display());
                continue;
            };
            let mut after = render(&new, &given).unwrap();
            after.retain(|key, _| !addable(key));
            let kept = before.into_iter().filter(|(key, _)| !addable(key));
            assert_eq!(after, kept.collect(), "{}", path.display());
        }
    }
}

#[test]
fn every_public_manifest_gets_the_preload_library_or_the_lines_to_set_elsewhere() {
    for path in files() {
        if Config::open(&path, None).unwrap().runtime() != Runtime::Gramine {
            continue;
        }
        let old = fs::read_to_string(&path).unwrap();
        let edit = edit(Runtime::Gramine, &old, &with_library(LIBRARY));
        let is_ours = |id: &str| id.starts_with("preload-") || id.starts_with("policy-");
        assert!(!edit.problems.iter().any(|problem| is_ours(problem.id)), "{edit:#?}");
        if edit.problems.iter().any(|problem| problem.id == "partial-template") {
            let asked = edit.outside.iter().map(|value| value.argument.as_str());
            let told = edit.text.clone() + &asked.collect::<String>();
            assert_eq!(told.matches("libringfort-preload.so").count(), 4, "{told}");
            continue;
        }
        for given in builds("1") {
            let [before, after] = [&old, &edit.text].map(|text| render(text, &given).unwrap());
            gained_library(&before, &after, LIBRARY);
        }
    }
}

/// The words that stand where XML, JSON or `Key=Value` has a key.
fn names(text: &str) -> BTreeSet<&str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let ends = [">", "\":", "="].into_iter().flat_map(|end| text.match_indices(end));
    let words = ends.filter_map(|(at, _)| text[..at].rsplit(|c| !is_part(c)).next());
    words.filter(|word| *word != "MALLOC_ARENA_MAX").collect()
}
