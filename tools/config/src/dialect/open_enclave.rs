//! Open Enclave. The names and rules are those of `tools/oesign/oesign.c`.
//!
//! A key that the file leaves out keeps its value from `OE_SET_ENCLAVE_SGX` in the enclave's code.

use ringfort_base::{PAGE_SIZE, Pages};

use super::{Absent, Dialect, Key, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Limits, Problem, Quantity};

const THREADS: Key = Key::new("NumTCS", Notation::Decimal, Absent::Derived);
const HEAP: Key = Key { name: "NumHeapPages", unit: PAGE_SIZE, ..THREADS };
const STACK: Key = Key { name: "NumStackPages", ..HEAP };

pub struct OpenEnclave;

impl Dialect for OpenEnclave {
    fn syntax(&self) -> Syntax {
        Syntax::Lines
    }

    fn keys(&self) -> &'static [Key] {
        &[HEAP, STACK, THREADS]
    }

    fn vocabulary(&self) -> Vocabulary {
        let current = "Debug ProductID SecurityVersion FamilyID ExtendedProductID
                       CapturePFGPExceptions CreateZeroBaseEnclave StartAddress";
        Vocabulary { current, closed: true, ..Vocabulary::default() }
    }

    fn defaults(&self) -> Limits {
        Limits::fixed(Pages(1024), 1, Pages(1024))
    }

    fn key(&self, quantity: Quantity, _edmm: bool) -> Option<Key> {
        match quantity {
            Quantity::Memory => Some(HEAP),
            Quantity::Stack => Some(STACK),
            Quantity::Threads => Some(THREADS),
            _ => None,
        }
    }

    fn wants(&self, limits: &Limits, _file: &Values) -> Vec<Want> {
        vec![
            HEAP.set(limits.memory.0),
            STACK.set(limits.stack.0),
            THREADS.set(limits.threads.into()),
        ]
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        file.within(THREADS, 1..=1000).into_iter().collect()
    }
}
