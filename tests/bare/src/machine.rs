//! What the host is told of the machine.

use ringfort_boot::tree::{self, Item};
use ringfort_calls::Figure;

use crate::memory::{Tables, load};
use crate::sbi::figure;
use crate::{enclave, harts};

/// Prints the device tree's devices and the first hart's extensions, and tries its memory.
pub fn list(blob: &mut [u8]) {
    let walked = tree::walk(blob, |path, item| {
        match (path, item) {
            ([] | [b"soc"], Item::Node(name)) => say!("node: {}", name.escape_ascii()),
            ([b"cpus", b"cpu@0"], Item::Property(b"riscv,isa", isa)) => {
                say!("isa: {}", str::from_utf8(isa).unwrap().trim_end_matches('\0'));
            }
            ([b"memory@80000000"], Item::Property(b"reg", reg)) => {
                let [start, size] = [0, 1].map(|at| u64::from_be_bytes(reg.as_chunks().0[at]));
                assert!(load(start).is_ok() && load(start + size - 8) == Ok(0));
                // A nested host is not told of the table area.
                assert!(
                    [Figure::TablesEnd, Figure::LeafTables].map(figure).contains(&(start + size))
                );
                say!("host bytes: {}", figure(Figure::LeafTables) - start);
            }
            _ => {}
        }
        true
    });
    walked.unwrap();
}

/// Prints the machine's size, after running an enclave in the last of the host's memory.
pub fn describe() {
    let last = figure(Figure::LeafTables) - 64 * 4096;
    Tables::guard_all_harts();
    enclave::victim(last);
    say!("harts: {}", harts::count());
    say!("fixed bytes: {}", figure(Figure::FixedBytes));
}
