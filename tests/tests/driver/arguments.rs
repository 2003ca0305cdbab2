//! Clang's arguments keep their meaning.

use crate::support::Folder;

const CC: &str = "ringfort-cc -Werror -fringfort-heap=paged";

#[test]
fn what_does_not_link_prints_what_clang_prints() {
    let folder = Folder::new().with("macro.c", "#define TWICE(x) x x\nTWICE(word)\n");
    for arguments in [
        "-E -P macro.c",
        "-E -P -x c - < macro.c",
        "-M probe.c",
        "-MM -MT -flto probe.c",
        "-fsyntax-only -Wall probe.c",
        "-dumpversion",
        "-dumpmachine",
        "-print-search-dirs",
        "-print-libgcc-file-name",
        "-print-prog-name=ld",
    ] {
        let expected = folder.ok(&format!("clang-19 {arguments}"));
        assert_eq!(folder.ok(&format!("{CC} {arguments}")), expected, "{arguments}");
    }
    assert_eq!(folder.ok("ringfort-cc -fringfort-heap=paged -v"), folder.ok("clang-19 -v"));
    assert_eq!(folder.ok("echo __RINGFORT__ | ringfort-cc -E -P -").trim(), "1");
    assert_eq!(folder.ok("ls"), "macro.c\nprobe.c\n");
}

#[test]
fn help_and_version_add_to_clangs() {
    let folder = Folder::new();
    let version = folder.ok("ringfort-cc --version");
    assert!(version.starts_with(&folder.ok("clang-19 --version")), "{version}");
    assert!(version.ends_with(concat!("Ringfort ", env!("CARGO_PKG_VERSION"), "\n")));
    let help = folder.ok("ringfort-c++ --help");
    assert!(help.contains("-fsyntax-only") && help.contains("-fringfort-heap="));
    assert!(folder.ok(&format!("{CC} -Wl,--version")).contains("LLD"));
}

#[test]
fn every_way_to_a_program_gives_one_that_uses_the_store() {
    let folder = Folder::new()
        .with("empty.s", ".section .note.GNU-stack,\"\",@progbits\n")
        .with("empty.S", "#ifndef __RINGFORT__\n#error\n#endif\n.section .note.GNU-stack\n")
        .with("other.c", "static int kept; int *other(void) { return &kept; }\n")
        .with("pre.h", "#include <stdio.h>\n")
        .with("outer args", "\u{feff}-Werror\r\n@inner \"probe.c\"\r\n")
        .with("inner", "'-fringfort-heap=paged: 1 - 1 KiB' -fno-lto");
    for build in [
        "$CC probe.c",
        "$CC -x c - < probe.c",
        "$CC -- probe.c",
        "ringfort-cc '@outer args'",
        "$CC -g -O3 -static probe.c",
        "$CC -no-pie -flto=thin -fuse-ld=bfd -Wl,--gc-sections probe.c empty.s empty.S",
        "$CC -c -MD probe.c empty.s empty.S && test -s probe.d && ringfort-cc probe.o empty.o",
        "clang-19 -S -emit-llvm probe.c && $CC probe.ll",
        "$CC -x c-header pre.h -o pre.pch && $CC -include-pch pre.pch probe.c",
        "$CC -O2 -r probe.c other.c -o both.o && ringfort-cc both.o",
        "$CC -c probe.c && llvm-ar-19 rcsT thin.a probe.o && $CC thin.a",
        "$CC -nodefaultlibs probe.c -lc",
        "$CC -save-temps probe.c",
        "$CC -S probe.c -o probe.ll && $CC probe.ll",
    ] {
        let script = format!("CC='{CC}'; rm -f a.out; {build}; ./a.out");
        assert_eq!(folder.ok(&script), "store0\n", "{build}");
    }
    assert_eq!(folder.ok("ringfort-cc probe.c && ./a.out"), "plain\n");
}

#[test]
fn a_command_too_long_for_the_system_goes_through_a_response_file() {
    let words = format!("-L{}\n", "x".repeat(200)).repeat(20_000);
    let folder = Folder::new().with("long", words + "-fringfort-heap=paged probe.c");
    assert_eq!(folder.ok("ringfort-cc @long && ./a.out"), "store0\n");
}

#[test]
fn a_shared_library_serves_a_program_with_a_store_and_a_plain_one() {
    let folder = Folder::new().with("main.c", "int run(int, char **); int main() { run(1, 0); }");
    folder.ok(&format!("{CC} -shared -fPIC -Dmain=run -Wl,-z,defs probe.c -o libprobe.so"));
    for (compiler, place) in [(CC, "store0\n"), ("clang-19", "plain\n")] {
        let script = format!("{compiler} main.c -L. -lprobe -Wl,-rpath,. && ./a.out");
        assert_eq!(folder.ok(&script), place);
    }
}

#[test]
fn a_library_that_is_loaded_later_finds_the_programs_stores() {
    let main = r#"#include <dlfcn.h>
        int main() { ((int (*)(int, char **))dlsym(dlopen("./probe.so", RTLD_NOW), "run"))(1, 0); }"#;
    let folder = Folder::new().with("main.c", main);
    folder.ok(&format!("{CC} -shared -fPIC -Dmain=run probe.c -o probe.so"));
    assert_eq!(folder.ok(&format!("{CC} main.c && ./a.out")), "store0\n");
    assert_eq!(folder.ok("ringfort-cc main.c && ./a.out"), "plain\n");
}

#[test]
fn an_annotation_on_a_type_gets_a_warning() {
    let source = "#include <ringfort.h>\ntypedef char key[32] RINGFORT_STORE(paged);";
    let warning = Folder::new().with("type.c", source).ok("ringfort-cc -c type.c");
    assert!(warning.contains("only applies to variables"), "{warning}");
}

#[test]
fn heap_rules_take_exactly_their_sizes() {
    let build = "ringfort-cc probe.c -fringfort-heap=paged:100-1k -fringfort-heap=paged:1.5M-";
    let places = Folder::new().ok(&format!("{build} && ./a.out 99 100 1024 1025 1572863 1572864"));
    assert_eq!(places, "plain\nstore0\nstore0\nplain\nplain\nstore0\n");
}

#[test]
fn options_fixed_at_link_time_win_and_locked_ones_shut_out_the_environment() {
    let folder = Folder::new();
    folder.ok(&format!("{CC} probe.c -fringfort-options=stats=fixed.json"));
    folder.ok("RINGFORT_OPTIONS=stats=asked.json ./a.out; test -s fixed.json -a ! -e asked.json");
    folder.ok("! RINGFORT_OPTIONS=nonsense ./a.out");
    folder.ok(&format!("{CC} probe.c -fringfort-lock-options; RINGFORT_OPTIONS=nonsense ./a.out"));
}

#[test]
fn clangs_status_and_signal_are_the_wrappers_and_no_file_is_left() {
    let folder = Folder::new()
        .with("exits/clang-19", "#!/bin/sh\nexit 37\n")
        .with("dies/clang-19", "#!/bin/sh\nkill -TERM $$\n");
    folder.ok("chmod +x exits/* dies/*; mkdir tmp");
    folder.fails("PATH=exits:$PATH ringfort-cc probe.c", 37, &[]);
    let killed = folder.script("export TMPDIR=tmp PATH=dies:$PATH; exec ringfort-cc probe.c").run();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&killed.status), Some(15));

    folder.ok(&format!("export TMPDIR=$PWD/tmp; {CC} probe.c; ! {CC} probe.c -labsent"));
    assert_eq!(folder.ok("ls -A tmp"), "");
}
