//! EGo. The names and rules are those of `ego/config` and `ego/cli`.
//!
//! Only the heap can be set: `ego sign` gives every enclave 32 threads with 4 MiB of stack each.

use ringfort_base::Pages;

use super::{Absent, Dialect, Key, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Limits, Problem, Quantity};

const HEAP: Key = Key {
    unit: 1 << 20,
    ..Key::new("heapSize", Notation::Integer { hex: false }, Absent::Refused)
};

pub struct Ego;

impl Dialect for Ego {
    fn syntax(&self) -> Syntax {
        Syntax::Json
    }

    fn keys(&self) -> &'static [Key] {
        &[HEAP]
    }

    fn vocabulary(&self) -> Vocabulary {
        let current = "exe key debug executableHeap productID securityVersion mounts env files";
        Vocabulary { current, any_case: true, ..Vocabulary::default() }
    }

    fn defaults(&self) -> Limits {
        Limits::fixed(Pages::mib(512), 32, Pages::mib(4))
    }

    fn key(&self, quantity: Quantity, _edmm: bool) -> Option<Key> {
        (quantity == Quantity::Memory).then_some(HEAP)
    }

    fn wants(&self, limits: &Limits, _file: &Values) -> Vec<Want> {
        vec![HEAP.set(limits.memory.bytes().div_ceil(HEAP.unit))]
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        let large = file.given(HEAP).is_some_and(|mib| mib > 16384).then(|| {
            let message =
                "a `heapSize` above 16384 needs a program built with `-tags ego_largeheap`";
            Problem::warning("large-heap", file.line(HEAP), message)
        });
        large.into_iter().chain(file.within(HEAP, 1..=u64::MAX)).collect()
    }
}
