//! What is annotated goes in its store, and nothing else does.

use ringfort_tests::Build;

const TWO_STORES: &str = "[stores.other]\nkind = \"paged\"\npage_size = 512\n";

#[test]
fn annotations_place_globals_locals_and_allocations_in_several_stores() {
    let expected = "\
        globals: paged other paged plain 7 text 1\n\
        locals: paged other plain 55\n\
        allocations: paged other plain paged plain paged paged\n\
        nested: other paged\n\
        left behind: 0\n";
    for level in ["-O0", "-O2"] {
        let program = Build::c(include_str!("placement.c"))
            .file("stores.toml", TWO_STORES)
            .flags([level, "-Wall", "-Wextra", "-Werror", "-fringfort-config=stores.toml"]);
        assert_eq!(program.link().options("cache=2M").run().ok(), expected, "{level}");
    }
}

#[test]
fn a_range_of_sizes_is_inclusive_and_follows_realloc() {
    let source = r#"
        #include <ringfort.h>
        #include <stdio.h>
        #include <stdlib.h>
        static int in(void *block) { return ringfort_store_of(block) != NULL; }
        int main(void) {
            static const volatile size_t sizes[] = {1023, 1024, 10240, 10241};
            for (int i = 0; i < 4; i++) printf("%d", in(malloc(sizes[i])));
            printf(" %d%d%d%d", in(malloc(1023)), in(malloc(1024)), in(calloc(1024, 10)),
                   in(calloc(1, 10241)));
            char *block = malloc(10);
            block[3] = 'x';
            for (int i = 0; i < 4; i++) {
                block = realloc(block, sizes[i]);
                printf(" %d%c", in(block), block[3]);
            }
        }"#;
    let program = Build::c(source).flags(["-O2", "-fringfort-heap=paged:1K-10K"]).link();
    assert_eq!(program.run().ok(), "0110 0110 0x 1x 1x 0x");
}

#[test]
fn memory_that_a_library_keeps_stays_plain_and_the_link_says_so() {
    let source = r#"
        #include <ringfort.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            char *buffer = malloc(512), *other = malloc(512);
            setvbuf(stdout, buffer, _IOFBF, 512);
            printf("%d %d", ringfort_store_of(buffer) != NULL, ringfort_store_of(other) != NULL);
        }"#;
    let program = Build::c(source).flags(["-O2", "-fringfort-heap=paged"]).link();
    assert!(program.messages.contains("stays in plain memory, because `setvbuf`"));
    assert_eq!(program.run().ok(), "0 1");
}
