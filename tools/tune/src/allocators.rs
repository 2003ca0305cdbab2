//! Settings of the allocators that may make a program cheaper in an enclave.

use crate::Program;
use crate::habits::Language;
use crate::host::arenas;

/// A variable of the environment, and its value.
pub type Variable = (&'static str, &'static str);

const ONE_ARENA: Variable = ("MALLOC_ARENA_MAX", "1");
/// Serves blocks of up to 32 MiB, the most that glibc allows, from the break, and keeps them.
const KEEP_FREED: Variable = (
    "GLIBC_TUNABLES",
    "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824",
);
/// Python otherwise maps and unmaps arenas of its own.
const PYTHON_MALLOC: Variable = ("PYTHONMALLOC", "malloc");

/// The sets of variables that are worth a run. Each adds to the one before.
pub fn allocator_trials(program: &Program) -> Vec<Vec<Variable>> {
    let has_arenas = program.scripts.iter().any(|script| arenas(script) > 0);
    let candidates = [
        (ONE_ARENA, has_arenas),
        (KEEP_FREED, !program.speaks(Language::Go)),
        (PYTHON_MALLOC, program.speaks(Language::Python)),
    ];
    let useful: Vec<_> =
        candidates.into_iter().filter_map(|(it, use_it)| use_it.then_some(it)).collect();
    (1..=useful.len()).map(|count| useful[..count].to_vec()).collect()
}
