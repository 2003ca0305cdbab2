//! The socket functions whose lengths no summary can state.

use core::ffi::c_int;

use ringfort_abi::calls::Loan;

use super::libc;
use crate::call::vectors::{self, CONTROL, CONTROL_LENGTH, Header};
use crate::edit;
use crate::memory::{Memory, UNBOUNDED, WORD, address_of};
use crate::wide::Unit::Byte;

/// The size of a `struct cmsghdr`, which starts with its length.
const CONTROL_HEADER: usize = 2 * WORD;

const fn address_size(family: c_int) -> usize {
    match family {
        libc::AF_INET => 4,
        libc::AF_INET6 => 16,
        _ => 0,
    }
}

export! {
    fn inet_pton(memory, family: c_int, text: usize, to: usize) -> c_int {
        memory.settled(|| {
            let text = vectors::string(memory, Byte, text, UNBOUNDED);
            let to = memory.lend(to, address_size(family), Loan::Write);
            // SAFETY: both are plain, and as large as the family needs.
            unsafe { libc::inet_pton(family, text, to) }
        })
    }

    fn inet_ntop(memory, family: c_int, from: usize, to: usize, size: u32) -> usize {
        /// `INET6_ADDRSTRLEN`.
        const LONGEST: u32 = 46;
        let mut text = [0_u8; LONGEST as usize];
        let text = memory.settled(|| {
            let from = memory.lend(from, address_size(family), Loan::Read);
            // SAFETY: both are plain, and large enough.
            unsafe { libc::inet_ntop(family, from, address_of(&mut text), size.min(LONGEST)) }
        });
        if text == 0 {
            return 0;
        }
        edit::copy(memory, Byte, to, text, UNBOUNDED);
        to
    }

    fn cmsg_nxthdr(memory, message: usize, control: usize) -> usize {
        let header: Header = memory.load(message);
        let length: usize = memory.load(control);
        let left = (header[CONTROL] + header[CONTROL_LENGTH]).saturating_sub(control);
        match length.checked_next_multiple_of(WORD) {
            Some(step) if length >= CONTROL_HEADER && left.saturating_sub(step) >= CONTROL_HEADER => {
                control + step
            }
            _ => 0,
        }
    }
}
