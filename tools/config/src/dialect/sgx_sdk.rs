//! The Intel SGX SDK. The names and rules are those of its signer, in `sdk/sign_tool/SignTool`.

use ringfort_base::Pages;

use super::{Absent, Dialect, Key, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Limits, Problem, Quantity};

const HEX: Notation = Notation::C { hex: true };
const COUNT: Notation = Notation::C { hex: false };

const HEAP_MAX: Key = Key::new("HeapMaxSize", HEX, Absent::Default(0x100_0000));
const HEAP_INIT: Key = Key::new("HeapInitSize", HEX, Absent::Derived);
const HEAP_MIN: Key = Key::new("HeapMinSize", HEX, Absent::Default(0x1000));
const STACK_MAX: Key = Key::new("StackMaxSize", HEX, Absent::Default(0x4_0000));
const STACK_MIN: Key = Key::new("StackMinSize", HEX, Absent::Default(0x2000));
const RESERVED_MAX: Key = Key::new("ReservedMemMaxSize", HEX, Absent::Default(0));
const RESERVED_INIT: Key = Key::new("ReservedMemInitSize", HEX, Absent::Derived);
const RESERVED_MIN: Key = Key::new("ReservedMemMinSize", HEX, Absent::Default(0));
const USER_REGION: Key = Key::new("UserRegionSize", HEX, Absent::Default(0));
const TCS_NUM: Key = Key::new("TCSNum", COUNT, Absent::Default(1));
const TCS_MAX: Key = Key::new("TCSMaxNum", COUNT, Absent::Derived);
const TCS_POOL: Key = Key::new("TCSMinPool", COUNT, Absent::Default(1));
/// Bit 0 asks for fault addresses, and with them for EDMM.
const MISC_SELECT: Key = Key::new("MiscSelect", COUNT, Absent::Default(0));
/// Bit 0 makes that request a condition of loading.
const MISC_MASK: Key = Key::new("MiscMask", HEX, Absent::Default(0xFFFF_FFFF));

const KEYS: &[Key] = &[
    HEAP_MAX,
    HEAP_INIT,
    HEAP_MIN,
    STACK_MAX,
    STACK_MIN,
    RESERVED_MAX,
    RESERVED_INIT,
    RESERVED_MIN,
    USER_REGION,
    TCS_NUM,
    TCS_MAX,
    TCS_POOL,
    MISC_SELECT,
    MISC_MASK,
];

const CURRENT: &str = "
    ProdID ISVSVN ReleaseType IntelSigned ProvisionKey LaunchKey DisableDebug HW TCSPolicy
    ReservedMemExecutable EnableKSS ISVFAMILYID_H ISVFAMILYID_L ISVEXTPRODID_H ISVEXTPRODID_L
    EnclaveImageAddress ELRangeStartAddress ELRangeSize PKRU AMX EnableAEXNotify EnableIPPFIPS
    EnableOSSLFIPS";

pub struct SgxSdk;

impl Dialect for SgxSdk {
    fn syntax(&self) -> Syntax {
        Syntax::Xml
    }

    fn keys(&self) -> &'static [Key] {
        KEYS
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary { current: CURRENT, closed: true, ..Vocabulary::default() }
    }

    fn defaults(&self) -> Limits {
        Limits::fixed(Pages::mib(16), 1, Pages(64))
    }

    fn key(&self, quantity: Quantity, edmm: bool) -> Option<Key> {
        match quantity {
            Quantity::Edmm | Quantity::Exinfo => Some(MISC_SELECT),
            Quantity::Memory => Some(HEAP_MAX),
            Quantity::StaticMemory => edmm.then_some(HEAP_MIN),
            Quantity::Threads => Some(TCS_NUM),
            Quantity::Stack => Some(STACK_MAX),
            Quantity::Brk | Quantity::KernelHeap => None,
        }
    }

    fn deciding_key(&self, quantity: Quantity, edmm: bool, file: &Values) -> Option<Key> {
        match quantity {
            Quantity::Memory if !edmm => Some(file.either(HEAP_INIT, HEAP_MAX)),
            Quantity::Threads if edmm => Some(file.either(TCS_MAX, TCS_NUM)),
            _ => self.key(quantity, edmm),
        }
    }

    fn may_fall_back(&self) -> bool {
        true
    }

    /// `MiscSelect` is never cleared, because exception handlers and the user region rely on it.
    /// A file that has it gets a heap that is static from end to end instead.
    fn wants(&self, limits: &Limits, file: &Values) -> Vec<Want> {
        let (memory, stack) = (limits.memory.bytes(), limits.stack.bytes());
        let threads = limits.threads.into();
        let select = file.number(MISC_SELECT);
        let mut wants = vec![HEAP_MAX.set(memory)];
        if limits.edmm {
            // Pages between Min and Init would be added at load only to be removed again.
            let at_load = limits.static_memory.bytes();
            wants.push(Want { implied: at_load == memory, ..HEAP_INIT.set(at_load) });
            wants.push(HEAP_MIN.set(at_load));
        } else {
            wants.push(Want { listed: true, ..HEAP_INIT.update(memory) });
            let may_grow = limits.exinfo || select.is_none_or(|bits| bits & 1 == 1);
            wants.extend(if may_grow {
                Some(HEAP_MIN.set(memory))
            } else if file.find(HEAP_MIN).is_none() {
                // Pasted into a file that has EDMM, this keeps the whole heap static.
                Some(Want { listed: true, ..HEAP_MIN.update(memory) })
            } else {
                HEAP_MIN.cap(memory, file)
            });
        }
        wants.extend([STACK_MAX.set(stack), TCS_NUM.set(threads), TCS_MAX.update(threads)]);
        wants.extend(STACK_MIN.cap(stack, file));
        wants.extend(if limits.edmm {
            Some(TCS_POOL.set(threads))
        } else {
            TCS_POOL.cap(threads, file)
        });
        if limits.edmm || limits.exinfo {
            wants.push(MISC_SELECT.set(select.unwrap_or(0) | 1));
            let required = u64::from(file.number(USER_REGION) != Some(0));
            wants.extend(file.number(MISC_MASK).map(|mask| MISC_MASK.set(mask | required)));
        }
        wants
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        let mut problems = vec![
            file.ordered(STACK_MIN, STACK_MAX),
            file.ordered(TCS_NUM, TCS_MAX),
            file.ordered(TCS_POOL, file.either(TCS_MAX, TCS_NUM)),
            file.within(STACK_MIN, 0x2000..=u64::MAX),
            file.within(TCS_NUM, 1..=u32::MAX.into()),
            user_region(file),
            unreachable_heap(file),
        ];
        for [min, init, max] in
            [[HEAP_MIN, HEAP_INIT, HEAP_MAX], [RESERVED_MIN, RESERVED_INIT, RESERVED_MAX]]
        {
            problems.extend([file.ordered(min, file.either(init, max)), file.ordered(init, max)]);
        }
        let sizes = KEYS.iter().filter(|key| key.name.ends_with("Size"));
        problems.extend(sizes.map(|&size| file.aligned(size)));
        problems.into_iter().flatten().collect()
    }
}

fn user_region(file: &Values) -> Option<Problem> {
    let clear = |key| file.number(key).is_some_and(|bits| bits & 1 == 0);
    (file.given(USER_REGION)? > 0 && (clear(MISC_SELECT) || clear(MISC_MASK))).then(|| {
        let message = "`UserRegionSize` needs bit 0 set in both `MiscSelect` and `MiscMask`";
        Problem::error("user-region-without-edmm", file.line(USER_REGION), message)
    })
}

/// The heap grows past `HeapInitSize` only while EDMM is active.
fn unreachable_heap(file: &Values) -> Option<Problem> {
    if file.given(HEAP_INIT)? >= file.number(HEAP_MAX)? {
        return None;
    }
    let stops = format!("the heap stops at {}, not {}", file.show(HEAP_INIT), file.show(HEAP_MAX));
    let line = file.line(HEAP_INIT);
    Some(if file.number(MISC_SELECT).is_some_and(|bits| bits & 1 == 0) {
        let message = format!("{stops}: bit 0 of `MiscSelect` is clear, so EDMM is off");
        Problem::warning("edmm-inactive", line, message)
    } else {
        let message = format!("{stops}, on a host whose CPU or driver lacks EDMM");
        Problem::note("edmm-inactive", line, message)
    })
}
