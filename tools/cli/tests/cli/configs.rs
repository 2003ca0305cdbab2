//! `tune --config` and `check`, from a recording to a file.

use std::path::PathBuf;

use crate::support::{Desk, FORTANIX, MANIFEST, MIB, OCCLUM, sdk_config};

#[test]
fn a_diff_is_shown_and_only_write_applies_it() {
    let desk = Desk::with("small-objects 200");
    desk.write("app.manifest", MANIFEST);
    let tune = "tune run.rec --edmm off --config app.manifest";
    desk.run(tune).exits(0).shows("+sgx.enclave_size = ").shows("add --write");
    assert_eq!(desk.read("app.manifest"), MANIFEST);

    desk.run(&format!("{tune} --write")).exits(0).shows("Sign the enclave again").shows("sealed");
    let written = desk.read("app.manifest");
    assert!(MANIFEST.lines().all(|line| written.contains(line)) && written.contains("sys.brk"));
    desk.run(&format!("{tune} --write")).exits(0).shows("already has these settings");
    assert_eq!(desk.read("app.manifest"), written);
}

#[test]
fn every_runtimes_config_goes_from_too_small_to_passing() {
    let sdk = sdk_config(&[("HeapMaxSize", "0x100000")]);
    let ego = r#"{"exe": "app", "key": "private.pem", "heapSize": 64}"#;
    let desk = Desk::with("hold 300");
    for (name, text) in [
        ("app.manifest", MANIFEST),
        ("Enclave.config.xml", &sdk),
        ("Occlum.json", OCCLUM),
        ("enclave.conf", "NumHeapPages=1024\nNumStackPages=1024\nNumTCS=2\n"),
        ("enclave.json", ego),
        ("Cargo.toml", FORTANIX),
    ] {
        desk.write(name, text);
        desk.json(&format!("check {name}"), 0);
        desk.json(&format!("check {name} run.rec"), 1).finds("size-too-small", "error", &[]);
        desk.json(&format!("verify {name} -- ./scenes hold 300"), 1);
        desk.tune(&format!("run.rec --edmm off --config {name} --write"));
        desk.run(&format!("check {name} run.rec")).exits(0).shows("no problems");
        desk.json(&format!("verify {name} -- ./scenes hold 300"), 0);
    }
}

#[test]
fn a_run_that_differs_a_little_changes_nothing() {
    let desk = Desk::new();
    desk.write("Cargo.toml", FORTANIX);
    let changed = |mib| {
        desk.tune(&format!("--config Cargo.toml --write -- ./scenes hold {mib}")).0["config"]["changed"].clone()
    };
    assert_eq!([100, 103, 120].map(changed), [true, false, true]);
}

#[test]
fn a_variable_is_used_for_the_run_and_written_and_then_read_back() {
    let desk = Desk::new();
    desk.write("app.manifest", MANIFEST);
    let run = "--config app.manifest --write -- ./scenes arenas 8";
    assert!(!desk.tune(&format!("--env MALLOC_ARENA_MAX=1 {run}")).has("malloc-arenas"));
    assert!(desk.read("app.manifest").contains("loader.env.MALLOC_ARENA_MAX = \"1\""));
    assert!(!desk.tune(run).has("malloc-arenas"));
    assert!(desk.tune("-- ./scenes arenas 8").has("malloc-arenas"));
}

#[test]
fn edmm_without_exinfo_is_an_error_for_a_threaded_program() {
    let desk = Desk::with("arenas 2");
    desk.write("app.manifest", format!("{MANIFEST}sgx.edmm_enable = true\n"));
    desk.json("check app.manifest run.rec", 1).finds("exinfo-needed", "error", &["sgx.use_exinfo"]);
}

/// The files are other people's, so they are not in this repository.
#[test]
fn every_public_config_is_edited_or_answered_and_only_once() {
    let Some(public) = std::env::var_os("RINGFORT_PUBLIC_FILES").map(PathBuf::from) else {
        return eprintln!("skipped: RINGFORT_PUBLIC_FILES is not set");
    };
    let kinds = public.join("configs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = kinds.flat_map(|kind| kind.read_dir().into_iter().flatten()).collect();
    assert!(!files.is_empty());
    let desk = Desk::with("holes 4");
    for file in files.into_iter().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        for edmm in ["off", "auto --objective startup"] {
            desk.write(&name, std::fs::read(file.path()).unwrap());
            let tune = format!("run.rec --config {name} --write --edmm {edmm}");
            let first = desk.tune(&tune).0["config"].take();
            assert!(first["written"] == true || first["outside"][0].is_object(), "{name}");
            let written = desk.read(&name);
            assert_eq!(desk.tune(&tune).0["config"]["changed"], false, "{name}");
            assert_eq!(desk.read(&name), written);
        }
    }
}

#[test]
fn a_size_that_both_builds_share_is_one_that_loads_without_edmm() {
    let desk = Desk::with("one-mapping 600");
    let keys = "sgx.edmm_enable = {{ 'true' if edmm else 'false' }}\nsgx.enclave_size = \"8G\"\n";
    desk.write("app.manifest", format!("{MANIFEST}{keys}"));
    let said = desk.run("tune run.rec --objective startup --config app.manifest --write").exits(0);
    said.shows("Turn EDMM on").shows("A condition in your file");
    assert!(desk.read("app.manifest").contains("sgx.enclave_size = \"2G\""));
}

#[test]
fn occlums_kernel_heap_is_never_lowered_nor_raised_to_its_ceiling() {
    let desk = Desk::with("hold 20");
    for (before, after) in [("32MB", 33), ("64MB", 64)] {
        desk.write("Occlum.json", OCCLUM.replacen("32MB", before, 1));
        for edmm in ["on", "off"] {
            let advice = desk.tune(&format!("run.rec --config Occlum.json --write --edmm {edmm}"));
            assert_eq!(advice.size("resource_limits.kernel_space_heap_size"), after * MIB);
        }
    }
}

#[test]
fn a_check_says_when_it_could_not_try_the_size() {
    let desk = Desk::with("hold 100");
    desk.write("app.manifest", format!("{MANIFEST}sgx.enclave_size = \"{{{{ size }}}}\"\n"));
    desk.json("check app.manifest run.rec", 0).finds(
        "limit-unknown",
        "warning",
        &["--enclave-size"],
    );
    assert!(desk.json("check app.manifest run.rec --enclave-size 64M", 1).has("size-too-small"));
    desk.run("check run.rec app.manifest").refuses("run.rec is a recording");
}
