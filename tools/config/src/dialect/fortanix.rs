//! Fortanix EDP. The names and defaults are those of `ftxsgx-runner-cargo`.

use ringfort_base::Pages;

use super::{Absent, Dialect, Key, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Limits, Problem, Quantity};

const BYTES: Notation = Notation::Integer { hex: true };

const HEAP: Key =
    Key::new("package.metadata.fortanix-sgx.heap-size", BYTES, Absent::Default(0x200_0000));
const STACK: Key =
    Key::new("package.metadata.fortanix-sgx.stack-size", BYTES, Absent::Default(0x2_0000));
/// Left out, it is the number of CPUs on the host that converts the program.
const THREADS: Key = Key::new(
    "package.metadata.fortanix-sgx.threads",
    Notation::Integer { hex: false },
    Absent::Derived,
);

pub struct Fortanix;

impl Dialect for Fortanix {
    fn syntax(&self) -> Syntax {
        Syntax::Cargo
    }

    fn keys(&self) -> &'static [Key] {
        &[HEAP, STACK, THREADS]
    }

    fn vocabulary(&self) -> Vocabulary {
        let current = "package.metadata.fortanix-sgx.debug package.metadata.fortanix-sgx.runner
                       package.metadata.fortanix-sgx.ssaframesize";
        Vocabulary { current, ..Vocabulary::default() }
    }

    fn defaults(&self) -> Limits {
        Limits::fixed(Pages::mib(32), 1, Pages(32))
    }

    fn key(&self, quantity: Quantity, _edmm: bool) -> Option<Key> {
        match quantity {
            Quantity::Memory => Some(HEAP),
            Quantity::Threads => Some(THREADS),
            Quantity::Stack => Some(STACK),
            _ => None,
        }
    }

    fn wants(&self, limits: &Limits, _file: &Values) -> Vec<Want> {
        let threads = THREADS.set(limits.threads.into());
        vec![HEAP.set(limits.memory.bytes()), STACK.set(limits.stack.bytes()), threads]
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        let most = u32::MAX.into();
        let problems = [
            file.aligned(HEAP),
            file.aligned(STACK),
            file.within(STACK, 0x1000..=most),
            file.within(THREADS, 1..=most),
        ];
        problems.into_iter().flatten().collect()
    }
}
