//! Occlum 0.31. The names and rules are those of `tools/gen_internal_conf/src/main.rs`.

use ringfort_base::Pages;

use super::{Absent, Dialect, Key, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Edmm, Limits, Problem, Quantity};

const COUNT: Notation = Notation::Integer { hex: false };

const EDMM: Key = Key::new("feature.enable_edmm", Notation::Flag, Absent::Default(0));
const USER: Key = size("resource_limits.user_space_size", Absent::Refused);
const USER_MAX: Key = size("resource_limits.user_space_max_size", Absent::Derived);
const KERNEL: Key = size("resource_limits.kernel_space_heap_size", Absent::Refused);
const KERNEL_MAX: Key = size("resource_limits.kernel_space_heap_max_size", Absent::Derived);
const KERNEL_STACK: Key = size("resource_limits.kernel_space_stack_size", Absent::Refused);
const THREADS: Key = Key::new("resource_limits.max_num_of_threads", COUNT, Absent::Refused);
const FIRST_THREADS: Key = Key::new("resource_limits.init_num_of_threads", COUNT, Absent::Derived);
const STACK: Key = size("process.default_stack_size", Absent::Refused);
const HEAP: Key = size("process.default_heap_size", Absent::Refused);
/// Required, though it has no effect.
const MMAP: Key = size("process.default_mmap_size", Absent::Refused);

/// With EDMM, Occlum raises each ceiling to at least these.
const LEAST_USER: Pages = Pages::mib(16 << 10);
const LEAST_KERNEL: Pages = Pages::mib(1 << 10);
const LEAST_THREADS: u32 = 4096;

const fn size(name: &'static str, absent: Absent) -> Key {
    Key::new(name, Notation::Occlum, absent)
}

pub struct Occlum;

impl Dialect for Occlum {
    fn syntax(&self) -> Syntax {
        Syntax::Json
    }

    fn keys(&self) -> &'static [Key] {
        &[
            EDMM,
            USER,
            USER_MAX,
            KERNEL,
            KERNEL_MAX,
            KERNEL_STACK,
            THREADS,
            FIRST_THREADS,
            STACK,
            HEAP,
            MMAP,
        ]
    }

    fn vocabulary(&self) -> Vocabulary {
        let current = "entry_points env metadata mount resource_limits.marshal_buffer_size
                       feature.amx feature.pkru feature.io_uring feature.enable_posix_shm";
        Vocabulary { current, ..Vocabulary::default() }
    }

    fn defaults(&self) -> Limits {
        let heap = Some(Pages::mib(32));
        Limits { brk: heap, kernel_heap: heap, ..Limits::fixed(Pages::mib(300), 32, Pages::mib(4)) }
    }

    fn key(&self, quantity: Quantity, edmm: bool) -> Option<Key> {
        match quantity {
            Quantity::Edmm => Some(EDMM),
            Quantity::Memory => Some(if edmm { USER_MAX } else { USER }),
            Quantity::StaticMemory => edmm.then_some(USER),
            Quantity::Threads => Some(THREADS),
            Quantity::Stack => Some(STACK),
            Quantity::Brk => Some(HEAP),
            Quantity::KernelHeap => Some(KERNEL),
            Quantity::Exinfo => None,
        }
    }

    fn deciding_key(&self, quantity: Quantity, edmm: bool, file: &Values) -> Option<Key> {
        match quantity {
            Quantity::Memory => Some(file.either(USER_MAX, USER)),
            Quantity::KernelHeap if !edmm => Some(file.either(KERNEL_MAX, KERNEL)),
            _ => self.key(quantity, edmm),
        }
    }

    /// `ENABLE_EDMM=Y` overrides a file that says no.
    fn edmm(&self, file: &Values) -> Edmm {
        if file.given(EDMM) == Some(1) { Edmm::On } else { Edmm::Build }
    }

    fn impose(&self, limits: &mut Limits) {
        limits.memory = limits.memory.max(LEAST_USER);
        limits.threads = limits.threads.max(LEAST_THREADS);
        limits.exinfo = true;
    }

    fn wants(&self, limits: &Limits, file: &Values) -> Vec<Want> {
        // Without EDMM, a pool's maximum takes the place of its size.
        let fixed = |size: Key, max: Key, bytes| {
            [
                Some(file.either(max, size).set(bytes)),
                size.cap(bytes, file).filter(|_| file.has(max)),
            ]
        };
        let memory = limits.memory.bytes();
        let mut wants = Vec::new();
        if limits.edmm {
            let at_load = limits.static_memory.bytes();
            let ceiling = Want { implied: at_load == memory, ..USER_MAX.set(memory) };
            wants.extend([Some(USER.set(at_load)), Some(ceiling)]);
        } else {
            wants.extend(fixed(USER, USER_MAX, memory));
        }
        match limits.kernel_heap.map(Pages::bytes) {
            Some(heap) if limits.edmm => {
                let is_below = file.number(KERNEL_MAX).is_some_and(|max| max < heap);
                wants.extend([Some(KERNEL.set(heap)), is_below.then(|| KERNEL_MAX.update(heap))]);
            }
            Some(heap) => wants.extend(fixed(KERNEL, KERNEL_MAX, heap)),
            None => {}
        }
        wants.extend([
            Some(THREADS.set(limits.threads.into())),
            FIRST_THREADS.cap(limits.threads.into(), file),
            Some(STACK.set(limits.stack.bytes())),
            limits.brk.map(|brk| HEAP.set(brk.bytes())),
            Some(EDMM.set(limits.edmm.into())),
        ]);
        wants.into_iter().flatten().collect()
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        let mut problems = vec![file.within(THREADS, 1..=u32::MAX.into()), first_process(file)];
        problems.extend(
            [USER, USER_MAX, KERNEL, KERNEL_MAX, KERNEL_STACK].map(|key| file.aligned(key)),
        );
        for (size, max, least) in [(USER, USER_MAX, LEAST_USER), (KERNEL, KERNEL_MAX, LEAST_KERNEL)]
        {
            let refused = file.given(EDMM) == Some(1) && file.given(size) > Some(least.bytes());
            problems.push(file.ordered(size, max).map(|problem| match problem {
                _ if refused => problem,
                Problem { id, line, message, .. } => Problem::warning(id, line, message),
            }));
        }
        problems.into_iter().flatten().collect()
    }
}

/// A process's heap and stack are carved out of user space, beside its code.
fn first_process(file: &Values) -> Option<Problem> {
    let user = file.either(USER_MAX, USER);
    let least = if file.given(EDMM) == Some(1) { LEAST_USER.bytes() } else { 0 };
    let needed = file.given(HEAP)?.saturating_add(file.given(STACK).unwrap_or(0));
    (needed >= file.given(user)?.max(least)).then(|| {
        let [heap, stack, user] = [HEAP, STACK, user].map(|key| file.show(key));
        let message = format!("no process can start: {heap} and {stack} leave no room in {user}");
        Problem::error("no-room", file.line(HEAP), message)
    })
}
