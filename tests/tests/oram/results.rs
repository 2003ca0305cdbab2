//! A program gives the same results with its data in an ORAM.

use ringfort_tests::full;

use crate::{agrees_with_clang, build, oram};

#[test]
fn buffers_change_no_result_however_accesses_overlap() {
    let mut cases = vec![("circuit", 64, "-O2"), ("circuit", 4096, "-O3"), ("path", 256, "-O1")];
    if full() {
        cases.extend([("circuit", 128, "-O0"), ("circuit", 8192, "-O2"), ("path", 512, "-Os")]);
    }
    for (algorithm, block, level) in cases {
        let build = build(include_str!("hazards.c"), &oram(algorithm, block));
        let stats = agrees_with_clang(&build, &[level]);
        assert_eq!(stats["oram"]["page_size"], block);
        assert!(stats["oram"]["accesses"].as_u64() > Some(1000), "{stats}");
    }
}

#[test]
fn threads_share_blocks_and_a_child_has_its_own() {
    for (store, algorithm) in [("oram", "circuit"), ("oram", "path"), ("oram_paged", "circuit")] {
        let build = build(include_str!("threads.c"), &oram(algorithm, 256));
        let stats = agrees_with_clang(&build, &["-O2", &format!("-DSTORE={store}")]);
        assert!(stats[store]["accesses"].as_u64() > Some(1000), "{stats}");
    }
}

#[test]
fn the_programs_that_test_the_pass_run_with_their_heap_in_an_oram() {
    let mut sources = vec![include_str!("../pass/control.c")];
    if full() {
        sources.extend([include_str!("../pass/loops.c"), include_str!("../pass/straddle.c")]);
    }
    for source in sources {
        let build = build(source, &format!("heap = 'oram'\n{}", oram("circuit", 64)));
        let stats = agrees_with_clang(&build, &["-O2"]);
        assert!(stats["oram"]["accesses"].as_u64() > Some(0), "{stats}");
    }
}

#[test]
fn a_stash_that_overflows_stops_the_program() {
    let source = r#"#include <ringfort.h>
        #include <stdio.h>
        static volatile long blocks[2048][8] RINGFORT_STORE(oram);
        int main(void) {
            for (long i = 0; i < 30000; i++) blocks[i % 2048][0] = i;
            puts("done");
        }"#;
    // Circuit ORAM needs a second slot too seldom to wait for. Its own crate forces that.
    let run = |stash| build(source, &(oram("path", 64) + stash)).flags(["-O2"]).link().run();
    assert_eq!(run("").ok(), "done\n");
    let stopped = run("stash = 1");
    assert!(stopped.stderr.contains("the stash overflowed"), "{stopped:?}");
    assert!(!stopped.status.success() && stopped.stdout.is_empty(), "{stopped:?}");
}
