//! A huge `paged` store, whose trusted memory the kernel counts.

use ringfort_tests::full;

use crate::build;

/// In KiB, as are the other sizes.
const MIB: usize = 1024;
const CACHE: usize = 4 * MIB;

#[test]
fn a_huge_store_needs_little_trusted_memory_however_many_pages_are_written() {
    let program = build(include_str!("tree.c")).link();
    let trusted = |gib: usize, stride: usize, options: &str| {
        let launch = program.options(format!("cache={CACHE}K{options}"));
        let output = launch.args([gib, stride, 1000].map(|number| number.to_string())).run().ok();
        let mut figures = output.split(' ').map(|figure| figure.parse::<usize>().unwrap());
        let written = gib * 1024 * MIB / stride * 4;
        assert!(figures.next().unwrap() >= written - CACHE, "{output}");
        figures.next().unwrap() - CACHE
    };
    let gib = if full() { 512 } else { 16 };
    let (few, many) = (trusted(gib, 2 * MIB, ""), trusted(gib, MIB / 2, ""));
    assert!(few < 16 * MIB && many < few + MIB, "{few} KiB, then {many}");
    // The control: with a flat table, even the smaller store needs more.
    assert!(trusted(16, 2 * MIB, ",versions=1G") > 32 * MIB);
}
