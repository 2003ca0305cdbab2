//! Every kind of access, at every position near the edge of a page.

use ringfort_tests::Build;

use crate::agrees_with_clang;

const HEAP: &str = "-fringfort-heap=paged";
/// The analysis cannot tell this from plain memory, so each check starts with a test of the tag.
const SOME: &str = "-fringfort-heap=paged:4K-";

fn build(text: &str) -> Build {
    Build::c(text).source("common.h", include_str!("common.h"))
}

#[test]
fn scalars_vectors_atomics_and_copies_work_across_the_edge_of_a_page() {
    let program = build(include_str!("straddle.c")).flags(["-pthread"]);
    agrees_with_clang(&program, &[&["-O0", HEAP], &["-O2", HEAP], &["-O2", SOME]]);
}

#[test]
fn masked_and_gathered_vectors_touch_only_their_lanes() {
    assert!(is_x86_feature_detected!("avx2"), "this test needs AVX2");
    let program = build(include_str!("vectors.c")).flags(["-mavx2"]);
    agrees_with_clang(&program, &[&["-O0", HEAP], &["-O3", HEAP], &["-O3", SOME]]);
}

#[test]
fn split_loops_compute_what_whole_ones_do() {
    agrees_with_clang(
        &build(include_str!("loops.c")),
        &[
            &["-O2", HEAP],
            &["-O3", HEAP, "-march=native", "-ffp-contract=off"],
            &["-O2", SOME],
            &["-O2", HEAP, "-fringfort-page-size=512"],
            &["-O2", HEAP, "-fringfort-page-size=16K"],
            &["-O2", HEAP, "-fringfort-disable=analysis,tlb"],
            &["-O1", HEAP, "-fringfort-disable=loops"],
        ],
    );
}

#[test]
fn a_shared_translation_does_not_outlive_its_page() {
    agrees_with_clang(&build(include_str!("sharing.c")), &[&["-O2", HEAP], &["-O2", SOME]]);
}

#[test]
fn jumps_and_calls_through_pointers_carry_store_pointers() {
    agrees_with_clang(&build(include_str!("control.c")), &[&["-O0", HEAP], &["-O2", HEAP]]);
}
