//! The list of workloads. The header of each source file says what its program does.

use anyhow::{Context, Result};

use crate::toolchain::Toolchain::{self, C, Go, Java, Node, Python, R, Redis, Sqlite};
use crate::{Program, Scale};

/// A deterministic program that checks its own result.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Workload {
    /// Its name in tables and in the cache.
    pub name: &'static str,
    pub(crate) toolchain: Toolchain,
    /// Its source, from the root of the workspace. For Redis, the source of the client.
    pub(crate) source: &'static str,
    /// The arguments that come before the scale.
    pub(crate) arguments: &'static [&'static str],
}

impl Workload {
    const fn new(name: &'static str, toolchain: Toolchain, source: &'static str) -> Self {
        Self { name, toolchain, source, arguments: &[] }
    }

    /// One of Harmony's microbenchmarks, from its fixed and scratch sizes in MiB.
    const fn harmony(name: &'static str, sizes: &'static [&'static str; 2]) -> Self {
        Self { arguments: sizes, ..Self::new(name, C(&[]), "benches/workloads/c/harmony.c") }
    }

    /// Compiles the workload, unless the target folder holds a build that is up to date.
    pub fn build(&self, scale: Scale) -> Result<Program> {
        Program::build(self, scale).with_context(|| format!("cannot build {}", self.name))
    }
}

/// Every workload: seven runtimes, then Harmony's three microbenchmarks and its six workloads.
pub fn workloads() -> &'static [Workload] {
    const ALL: &[Workload] = &[
        Workload::new("gcbench", Python, "examples/gcbench.py"),
        Workload::new("rbench", R, "benches/workloads/rbench.R"),
        Workload::new("redis", Redis, "benches/src/redis"),
        Workload::new("java", Java, "benches/workloads/OrderBook.java"),
        Workload::new("go", Go, "benches/workloads/trees.go"),
        Workload::new("node", Node, "benches/workloads/trees.mjs"),
        Workload::new("static-c", C(&["-static"]), "benches/workloads/c/churn.c"),
        Workload::harmony("harmony-sm", &["1024", "0"]),
        Workload::harmony("harmony-sp", &["512", "512"]),
        Workload::harmony("harmony-sf", &["0", "1024"]),
        Workload::new("bfs", C(&[]), "benches/workloads/c/bfs.c"),
        Workload::new("btree", C(&[]), "benches/workloads/c/btree.c"),
        Workload::new("hashjoin", C(&[]), "benches/workloads/c/hashjoin.c"),
        Workload::new("openssl", C(&["-lcrypto"]), "benches/workloads/c/openssl.c"),
        Workload::new("pagerank", C(&["-lm"]), "benches/workloads/c/pagerank.c"),
        Workload::new("svm", C(&["-lsvm"]), "benches/workloads/c/svm.c"),
    ];
    ALL
}

/// Those that only the preload library is measured on.
const OTHERS: &[Workload] = &[
    Workload {
        arguments: &["--original"],
        ..Workload::new("gcbench-original", Python, "examples/gcbench.py")
    },
    Workload::new("sqlite", Sqlite, "benches/workloads/orders.sql"),
];

/// The workload called `name`.
pub fn workload(name: &str) -> Result<&'static Workload> {
    let found = workloads().iter().chain(OTHERS).find(|workload| workload.name == name);
    found.with_context(|| format!("there is no workload called `{name}`"))
}
