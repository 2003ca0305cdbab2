//! The `malloc` family.

use std::sync::LazyLock;

use ringfort_tests::Program;

use crate::{assert_stopped, build};

pub static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| build(include_str!("heap.c")).flags(["-fringfort-heap=paged:1K-"]).link());

#[test]
fn realloc_moves_a_block_in_and_out_of_a_store_by_its_size() {
    PROGRAM.args(["moves"]).run().ok();
}

#[test]
fn overflow_and_alignment_are_as_in_libc() {
    PROGRAM.args(["edges"]).run().ok();
}

#[test]
fn running_out_of_backing_memory_is_a_null_that_freeing_cures() {
    PROGRAM.options("cache=1M,backing_size=32M").arg("exhaust").run().ok();
}

#[test]
fn a_file_that_cannot_grow_is_a_null_and_not_a_signal() {
    PROGRAM.options("cache=1M,backing=full").arg("full_disk").run().ok();
}

#[test]
fn an_access_beyond_all_allocations_names_its_store() {
    let run = PROGRAM.args(["wild"]).run();
    assert_stopped(&run, "is beyond all that was allocated in store `paged`");
}
