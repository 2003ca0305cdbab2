//! `_FORTIFY_SOURCE` catches in a store just the overflows that it catches in plain memory.

use ringfort_tests::{Build, Program};

use crate::HEAP;

#[test]
fn a_full_buffer_passes_and_one_byte_more_ends_the_program() {
    let build = Build::c(include_str!("fortify.c")).flags(["-O2", "-D_FORTIFY_SOURCE=2", HEAP]);
    let (plain, stored) = (build.plain(), build.link());
    for way in "memcpy memset strcpy strncpy strcat sprintf snprintf read fread fgets".split(' ') {
        for (size, ending) in [(16, ""), (16, "\n"), (17, ""), (17, "\n")] {
            let outcome = |program: &Program| {
                let input = "x".repeat(size - 1 - ending.len()) + ending;
                let run = program.args([way, &size.to_string()]).stdin(input).run();
                (run.stdout, run.stderr.contains("buffer overflow detected"))
            };
            let expected = outcome(&plain);
            assert_eq!(outcome(&stored), expected, "{way} of {size} bytes");
            assert_eq!(expected.1, size > 16, "{way} of {size} bytes in plain memory");
        }
    }
}
