//! `libsgx_mm.a`, as it is shipped, under C programs on the live model.

mod docs;
mod mutants;
#[expect(unsafe_code, reason = "loads the library, and calls it")]
mod schedules;

use std::path::Path;

use ringfort_tests::live::{Enclave, Hook};
use ringfort_tests::{Launch, library};

const SOURCES: &str = "tools/sgx-live/tests/c";

fn run_cases(name: &str, hook: Hook) {
    let sources = [name, "harness"].map(|name| format!("{SOURCES}/{name}.c"));
    print!("{}", Enclave::link(&sources, &library("libsgx_mm.a"), hook).launch().run().ok());
}

macro_rules! programs {
    ($($name:ident: $hook:ident,)*) => {$(
        #[test]
        fn $name() {
            run_cases(stringify!($name), Hook::$hook);
        }
    )*};
}

programs! {
    attacks: Batching,
    bad_input: Batching,
    calls: Batching,
    counts: Stock,
    faults: Batching,
    hostile: Batching,
    instructions: Stock,
    policies: Batching,
    random: Batching,
    runtime: Stock,
    stacks: Batching,
}

fn symbols(which: &str) -> Vec<String> {
    let nm =
        Launch::new("nm", Path::new("/")).args(["--extern-only", "--format=just-symbols", which]);
    nm.arg(library("libsgx_mm.a")).run().ok().lines().map(String::from).collect()
}

#[test]
fn the_library_needs_only_intels_hooks_and_never_malloc() {
    let mut needed = symbols("--undefined-only");
    let of_any_libc = ["abort", "bcmp", "memcpy", "memmove", "memset", "strlen"];
    needed.retain(|name| !of_any_libc.contains(&name.as_str()));
    needed.sort();
    let hooks = "do_eaccept do_eacceptcopy do_emodpe ringfort_mm_policy sgx_mm_alloc_ocall \
        sgx_mm_is_within_enclave sgx_mm_modify_ocall sgx_mm_mutex_create sgx_mm_mutex_lock \
        sgx_mm_mutex_unlock sgx_mm_register_pfhandler";
    assert_eq!(needed.join(" "), hooks);
}

#[test]
fn the_library_exports_intels_calls_and_those_of_our_headers() {
    let twins = "alloc commit commit_data dealloc modify_permissions modify_type uncommit";
    let twins = twins.split(' ').flat_map(|call| [format!("sgx_mm_{call}"), format!("mm_{call}")]);
    let others = "sgx_mm_init mm_init_ema emalloc_init_with_reserved_mem ringfort_mm_error \
        ringfort_mm_read_counters ringfort_mm_eaccept ringfort_mm_eacceptcopy ringfort_mm_emodpe";
    let mut expected: Vec<_> = twins.chain(others.split(' ').map(String::from)).collect();
    let mut exported = symbols("--defined-only");
    expected.sort();
    exported.sort();
    assert_eq!(exported, expected);
}
