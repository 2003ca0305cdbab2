//! What cannot be supported is named, at the link or when it is reached.

use ringfort_tests::{Build, Run};

const HEADERS: &str =
    "#include <ringfort.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <sys/mman.h>\n";

#[test]
fn a_wrong_annotation_fails_the_link_with_its_source_line() {
    let source = "static int a RINGFORT_STORE(pagde);
        static __thread int b RINGFORT_STORE(paged);
        struct s { int member RINGFORT_STORE(paged); } c;
        RINGFORT_STORE(paged) int function(void) { return 0; }
        static char buffer[512] RINGFORT_STORE(paged);
        int main(void) {
            void *mapped = RINGFORT_IN(paged, mmap(0, 1, 3, 0x22, -1, 0));
            setvbuf(stdout, buffer, _IOFBF, 512);
            return a++ + b++ + c.member + function() + !mapped + !RINGFORT_IN(nope, malloc(1));
        }";
    let messages = Build::c(&format!("{HEADERS}#line 1\n{source}")).try_link().unwrap_err();
    for expected in [
        "main.c:1: unknown store `pagde`; the stores are file, oram, oram_paged, paged",
        "main.c:2: `b` cannot be in a store, because it is thread-local",
        "main.c:3: a member cannot be in a store by itself",
        "main.c:4: `function` cannot be in a store",
        "main.c:7: RINGFORT_IN cannot place the memory of `mmap`",
        "`setvbuf` keeps using the memory",
        "main.c:9: unknown store `nope`",
    ] {
        assert!(messages.contains(expected), "{expected:?} is not in:\n{messages}");
    }
}

#[test]
fn unknown_code_is_listed_and_never_gets_a_store_pointer() {
    let source = r#"
        struct holder { char *text; };
        int foreign(const char *), follows(struct holder *), harmless(const char *);
        int (*choose(void))(const char *);
        int main(int argc, char **argv) {
            char *secret = RINGFORT_IN(paged, calloc(1, 8));
            char *given = argc > 2 ? argv[1] : secret;
            struct holder holder = {given};
            harmless(argv[0]);
            switch (argv[1][0]) {
            case 'd': return foreign(given);
            case 'i': return choose()(given);
            case 'n': return follows(&holder);
            default: __asm__ volatile("cmpb $0, (%0)" : : "r"(given) : "memory");
            }
        }"#;
    let library = "int foreign(const char *text) { return !*text; }
        int harmless(const char *text) { return *text; }
        int follows(char **text) { return !**text; }
        int (*choose(void))(const char *) { return foreign; }";
    let program = Build::c(&format!("{HEADERS}#line 1\n{source}"))
        .native("library.c", library)
        .flags(["-O2", "-g", "-rdynamic"])
        .link();
    assert!(program.messages.contains("foreign, in main (main.c:11)"), "{}", program.messages);
    assert!(program.messages.contains("inline assembly, in main"), "{}", program.messages);

    let stopped = |run: Run, name: &str| {
        assert!(!run.status.success() && run.stderr.contains(name), "{run:?}");
    };
    stopped(program.args(["direct"]).run(), "foreign");
    stopped(program.args(["indirect"]).run(), "foreign");
    stopped(program.args(["assembly"]).run(), "main.c:14");
    // No check can see this one, so it must fault.
    assert_eq!(program.args(["nested"]).run().status.code(), None);
    for way in ["direct", "indirect", "assembly", "nested"] {
        program.args([way, "with plain memory"]).run().ok();
    }
}
