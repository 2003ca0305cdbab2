//! The analysis removes the checks that it can, and none that it must not.

use ringfort_tests::Build;

use crate::agrees_with_clang;

#[test]
fn a_store_pointer_is_followed_along_every_road() {
    let program = Build::c(include_str!("roads.c")).flags(["-pthread"]).native(
        "library.c",
        "static long kept; void keep(long cookie) { kept = cookie; } long back(void) { return kept; }",
    );
    for road in 0..15 {
        // One road to a program, or the pointer's arrival by one would cover for the others.
        let road = format!("-DROAD={road}");
        let level = if road.ends_with(['0', '5']) { "-O0" } else { "-O2" };
        agrees_with_clang(&program.clone().flags([&road]), &[&[level]]);
    }
}

#[test]
fn code_that_shares_only_an_allocator_with_the_store_has_no_checks() {
    let source = r#"
        #include <ringfort.h>
        #include <stdio.h>
        #include <stdlib.h>
        struct node { struct node *next; long value; };
        __attribute__((noinline)) static void *xmalloc(size_t size) {
            void *block = malloc(size);
            if (!block) { fputs("out of memory\n", stderr); exit(1); }
            return block;
        }
        __attribute__((noinline)) static long total(struct node *list) {
            return list ? list->value * 3 + total(list->next) : 0;
        }
        int main(int argc, char **argv) {
            volatile long *secret = RINGFORT_IN(paged, xmalloc(8));
            struct node *list = NULL;
            for (int i = 0; i < argc; i++) {
                struct node *node = xmalloc(sizeof *node);
                *node = (struct node){list, argv[i][0]};
                list = node;
            }
            *secret = total(list);
        }"#;
    let checked = |flags: &[&str]| {
        let program = Build::c(source).flags(["-O2", "-fringfort-report=all"]).flags(flags).link();
        program.run().ok();
        let count = program.messages.split_whitespace().nth(1).unwrap().to_owned();
        count.parse::<u32>().unwrap()
    };
    assert_eq!(checked(&[]), 1);
    assert!(checked(&["-fringfort-disable=analysis"]) > 4);
}
