//! Threads and signals.

use std::sync::LazyLock;

use ringfort_tests::{Program, Run};

use crate::{assert_stopped, build};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| build(include_str!("threads.c")).link());

fn run(case: &str) -> Run {
    PROGRAM.options("cache=1M").arg(case).run()
}

#[test]
fn a_cache_of_one_megabyte_serves_eight_threads_and_the_main_one() {
    run("eight_threads").ok();
}

#[test]
fn too_many_threads_are_told_of_a_cache_that_does_serve_them() {
    let message = "too small for its threads: cache=1M serves 9, and cache=2M would serve 17";
    assert_stopped(&run("sixteen_threads"), message);
    PROGRAM.options("cache=2M").arg("sixteen_threads").run().ok();
}

#[test]
fn a_mutex_that_straddles_pages_excludes() {
    run("straddling_mutex").ok();
}

#[test]
fn a_thread_gives_its_reserve_back_even_if_a_later_destructor_uses_a_store() {
    run("generations").ok();
}

#[test]
fn handlers_use_a_store_under_a_storm_of_signals() {
    run("storm").ok();
}

#[test]
fn a_handler_can_jump_out_and_one_that_runs_once_is_not_lost() {
    run("jumps").ok();
}

#[test]
fn a_crash_handler_can_read_a_store_and_exit() {
    let run = run("crash");
    assert_eq!((run.status.code(), &*run.stdout), (Some(3), "1 1\n"), "{}", run.stderr);
}

#[test]
fn the_program_sees_its_own_handlers_as_the_old_ones() {
    run("old_handlers").ok();
}

#[test]
fn a_backtrace_in_a_handler_reaches_the_start_of_the_program() {
    run("backtraces").ok();
}
