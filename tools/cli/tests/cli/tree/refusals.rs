//! What cannot be compared gets status 2, and one message that names it.

use std::process::Command;

use super::{PLUGIN, compare, desk};
use crate::support::{Desk, Said};

#[test]
fn a_program_that_cannot_be_traced_is_named_with_the_reason() {
    let desk = desk();
    let program = std::fs::read(desk.path("accesses")).unwrap();
    let changed = |at: usize, byte| [&program[..at], &[byte], &program[at + 1..]].concat();
    let loader = program.windows(8).position(|name| name == b"ld-linux").unwrap();
    for (name, contents) in [
        ("arm", changed(18, 183)),
        ("narrow", changed(4, 1)),
        ("object", changed(16, 1)),
        ("loaderless", changed(loader, b'x')),
        ("cut", program[..100].into()),
        ("empty", Vec::new()),
        ("text", "echo hello\n".into()),
        ("windows", "#!/bin/sh\r\n".into()),
        ("foreign", "#!./arm\n".into()),
        ("loop", "#!./loop\n".into()),
    ] {
        desk.write(name, contents);
    }
    desk.shell("chmod +x arm narrow object loaderless cut empty text windows foreign loop");
    desk.shell("install -m 644 accesses plain; mkdir folder; mkfifo -m 755 pipe");
    for (name, reason) in [
        ("absent", "it was not found"),
        ("./absent", "it was not found"),
        ("./plain", "it is not an executable file"),
        ("./folder", "it is not an executable file"),
        ("./pipe", "it is not an executable file"),
        ("./arm", "it is built for neither x86-64 nor"),
        ("./narrow", "it is built for neither x86-64 nor"),
        ("./object", "it is neither an ELF program nor a script"),
        ("./empty", "it is neither an ELF program nor a script"),
        ("./text", "it is neither an ELF program nor a script"),
        ("./windows", r"its interpreter /bin/sh\r was not found"),
        ("./foreign", "its interpreter ./arm is built for neither"),
        ("./loop", "its interpreter ./loop is a script"),
        ("./loaderless", "QEMU could not load it"),
        ("./cut", "QEMU could not load it"),
    ] {
        compare(&desk, &format!("-- {name}")).refuses(&format!("cannot trace {name}: {reason}"));
    }
}

#[test]
fn without_qemu_or_the_plugin_it_says_how_to_get_them_and_random_accesses_still_work() {
    let desk = desk();
    desk.install("alone", &[]);
    let run = |path: &str, arguments: &[&str]| {
        let mut command = Command::new(desk.path("alone/bin/ringfort"));
        command.args(["tree", "compare"]).args(arguments).current_dir(desk.path("."));
        Said::from(command.env("PATH", path).output().unwrap())
    };
    run("/nowhere", &["--random", "1M", "--accesses", "9"]).exits(0).shows("VAULT");
    run("/nowhere", &["./accesses"]).refuses("./accesses: it needs qemu-x86_64");
    run("/nowhere", &["./accesses"]).refuses("apt-get install qemu-user");
    run("/usr/bin", &["./accesses"]).refuses("./accesses: Ringfort's QEMU plugin is not installed");
    run("/usr/bin", &["./accesses"]).refuses("cargo xtask install");
    desk.write(&format!("alone/lib/ringfort/{PLUGIN}"), "damaged");
    run("/usr/bin", &["./accesses"]).refuses("./accesses: QEMU did not load the plugin");
}

#[test]
fn a_wrong_call_is_refused_before_anything_runs() {
    let desk = Desk::new();
    for (arguments, cause) in [
        ("--seed 1", "required"),
        ("--random 1M -- true", "cannot be used with"),
        ("--seed 1 -- true", "cannot be used with"),
        ("--random 0", "more than zero"),
        ("--random lots", "--random"),
        ("--random 513G", "reach only 512G"),
        ("--random 1M --accesses 0", "above zero"),
        ("--random 1M --writes 101", "0% to 100%"),
        ("--random 1M --cache 3M", "power of two"),
        ("--random 1M --cache 63K", "power of two"),
        ("--random 1M --metadata-cache 1K", "from 4K"),
        ("--random 1M --metadata-cache 2G", "power of two"),
        ("--random 1M --ways 128", "from 1 to 64"),
        ("--random 1M --tlb 0", "power of two"),
        ("--random 1M --html -", "only one output"),
        ("--html missing/page.html -- touch ran", "cannot write missing/page.html"),
        ("--html scenes -- ./scenes", "named twice"),
    ] {
        compare(&desk, arguments).refuses(cause);
    }
    assert!(!desk.path("ran").exists());
}
