//! Users' summaries, and what the link says of functions that have none or that keep memory.

use std::fmt::Write;
use std::fs;

use ringfort_tests::{Build, checkout};

use crate::HEAP;

const SUMMARIES: &str = "-fringfort-summaries=library.txt";

fn user(summaries: &str) -> Build {
    Build::c(include_str!("user.c"))
        .source("common.h", include_str!("common.h"))
        .source("library.h", include_str!("library.h"))
        .native("library.c", include_str!("library.c"))
        .file("library.txt", summaries)
        .flags(["-D_GNU_SOURCE", HEAP, SUMMARIES])
}

#[test]
fn a_users_summaries_work_also_as_windows_saves_them() {
    let summaries = format!("\u{feff}{}", include_str!("library.txt").replace('\n', "\r\n"));
    let build = user(&summaries).flags(["-O1"]);
    let program = build.link();
    assert_eq!(program.messages, "");
    let expected = build.plain().args(["1"]).run().ok();
    assert_eq!(program.options("cache=256K").arg("1").run().ok(), expected);
}

#[test]
fn a_function_without_a_summary_is_listed_and_stops_the_program() {
    let program = user(&include_str!("library.txt").replace("\nsum(", "\nsun(")).link();
    let listed: Vec<_> = program.messages.lines().skip(1).collect();
    assert_eq!(listed, ["  sum, in buffers"], "{}", program.messages);
    let run = program.args(["1"]).run();
    assert!(!run.status.success() && run.stderr.contains("to `sum`, which"), "{run:?}");
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_line() {
    let empty = Build::c("int main(void) {}").flags([SUMMARIES]);
    assert!(empty.try_link().unwrap_err().contains("cannot read library.txt"));
    for (text, expected) in [
        ("# Mine.\r\n\r\nf(strng)\r\n", "library.txt:3: `strng` is not a kind"),
        ("f(_)\nint g(char *text);", "library.txt:2: a summary has no C types"),
        ("f(in[size])", "library.txt:1: parameter 1: `size` is neither"),
        ("f\0(\0)\0", "library.txt is not UTF-8 text"),
    ] {
        let messages = empty.clone().file("library.txt", text).try_link().unwrap_err();
        assert!(messages.contains(expected), "{expected:?} is not in:\n{messages}");
    }
}

fn retaining(allocation: &str) -> Build {
    let source = format!(
        r#"#include <ringfort.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {{
            char *kept = {allocation}, *other = malloc(BUFSIZ);
            setvbuf(stdout, kept, _IOFBF, BUFSIZ);
            printf("%d %s", ringfort_store_of(kept) == NULL, ringfort_store_of(other));
        }}"#
    );
    Build::c(&source).flags(["-O2", "-g", HEAP])
}

#[test]
fn memory_that_a_library_retains_stays_plain() {
    let program = retaining("malloc(BUFSIZ)").link();
    let note = "(main.c:5) stays in plain memory, because `setvbuf` keeps using it";
    assert!(program.messages.contains(note), "{}", program.messages);
    assert!(!program.messages.contains("not covered"), "{}", program.messages);
    assert_eq!(program.run().ok(), "1 paged");
}

#[test]
fn a_call_is_listed_unless_what_it_retains_is_sure_to_be_plain() {
    let program = retaining("realloc(calloc(1, 1), BUFSIZ)").link();
    assert!(program.messages.contains("setvbuf, in main (main.c:6)"), "{}", program.messages);
}

#[test]
fn an_annotation_on_retained_memory_fails_the_link() {
    let messages = retaining("RINGFORT_IN(paged, malloc(BUFSIZ))").try_link().unwrap_err();
    assert!(messages.contains("(main.c:6): `setvbuf` keeps using the memory"), "{messages}");
}

#[test]
fn the_built_in_sizes_are_those_of_the_systems_headers() {
    const HEADERS: &str = "dirent dlfcn fenv glob grp netdb poll pthread pwd regex semaphore \
        signal spawn stdint stdio stdlib sys/epoll sys/ioctl sys/resource sys/sem sys/stat \
        sys/statfs sys/statvfs sys/sysinfo sys/time sys/times sys/utsname termios threads utime wchar";
    let sizes = checkout().join("compiler/summaries/library/sizes-x86_64.txt");
    let (mut source, mut expected) = (String::new(), String::new());
    for header in HEADERS.split(' ') {
        writeln!(source, "#include <{header}.h>").unwrap();
    }
    source += "int main(void) {\n";
    for line in fs::read_to_string(sizes).unwrap().lines().filter(|line| !line.starts_with('#')) {
        if let Some((name, _)) = line.split_once(" = ") {
            writeln!(source, r#"printf("{name} = %zu\n", sizeof({name}));"#).unwrap();
            writeln!(expected, "{line}").unwrap();
        }
    }
    assert!(!expected.is_empty());
    assert_eq!(Build::c(&(source + "}")).flags(["-D_GNU_SOURCE"]).plain().run().ok(), expected);
}
