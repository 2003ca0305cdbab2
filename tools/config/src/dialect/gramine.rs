//! Gramine 1.9. The names are those of its schema, in `python/graminelibos/manifest_check.py`.

use std::ops::RangeInclusive;

use ringfort_base::Pages;

use super::{Absent, Dialect, Key, State, Values, Vocabulary, Want};
use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Limits, Problem, Quantity};

const SIZE: Notation = Notation::Gramine { signer: false };
const OFF: Absent = Absent::Default(0);

const EDMM: Key = Key::new("sgx.edmm_enable", Notation::Flag, OFF);
const EXINFO: Key = Key::new("sgx.use_exinfo", Notation::Flag, OFF);
const PREHEAT: Key = Key::new("sgx.preheat_enclave", Notation::Flag, OFF);
const MEMORY: Key = memory(false);
const THREADS: Key =
    Key::new("sgx.max_threads", Notation::Integer { hex: false }, Absent::Default(4));
const STACK: Key = Key::new("sys.stack.size", SIZE, Absent::Default(256 << 10));
const BRK: Key = Key::new("sys.brk.max_size", SIZE, Absent::Default(256 << 10));

const fn memory(edmm: bool) -> Key {
    let default = Absent::Default(if edmm { 1 << 40 } else { 256 << 20 });
    Key::new("sgx.enclave_size", Notation::Gramine { signer: true }, default)
}

const CURRENT: &str = "
    fs.insecure__keys fs.mounts fs.root fs.start_dir
    libos.check_invalid_pointers libos.entrypoint
    loader.argv loader.argv_src_file loader.entrypoint.sha256 loader.entrypoint.uri loader.env
    loader.env_src_file loader.gid loader.insecure__disable_aslr loader.insecure__use_cmdline_argv
    loader.insecure__use_host_env loader.log_file loader.log_level loader.uid
    sgx.allowed_files sgx.cpu_features sgx.debug sgx.enable_stats sgx.file_check_policy
    sgx.insecure__allow_memfaults_without_exinfo sgx.insecure__rpc_thread_num sgx.isvprodid
    sgx.isvsvn sgx.profile sgx.remote_attestation sgx.seal_key sgx.trusted_files sgx.vtune_profile
    sys.allowed_ioctls sys.debug__mock_syscalls sys.disallow_subprocesses
    sys.enable_extra_runtime_domain_names_conf sys.enable_sigterm_injection
    sys.experimental__enable_flock sys.fds.limit sys.insecure__allow_eventfd sys.ioctl_structs";

const RETIRED: &[(&str, &str)] = &[
    ("sgx.thread_num", "only `sgx.max_threads` sets the number of threads"),
    ("sgx.require_exinfo", "use `sgx.use_exinfo`"),
    ("sgx.rpc_thread_num", "it is now `sgx.insecure__rpc_thread_num`"),
    ("loader.entrypoint", "use `loader.entrypoint.uri`, or leave it out"),
    ("loader.argv0_override", "use `loader.argv`"),
    ("fs.mount", "use `fs.mounts`"),
    ("sgx.ra_client_linkable sgx.ra_client_spid", "EPID attestation is gone"),
    (
        "sgx.require_amx sgx.require_avx sgx.require_avx512 sgx.require_mpx sgx.require_pkru",
        "use `sgx.cpu_features`",
    ),
    (
        "sgx.protected_files sgx.protected_mrenclave_files sgx.protected_mrsigner_files
         sgx.insecure__protected_files_key",
        "use a mount of type \"encrypted\"",
    ),
    (
        "loader.pal_internal_mem_size loader.preload sgx.nonpie_binary
         fs.experimental__enable_sysfs_topology",
        "remove it",
    ),
];

/// Without EDMM: the sizes that leave Gramine room and can be loaded in minutes, and the threads
/// that leave one for the program beside Gramine's helpers.
const LIKELY_MEMORY: RangeInclusive<u64> = 16 << 20..=256 << 30;
const LIKELY_THREADS: u64 = 4;

pub struct Gramine;

impl Dialect for Gramine {
    fn syntax(&self) -> Syntax {
        Syntax::Manifest
    }

    fn keys(&self) -> &'static [Key] {
        &[MEMORY, EDMM, THREADS, STACK, BRK, EXINFO, PREHEAT]
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary { current: CURRENT, retired: RETIRED, closed: true, any_case: false }
    }

    fn defaults(&self) -> Limits {
        Limits { brk: Some(Pages(64)), ..Limits::fixed(Pages::mib(256), 4, Pages(64)) }
    }

    fn key(&self, quantity: Quantity, edmm: bool) -> Option<Key> {
        match quantity {
            Quantity::Edmm => Some(EDMM),
            Quantity::Memory => Some(memory(edmm)),
            Quantity::Threads => Some(THREADS),
            Quantity::Stack => Some(STACK),
            Quantity::Brk => Some(BRK),
            Quantity::Exinfo => Some(EXINFO),
            Quantity::StaticMemory | Quantity::KernelHeap => None,
        }
    }

    fn impose(&self, limits: &mut Limits) {
        limits.static_memory = Pages::ZERO;
    }

    fn wants(&self, limits: &Limits, file: &Values) -> Vec<Want> {
        let mut wants = vec![
            memory(limits.edmm).set(limits.memory.bytes()),
            EDMM.set(limits.edmm.into()),
            THREADS.set(limits.threads.into()),
            STACK.set(limits.stack.bytes()),
        ];
        wants.extend(limits.brk.map(|brk| BRK.set(brk.bytes())));
        wants.extend(match file.find(EXINFO) {
            _ if limits.exinfo => Some(EXINFO.set(1)),
            None => Some(Want { listed: true, ..EXINFO.update(0) }),
            Some((State::Number(number), _)) => Some(EXINFO.update(number)),
            Some(_) => None,
        });
        wants.extend(limits.edmm.then(|| PREHEAT.update(0)));
        wants
    }

    fn check(&self, file: &Values) -> Vec<Problem> {
        let edmm = file.number(EDMM).map(|flag| flag == 1);
        let preheated = (edmm == Some(true) && file.given(PREHEAT) == Some(1)).then(|| {
            let message = "the enclave will not start with both `sgx.preheat_enclave` and \
                           `sgx.edmm_enable`; turn one off";
            Problem::error("preheat-with-edmm", file.line(PREHEAT), message)
        });
        let memory = memory(edmm != Some(false));
        let fits = |part: Key| {
            (file.number(part)? >= file.number(memory)?).then(|| {
                let message =
                    format!("{} leaves no room in {}", file.show(part), file.show(memory));
                Problem::error("no-room", file.line(part).or(file.line(memory)), message)
            })
        };
        let problems = [
            file.require("not-power-of-two", MEMORY, u64::is_power_of_two, "a power of two"),
            file.within(THREADS, 1..=4096),
            file.aligned(BRK),
            fits(STACK),
            fits(BRK),
            preheated,
            (edmm == Some(false)).then(|| unlikely(file)).flatten(),
        ];
        problems.into_iter().flatten().collect()
    }
}

/// A value that Gramine takes, but that hardly any program starts with unless there is EDMM.
fn unlikely(file: &Values) -> Option<Problem> {
    let (key, why) = match (file.given(MEMORY), file.given(THREADS)) {
        (Some(size), _) if size < *LIKELY_MEMORY.start() => {
            (MEMORY, "leaves no room beside Gramine itself")
        }
        (Some(size), _) if size > *LIKELY_MEMORY.end() => {
            (MEMORY, "is all added at load, which takes many minutes")
        }
        (_, Some(1..LIKELY_THREADS)) => {
            (THREADS, "leaves no room for Gramine's three helper threads")
        }
        _ => return None,
    };
    let message = format!("without EDMM, {} {why}", file.show(key));
    Some(Problem::warning("unlikely-value", file.line(key), message))
}
