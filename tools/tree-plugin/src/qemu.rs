//! Version 1 of QEMU's interface for plugins, as `include/qemu/qemu-plugin.h` of QEMU 7.2 has it.

#![expect(unsafe_code, reason = "QEMU calls these functions, and they call QEMU")]

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{ptr, slice};

use ringfort_tree_trace::{Event, LINE_BYTES, Setup};

use crate::calls::{self, Call, Numbers};
use crate::thread::{self, Block};
use crate::{PLUGIN, Plugin};

/// Something of QEMU's, which is valid during the callback that is given it.
type Handle = *mut c_void;
type OnCall = extern "C" fn(u64, c_uint, i64, u64, u64, u64, u64, u64, u64, u64, u64);

const NO_REGISTERS: c_int = 0;
const LOADS_AND_STORES: c_int = 3;
/// No single access is longer.
const WIDEST_ACCESS: u64 = 16;

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, call: unsafe extern "C" fn(u64, Handle));
    safe fn qemu_plugin_register_vcpu_syscall_cb(id: u64, call: OnCall);
    safe fn qemu_plugin_register_vcpu_syscall_ret_cb(
        id: u64,
        call: extern "C" fn(u64, c_uint, i64, i64),
    );
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Handle,
        call: extern "C" fn(c_uint, *mut c_void),
        registers: c_int,
        data: *mut c_void,
    );
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: Handle,
        call: extern "C" fn(c_uint, u32, u64, *mut c_void),
        registers: c_int,
        directions: c_int,
        data: *mut c_void,
    );
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_vaddr(block: Handle) -> u64;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_size(instruction: Handle) -> usize;
    fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
    fn qemu_plugin_insn_haddr(instruction: Handle) -> *mut c_void;
    fn qemu_plugin_path_to_binary() -> *const c_char;
    safe fn qemu_plugin_mem_is_store(access: u32) -> bool;
    safe fn qemu_plugin_mem_size_shift(access: u32) -> c_uint;
}

/// The traced program, as QEMU has loaded it.
pub struct Guest {
    /// What to add to an address of the program's, to find it in this process.
    pub base: u64,
    pub file: PathBuf,
}

/// Set before the first instruction runs.
pub static GUEST: OnceLock<Guest> = OnceLock::new();

/// The version of the interface.
#[unsafe(export_name = "qemu_plugin_version")]
pub static VERSION: c_int = 1;

/// Returns zero if the plugin can work.
///
/// # Safety
/// `info` starts with a pointer to the target's name, and `arguments` has `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qemu_plugin_install(
    id: u64,
    info: *const *const c_char,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    let Ok(count @ 1..) = usize::try_from(count) else { return -1 };
    // SAFETY: as the caller promises. No string is kept.
    let (target, arguments): (_, Vec<_>) = unsafe {
        let arguments = slice::from_raw_parts(arguments, count).iter();
        (CStr::from_ptr(*info), arguments.map(|&it| CStr::from_ptr(it).to_bytes()).collect())
    };
    let (Some(setup), Some(calls), Ok(qemu)) =
        (Setup::parse(&arguments), Numbers::of(target), std::env::current_exe())
    else {
        return -1;
    };
    PLUGIN.get_or_init(|| Plugin { setup, calls, qemu });
    thread::begin(Event::Exec);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_call);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
    0
}

/// # Safety
/// `block` is being translated.
unsafe extern "C" fn on_translation(_: u64, block: Handle) {
    // SAFETY: the block and its instructions are valid during this call. The data is no pointer.
    unsafe {
        let (instructions, mut bytes) = (qemu_plugin_tb_n_insns(block), 0);
        for index in 0..instructions {
            let each = qemu_plugin_tb_get_insn(block, index);
            GUEST.get_or_init(|| guest(each));
            bytes += qemu_plugin_insn_size(each);
            let data = ptr::null_mut();
            qemu_plugin_register_vcpu_mem_cb(each, on_access, NO_REGISTERS, LOADS_AND_STORES, data);
        }
        let Block(word) =
            Block::new(qemu_plugin_tb_vaddr(block), bytes as u64, instructions as u64);
        let data = ptr::without_provenance_mut(word as usize);
        qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, NO_REGISTERS, data);
    }
}

/// # Safety
/// `instruction` is being translated.
unsafe fn guest(instruction: Handle) -> Guest {
    // SAFETY: as the caller promises. In user mode, QEMU gives the path as a C string.
    unsafe {
        let here = qemu_plugin_insn_haddr(instruction).addr() as u64;
        let file = OsStr::from_bytes(CStr::from_ptr(qemu_plugin_path_to_binary()).to_bytes());
        Guest {
            base: here.wrapping_sub(qemu_plugin_insn_vaddr(instruction)),
            file: std::path::absolute(file).unwrap_or_else(|_| file.into()),
        }
    }
}

extern "C" fn on_block(_: c_uint, data: *mut c_void) {
    thread::with(|thread| thread.run(Block(data.addr() as u64)));
}

extern "C" fn on_access(_: c_uint, access: u32, address: u64, _: *mut c_void) {
    let (line, room) = (address / LINE_BYTES, LINE_BYTES - address % LINE_BYTES);
    let write = qemu_plugin_mem_is_store(access);
    let straddles = room < WIDEST_ACCESS && room < 1 << qemu_plugin_mem_size_shift(access);
    thread::with(|thread| thread.access(line, straddles, write));
}

extern "C" fn on_call(
    _: u64,
    _: c_uint,
    number: i64,
    first: u64,
    second: u64,
    third: u64,
    _: u64,
    _: u64,
    _: u64,
    _: u64,
    _: u64,
) {
    thread::with(|thread| calls::enter(thread, Call { number, arguments: [first, second, third] }));
}

extern "C" fn on_return(_: u64, _: c_uint, _: i64, result: i64) {
    calls::leave(result);
}
