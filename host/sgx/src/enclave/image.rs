//! The test enclave's pages, and their measurement (SDM volume 3D: `ECREATE`, `EADD`, `EEXTEND`).

use ring::digest::{Context, Digest, SHA256};
use ringfort_base::{PAGE_SIZE, Page, Pages, Perm};
use sgx_isa::{
    Attributes, AttributesFlags, MEAS_EADD, MEAS_ECREATE, MEAS_EEXTEND, Miscselect, PageType, Secs,
    Sigstruct, Tcs,
};

use super::code::CODE;
use super::signature::sign;
use crate::driver::{Contents, PageBytes};

pub const TCS: Page = Page(0);
const TEXT: Page = Page(1);
/// Where an interrupt saves the registers.
const SSA: Page = Page(2);
/// Holds the operand of `EACCEPT` and `EMODPE`, which must be inside the enclave.
pub const SECINFO: Page = Page(3);
const STATIC_HEAP: Page = Page(4);
/// Absent at first.
pub const DYNAMIC_HEAP: Page = Page(STATIC_HEAP.0 + HEAP.0);

/// The size of each heap: long enough to time, and short enough to fit the smallest EPC.
pub const HEAP: Pages = Pages::mib(8);
pub const SIZE: Pages = Pages((DYNAMIC_HEAP.0 + HEAP.0).next_power_of_two());

/// One page holds the state of x87 and SSE, which is all that `xfrm` asks for.
const FRAME_PAGES: u32 = 1;
const ATTRIBUTES: Attributes = Attributes {
    flags: AttributesFlags::from_bits_truncate(
        AttributesFlags::MODE64BIT.bits() | AttributesFlags::DEBUG.bits(),
    ),
    xfrm: 0b11,
};
/// Runtimes that use EDMM ask for this, and it is part of the cost of a fault.
const MISC: Miscselect = Miscselect::EXINFO;

/// The hash takes blocks of this many bytes, and `EEXTEND` four of them.
const BLOCK: usize = 64;

/// Everything that is loaded, in the order of the measurement.
pub struct Image {
    pub program: [Contents; 3],
    /// Unmeasured, as a runtime's heap is.
    pub heap: Contents,
    pub signature: Box<Sigstruct>,
}

impl Image {
    pub fn new() -> Self {
        let tcs = Tcs {
            ossa: SSA.address(),
            nssa: 1,
            oentry: TEXT.address(),
            fslimit: u32::MAX,
            gslimit: u32::MAX,
            ..Tcs::default()
        };
        let program = [
            Contents { kind: PageType::Tcs, ..measured(TCS, Perm::NONE, vec![page(tcs.as_ref())]) },
            measured(TEXT, Perm::READ | Perm::EXEC, vec![page(&CODE)]),
            measured(SSA, Perm::RW, zeroes(STATIC_HEAP - SSA)),
        ];
        let heap = Contents { is_measured: false, ..measured(STATIC_HEAP, Perm::RW, zeroes(HEAP)) };
        let signature = sign(ATTRIBUTES, MISC, &measure(program.iter().chain([&heap])));
        Self { program, heap, signature: Box::new(signature) }
    }
}

/// The control structure of an enclave at the address `base`.
pub fn secs(base: u64) -> Secs {
    Secs {
        size: SIZE.bytes(),
        baseaddr: base,
        ssaframesize: FRAME_PAGES,
        miscselect: MISC,
        attributes: ATTRIBUTES,
        ..Secs::default()
    }
}

fn measured(start: Page, perm: Perm, pages: Vec<PageBytes>) -> Contents {
    Contents { start, pages, kind: PageType::Reg, perm, is_measured: true }
}

fn page(start: &[u8]) -> PageBytes {
    let mut page = PageBytes([0; PAGE_SIZE as usize]);
    page.0[..start.len()].copy_from_slice(start);
    page
}

fn zeroes(count: Pages) -> Vec<PageBytes> {
    vec![page(&[]); count.0 as usize]
}

/// `MRENCLAVE`.
fn measure<'a>(parts: impl Iterator<Item = &'a Contents>) -> Digest {
    let mut hash = Context::new(&SHA256);
    hash.update(&block(MEAS_ECREATE, &FRAME_PAGES.to_le_bytes(), SIZE.bytes()));
    for part in parts {
        for (page, bytes) in part.range().pages().zip(&part.pages) {
            let flags = part.secinfo().flags.bits();
            hash.update(&block(MEAS_EADD, &page.address().to_le_bytes(), flags));
            if part.is_measured {
                let offsets = (page.address()..).step_by(4 * BLOCK);
                for (chunk, offset) in bytes.0.chunks(4 * BLOCK).zip(offsets) {
                    hash.update(&block(MEAS_EEXTEND, &offset.to_le_bytes(), 0));
                    hash.update(chunk);
                }
            }
        }
    }
    hash.finish()
}

/// An instruction's name and its two fields, packed, and then zeroes.
fn block(name: u64, first: &[u8], second: u64) -> Vec<u8> {
    let mut block = [&name.to_le_bytes(), first, &second.to_le_bytes()].concat();
    block.resize(BLOCK, 0);
    block
}
