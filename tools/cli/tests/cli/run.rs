//! `ringfort run`, from an installed tree.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use serde_json::Value;

use crate::support::{Desk, Said, source};

const LIBRARY: &str = "libringfort-preload.so";

/// A desk with a tree in `folder`.
struct Installed(Desk, &'static str);

impl Installed {
    fn at(folder: &'static str) -> Self {
        let installed = Self(Desk::new(), folder);
        installed.0.install(folder, &[LIBRARY]);
        installed
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.0.path(self.1).join("bin/ringfort"));
        command.arg("run").args(arguments).current_dir(self.0.path(".")).env("NO_COLOR", "1");
        command
    }

    fn run(&self, arguments: &[&str]) -> Said {
        self.command(arguments).output().unwrap().into()
    }
}

#[test]
fn the_status_streams_and_signals_are_the_programs_own() {
    let tree = Installed::at("tree");
    let said = tree.run(&["--", "sh", "-c", r#"echo "$0"; echo err >&2; exit 7"#, "--policy $x"]);
    assert_eq!((said.status, &*said.out, &*said.err), (Some(7), "--policy $x\n", "err\n"));
    let killed = tree.command(&["sh", "-c", "kill -PIPE $$"]).status().unwrap();
    assert_eq!(killed.signal(), Some(13));
}

#[test]
fn the_policy_and_the_counters_follow_the_program_to_other_folders_and_children() {
    let tree = Installed::at("a tree with spaces");
    let script = "cd /; ls >/dev/null; ls >/dev/null";
    let said = tree.run(&["--policy", " AUTO + lf=3 MiB", "--stats", "s", "sh", "-c", script]);
    assert_eq!(said.exits(0).err, "");
    let text = tree.0.read("s");
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["pid"] != lines[0]["pid"]), "{text}");
    assert!(
        lines.iter().all(|line| line["format"] == 1 && line["limit_bytes"] == 3 << 20),
        "{text}"
    );
}

#[test]
fn the_library_goes_once_after_those_that_are_preloaded_already() {
    let tree = Installed::at("tree");
    let ours = tree.0.path("tree/lib/ringfort").join(LIBRARY).canonicalize().unwrap();
    let mut command = tree.command(&["printenv", "LD_PRELOAD"]);
    command.env("LD_PRELOAD", format!("{} libm.so.6:", ours.display()));
    assert_eq!(
        Said::from(command.output().unwrap()).out,
        format!("libm.so.6:{}\n", ours.display())
    );
}

#[test]
fn a_program_that_is_out_of_reach_is_named_and_still_runs() {
    let tree = Installed::at("tree");
    tree.0.write("main.c", "int main(void) { return 3; }");
    tree.0.write("main.go", std::fs::read(source("hello.go")).unwrap());
    tree.0.shell(
        "cc -static main.c -o static; cc -static-pie main.c -o pie; cc main.c -o dynamic
        ln -s /lib64/ld-linux-x86-64.so.2 other.so; cc main.c -Wl,-dynamic-linker=./other.so -o other
        echo '#! /usr/bin/env ./static' >script; chmod +x script
        CGO_ENABLED=0 go build -buildmode=pie -o go main.go",
    );
    for (program, words) in [
        ("./static", "static is statically linked"),
        ("./pie", "pie is statically linked"),
        ("./script", "static is statically linked"),
        ("./other", "not built for glibc"),
    ] {
        let said = tree.run(&[program]).exits(3);
        assert!(
            said.err.contains(words) && said.err.contains("out of the library's reach"),
            "{said:?}"
        );
    }
    assert!(tree.run(&["./go"]).exits(0).err.contains("written in Go"));
    assert_eq!(tree.run(&["./dynamic"]).exits(3).err, "");
}

#[test]
fn a_wrong_call_names_its_cause_and_runs_nothing() {
    let tree = Installed::at("tree");
    let refused = |tree: &Installed, arguments: &[&str], words: &str| {
        let said = tree.run(&[arguments, &["touch", "ran"]].concat()).exits(2);
        assert!(said.err.contains(words) && !tree.0.path("ran").exists(), "{said:?}");
    };
    refused(&tree, &["--policy", "edmm+batch"], "cannot honour +batch");
    refused(&tree, &["--policy", "lazy"], "a policy starts with auto or edmm");
    refused(&tree, &["--policy", ""], "a policy starts with auto or edmm");
    refused(&tree, &["--stats", "missing/s"], "cannot write missing/s");
    refused(&tree, &["--stats", "-"], "give --stats a file");
    refused(&tree, &["./missing"], "cannot run ./missing");
    refused(&Installed::at("a:b"), &[], "cannot take a path");
    tree.0.shell("rm -r tree/lib");
    refused(&tree, &[], "cargo xtask install");
}
