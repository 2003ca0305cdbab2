//! The design, as data. `docs/architecture.md` gives the reasons; change the two together.

/// One crate of the workspace.
pub struct Row {
    pub name: &'static str,
    /// The workspace crates that it may depend on directly. Its tests may use any.
    pub uses: &'static [&'static str],
    /// Required of each crate under `trusted/`.
    pub budget: Option<Budget>,
}

/// The most code that a trusted crate may hold, as [`super::census`] counts it.
#[derive(Clone, Copy)]
pub struct Budget {
    pub lines: usize,
    pub unsafe_uses: usize,
}

const MMU: &str = "ringfort-mmu";
const BASE: &str = "ringfort-base";
const PAGES: &str = "ringfort-pages";
const SGX: &str = "ringfort-sgx";
const SGX_MM: &str = "ringfort-sgx-mm";
const ABI: &str = "ringfort-abi";
const MMT: &str = "ringfort-mmt";
const ORAM: &str = "ringfort-oram";
const VAULT: &str = "ringfort-vault";
const STORES: &str = "ringfort-stores";
const EDGE: &str = "ringfort-edge";
const RUNTIME: &str = "ringfort-runtime";
const ATTEST: &str = "ringfort-attest";
const CALLS: &str = "ringfort-calls";
const MONITOR: &str = "ringfort-monitor";
const BOOT: &str = "ringfort-boot";
const FIRMWARE: &str = "ringfort-firmware";
const REQUESTS: &str = "ringfort-requests";
const STORAGE: &str = "ringfort-storage";
const IMAGE: &str = "ringfort-image";
const DRIVER: &str = "ringfort-driver";
const SDK: &str = "ringfort-host";
const GUEST: &str = "ringfort-guest";
const VM: &str = "ringfort-vm";
const SUMMARIES: &str = "ringfort-summaries";
const TESTS: &str = "ringfort-tests";
const HOST: &str = "ringfort-sgx-host";
const MODEL: &str = "ringfort-sgx-model";
const LIVE: &str = "ringfort-sgx-live";
const RECORD: &str = "ringfort-record";
const CONFIG: &str = "ringfort-config";
const TUNE: &str = "ringfort-tune";
const TRACE: &str = "ringfort-tree-trace";
const TREES: &str = "ringfort-tree-model";
const HW: &str = "ringfort-hw";
const HW_MODEL: &str = "ringfort-hw-model";

/// The command-line program, which is the only crate that may be published.
pub const CLI: &str = "ringfort";

/// The crates that run in RISC-V's machine mode, and the most lines that they may have together.
pub const MACHINE_MODE: &[&str] = &[MMU, ATTEST, CALLS, MONITOR, BOOT, FIRMWARE];
pub const MACHINE_MODE_LINES: usize = 5000;

/// The trusted crates that run in an enclave as any program does, and so have `std` and a heap.
pub const PROGRAMS: &[&str] = &[STORAGE];

pub const CRATES: &[Row] = &[
    trusted(MMU, &[], Budget { lines: 30, unsafe_uses: 0 }),
    trusted(BASE, &[MMU], Budget { lines: 500, unsafe_uses: 0 }),
    trusted(PAGES, &[BASE], Budget { lines: 1800, unsafe_uses: 0 }),
    trusted(SGX, &[BASE, PAGES], Budget { lines: 500, unsafe_uses: 8 }),
    trusted("ringfort-preload", &[BASE, PAGES], Budget { lines: 1700, unsafe_uses: 150 }),
    trusted(SGX_MM, &[BASE, PAGES, SGX], Budget { lines: 1500, unsafe_uses: 60 }),
    trusted(ABI, &[], Budget { lines: 450, unsafe_uses: 50 }),
    trusted(MMT, &[], Budget { lines: 600, unsafe_uses: 0 }),
    trusted(ORAM, &[], Budget { lines: 1200, unsafe_uses: 20 }),
    trusted(VAULT, &[], Budget { lines: 1100, unsafe_uses: 0 }),
    trusted(STORES, &[ABI, MMT, ORAM], Budget { lines: 3400, unsafe_uses: 200 }),
    trusted(EDGE, &[ABI], Budget { lines: 3000, unsafe_uses: 300 }),
    trusted(RUNTIME, &[BASE, ABI, STORES, EDGE, VAULT], Budget { lines: 6400, unsafe_uses: 460 }),
    trusted(ATTEST, &[MMU], Budget { lines: 650, unsafe_uses: 0 }),
    trusted(CALLS, &[MMU], Budget { lines: 300, unsafe_uses: 0 }),
    trusted(MONITOR, &[MMU, ATTEST, CALLS], Budget { lines: 2560, unsafe_uses: 0 }),
    trusted(BOOT, &[ATTEST], Budget { lines: 450, unsafe_uses: 20 }),
    trusted(
        FIRMWARE,
        &[MMU, ATTEST, CALLS, MONITOR, BOOT],
        Budget { lines: 1140, unsafe_uses: 30 },
    ),
    trusted(REQUESTS, &[BASE, CALLS], Budget { lines: 600, unsafe_uses: 0 }),
    trusted(
        "ringfort-enclave",
        &[BASE, PAGES, ATTEST, CALLS, REQUESTS],
        Budget { lines: 2600, unsafe_uses: 30 },
    ),
    trusted(STORAGE, &[VAULT, REQUESTS], Budget { lines: 1800, unsafe_uses: 12 }),
    tool(IMAGE, &[BASE, ATTEST, REQUESTS]),
    tool(DRIVER, &[BASE, CALLS]),
    tool(SDK, &[BASE, ATTEST, CALLS, REQUESTS, IMAGE, DRIVER]),
    tool(GUEST, &[SDK]),
    tool(VM, &[BOOT, GUEST]),
    tool("ringfort-bare-host", &[BASE, ATTEST, CALLS, BOOT]),
    tool(SUMMARIES, &[EDGE]),
    tool("ringfort-cc", &[BASE, RUNTIME, SUMMARIES]),
    tool(TESTS, &[]),
    tool(HW_MODEL, &[MMT]),
    tool(HW, &[HW_MODEL, TESTS]),
    tool(HOST, &[BASE]),
    tool(MODEL, &[BASE, SGX]),
    tool(LIVE, &[BASE, MODEL]),
    tool(RECORD, &[BASE]),
    tool(CONFIG, &[BASE, PAGES]),
    tool(TUNE, &[BASE, PAGES, SGX, MODEL, RECORD, CONFIG]),
    tool(TRACE, &[]),
    tool("ringfort-tree-plugin", &[TRACE]),
    tool(TREES, &[MMT, TRACE]),
    tool(CLI, &[BASE, PAGES, HOST, MODEL, RECORD, CONFIG, TUNE, VAULT, ATTEST, IMAGE, VM, TREES]),
    tool(
        "ringfort-bench",
        &[BASE, PAGES, MODEL, LIVE, RECORD, CONFIG, TUNE, TESTS, VM, HW, HW_MODEL],
    ),
    tool("xtask", &[ABI, ATTEST, BOOT, IMAGE, GUEST, TESTS]),
];

/// The libraries that trusted code may use, each with those of its features that link `std`.
pub const TRUSTED_LIBRARIES: &[(&str, &[&str])] = &[
    ("aegis", &["default", "std", "raf", "raf-core"]),
    ("bitflags", &["std"]),
    ("cpufeatures", &[]),
    ("ed25519-dalek", &["alloc", "batch", "pem", "pkcs8"]),
    ("hex", &["default", "alloc", "std"]),
    ("hmac", &[]),
    ("libc", &["default", "std"]),
    ("ring", &["default", "alloc", "std"]),
    ("sha2", &["default", "alloc"]),
    ("siphasher", &["default", "std"]),
    ("spin", &["std"]),
    ("thiserror", &["default", "std"]),
    ("zeroize", &["default", "alloc", "std"]),
];

const fn trusted(name: &'static str, uses: &'static [&'static str], budget: Budget) -> Row {
    Row { name, uses, budget: Some(budget) }
}

const fn tool(name: &'static str, uses: &'static [&'static str]) -> Row {
    Row { name, uses, budget: None }
}
