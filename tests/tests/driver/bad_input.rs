//! Each mistake gets a message that names it. The wrapper's unit tests have every wording.

use crate::support::Folder;

#[test]
fn a_wrong_flag_or_file_is_named_before_anything_is_compiled() {
    let folder = Folder::new()
        .with("bad.toml", "heap = 'paged'\n\n[stores.paged]\npage-size = '4K'\n")
        .with("bad.summaries", "\n\n)(\n")
        .with("circle", "@circle");
    for (flags, words) in [
        ("-fringfort-heap=pagd", &["`pagd`", "did you mean `paged`"][..]),
        ("-fringfort-hepa=paged", &["did you mean `-fringfort-heap`"]),
        ("-fringfort-heap=paged:10K-1K", &["10K-1K", "reversed"]),
        ("-fringfort-heap=paged -fringfort-heap=paged:1K-", &["overlaps"]),
        ("-fringfort-page-size=3000", &["3000", "power of two"]),
        ("-fringfort-options=cahce=1M", &["cahce"]),
        ("-fringfort-config=absent.toml", &["cannot read absent.toml"]),
        ("-fringfort-config=bad.toml", &["bad.toml:4:", "did you mean `page_size`"]),
        ("-fringfort-summaries=bad.summaries", &["bad.summaries:3:"]),
        ("@circle", &["@circle", "itself"]),
    ] {
        folder.fails(&format!("ringfort-cc -c probe.c {flags}"), 2, words);
    }
    folder.ok("test ! -e probe.o");
}

#[test]
fn clangs_own_complaints_are_unchanged() {
    let folder = Folder::new();
    folder.fails("ringfort-cc -fringfort-heap=paged", 1, &["no input files"]);
    folder.fails("ringfort-cc probe.c -o", 1, &["argument to '-o' is missing"]);
    folder.fails("ringfort-cc @absent", 1, &["@absent"]);
    folder.fails("ringfort-cc -Werror -c probe.c -lm", 1, &["'linker' input unused"]);
}

#[test]
fn an_undefined_function_does_not_link() {
    let folder = Folder::new().with("test.c", "char absent(void); int main() { return absent(); }");
    for flags in ["", "-O2 -fringfort-heap=paged"] {
        folder.fails(&format!("ringfort-cc {flags} test.c"), 1, &["undefined symbol: absent"]);
    }
}

#[test]
fn an_annotation_with_an_unknown_store_is_named_with_its_line() {
    let source = "#include <ringfort.h>\nint x RINGFORT_STORE(pagd);\nint main() { return x; }";
    Folder::new().with("x.c", source).fails("ringfort-cc x.c", 1, &["pagd", "x.c:2"]);
}

#[test]
fn a_link_without_the_pass_fails() {
    let folder = Folder::new();
    folder.ok("ringfort-cc -fPIC -fringfort-heap=paged -c probe.c; clang-19 -c probe.c -o plain.o");
    for link in ["-flto -fuse-ld=lld-19", "-O2 -flto -fuse-ld=lld-19 -Wl,--gc-sections", "-flto"] {
        folder.fails(&format!("clang-19 {link} probe.o"), 1, &["must_be_linked_by_ringfort_cc"]);
    }
    folder.fails("gcc probe.o", 1, &["probe.o"]);
    folder.fails("ringfort-cc -fringfort-heap=paged plain.o", 1, &["the pass cannot run"]);
    folder.fails("ringfort-cc -r probe.o plain.o", 1, &["static library"]);
    folder.ok("test ! -e a.out");
    assert_eq!(folder.ok("ringfort-cc plain.o && ./a.out"), "plain\n");
}

#[test]
fn objects_that_disagree_need_flags_at_the_link() {
    let folder = Folder::new().with("other.c", "int other;");
    folder.ok("ringfort-cc -c probe.c -fringfort-heap=paged:1K-");
    folder.ok("ringfort-cc -c other.c -fringfort-heap=paged:2K-");
    folder.fails("ringfort-cc probe.o other.o", 1, &["probe.c", "other.c"]);
    assert_eq!(folder.ok("ringfort-cc probe.o other.o -fringfort-heap=paged; ./a.out"), "store0\n");
}

#[test]
fn options_at_the_link_do_not_drop_the_heap_rules_of_the_objects() {
    let folder = Folder::new();
    folder.ok("ringfort-cc -c probe.c -fringfort-heap=paged");
    assert_eq!(folder.ok("ringfort-cc probe.o -fringfort-options=cache=2M; ./a.out"), "store0\n");
}

#[test]
fn an_allocator_that_bypasses_malloc_gets_a_warning() {
    let link = "ar rc libjemalloc.a; ringfort-cc -fringfort-heap=paged probe.c libjemalloc.a";
    let messages = Folder::new().ok(link);
    assert!(messages.contains("warning") && messages.contains("jemalloc"), "{messages}");
}
