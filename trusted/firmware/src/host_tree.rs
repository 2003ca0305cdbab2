//! The device tree that the host gets. It describes only what the host may use, so that a kernel
//! does not probe what PMP or the guard would refuse.

use core::ops::Range;

use ringfort_boot::extensions;
use ringfort_boot::tree::{self, Item, Malformed};

/// The extensions with long names that work under the guard. Zkr is the monitor's alone. The guard
/// refuses the entries of Svnapot and Svpbmt. Under Svinval, QEMU 7.2 does not say which
/// instruction trapped.
const EXTENSIONS: [&[u8]; 8] =
    [b"zicsr", b"zifencei", b"zihintpause", b"zba", b"zbb", b"zbc", b"zbs", b"sstc"];

/// Leaves the CPUs, `memory`, the UART and the PLIC in the tree at the start of `blob`, and gives
/// the tree's size. The CPUs lose the H extension, and Sstc unless the host is to have `sstc`.
///
/// # Errors
/// If it is malformed.
pub fn prune_for_host(
    blob: &mut [u8],
    memory: &Range<u64>,
    sstc: bool,
) -> Result<usize, Malformed> {
    tree::walk(blob, |path, item| match (path, item) {
        ([], Item::Node(name)) => matches!(name, b"chosen" | b"cpus" | b"memory@80000000" | b"soc"),
        ([b"soc"], Item::Node(name)) => name.ends_with(b"@10000000") || name.ends_with(b"@c000000"),
        ([b"memory@80000000"], Item::Property(b"reg", value)) => overwrite(
            value,
            [memory.start, memory.end - memory.start].map(u64::to_be_bytes).as_flattened(),
        ),
        ([b"cpus", _], Item::Property(b"mmu-type", value)) => overwrite(value, b"riscv,sv39\0"),
        ([b"cpus", _], Item::Property(b"riscv,isa", isa)) => {
            drop_other_extensions(isa, sstc);
            true
        }
        (_, Item::Property(b"riscv,isa-base" | b"riscv,isa-extensions", _)) => false,
        _ => true,
    })
}

/// Says whether `new` fits.
fn overwrite(value: &mut [u8], new: &[u8]) -> bool {
    (value.len() == new.len()).then(|| value.copy_from_slice(new)).is_some()
}

/// Closes the gaps, and pads the string with zeros.
fn drop_other_extensions(isa: &mut [u8], sstc: bool) {
    let mut kept = extensions(isa).next().map_or(0, <[u8]>::len);
    let mut separator = kept;
    if let Some(at) = isa[..kept].iter().position(|&letter| letter == b'h') {
        isa.copy_within(at + 1..kept, at);
        kept -= 1;
    }
    while let Some(name) = isa.get(separator + 1..).and_then(|rest| extensions(rest).next()) {
        let end = separator + 1 + name.len();
        if EXTENSIONS.contains(&name) && (sstc || name != b"sstc") {
            isa.copy_within(separator..end, kept);
            kept += end - separator;
        }
        separator = end;
    }
    isa[kept..].fill(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_extensions_stay_in_the_string() {
        for (before, after) in [
            ("rv64imafdc_zkr_zba_svpbmt_sstc_zk\0", "rv64imafdc_zba_sstc"),
            ("rv64gc_zbb\0", "rv64gc_zbb"),
            ("rv64gc_zbbb_\0", "rv64gc"),
            ("rv64imafdchv_zihintpause\0", "rv64imafdcv_zihintpause"),
            ("", ""),
        ] {
            let mut isa = before.as_bytes().to_vec();
            drop_other_extensions(&mut isa, true);
            assert_eq!(str::from_utf8(&isa).unwrap().trim_end_matches('\0'), after);
        }
    }
}
