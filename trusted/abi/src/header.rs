//! The C++ header from which the pass learns this crate's numbers.

use core::fmt::{self, Display};
use core::mem::offset_of;

use crate::calls::Loan;
use crate::files::INTERPOSED;
use crate::pointer::{MAX_STORES, SPAN, STORE_SHIFT, TAG, TAG_SHIFT};
use crate::{FETCHED_BYTES, HELD_SLOTS, LARGEST_LOAD, TLB_ENTRIES, ThreadBlock, VERSION};
use crate::{Global, HeapRule, Plan, PlannedStore};

/// Names the offset of each field, and the size of the whole.
macro_rules! layout {
    ($type:ident: $($field:ident),*) => {
        (stringify!($type), &[
            ("bytes", size_of::<$type>()),
            ("alignment", align_of::<$type>()),
            $((stringify!($field), offset_of!($type, $field))),*
        ])
    };
}

const CONSTANTS: &[(&str, u64)] = &[
    ("version", VERSION),
    ("tag", TAG as u64),
    ("tag_shift", TAG_SHIFT as u64),
    ("store_shift", STORE_SHIFT as u64),
    ("max_stores", MAX_STORES as u64),
    ("span", SPAN),
    ("tlb_entries", TLB_ENTRIES as u64),
    ("held_slots", HELD_SLOTS as u64),
    ("fetched_bytes", FETCHED_BYTES as u64),
    ("largest_load", LARGEST_LOAD as u64),
    ("loan_read", Loan::Read as u64),
    ("loan_write", Loan::Write as u64),
    ("loan_shared", Loan::Shared as u64),
];

const LAYOUTS: &[(&str, &[(&str, usize)])] = &[
    layout!(ThreadBlock: held, readable, writable, distance),
    layout!(Plan: stores, store_count, heap, heap_count, globals, global_count, granule_shift,
        options, options_locked),
    layout!(PlannedStore: name, operations, direct, page_size, options, settings, reserved,
        annotated, below, files, format),
    layout!(HeapRule: store, least, most),
    layout!(Global: address, value, size),
];

/// The text of `abi.h`.
pub fn header() -> impl Display {
    fmt::from_fn(|f| {
        writeln!(f, "// Generated from the crate ringfort-abi.\n#pragma once\n#include <cstdint>")?;
        writeln!(f, "namespace ringfort::abi {{")?;
        for (name, value) in CONSTANTS {
            writeln!(f, "inline constexpr std::uint64_t {name} = {value:#x};")?;
        }
        writeln!(f, "inline constexpr const char *interposed[] = {{")?;
        for names in INTERPOSED {
            writeln!(f, "    \"{names}\",")?;
        }
        writeln!(f, "}};")?;
        for (name, fields) in LAYOUTS {
            writeln!(f, "struct {name} {{")?;
            for (field, offset) in *fields {
                writeln!(f, "    static constexpr std::uint64_t {field} = {offset};")?;
            }
            writeln!(f, "}};")?;
        }
        writeln!(f, "}}")
    })
}
