//! Enclaves of one page of assembly, and the life of one under a host that tries to disturb it.

use core::arch::{asm, global_asm};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use ringfort_attest::{Header, Manifest, Measurer, Report, development};
use ringfort_base::Perm;
use ringfort_calls::{EnclaveCall, Error, Figure, HostCall, SHARED, Stop, ZEROS};
use ringfort_calls::{NO_WAIT, REGIONS, SEND};

use crate::LOAD_PAGE_FAULT;
use crate::harts::{self, SOFTWARE, TIMER};
use crate::memory::{PAGE, Page, SPARE, Tables, address_of};
use crate::sbi::{self, figure, monitor};

/// What an enclave keeps in its page of data and in its registers.
pub const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;
/// The pages that an enclave takes.
pub const PAGES: u64 = 8;

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x2_0000;

/// The page that the enclave shares with the host.
#[repr(C, align(4096))]
struct Shared {
    /// The bits of all floating-point registers and of `fcsr`, as the enclave first found them.
    first_float: AtomicU64,
    random: [AtomicU64; 2],
    /// The enclave sets this while it spins, until the host sets `go_on`.
    spinning: AtomicU64,
    go_on: AtomicU64,
    /// The bits in which its registers then differ from what it put there.
    changes: AtomicU64,
    /// What `Lock` and `Unlock` gave.
    locks: [AtomicU64; 2],
}

static BOARD: Shared = Shared {
    first_float: AtomicU64::new(u64::MAX),
    random: [const { AtomicU64::new(0) }; 2],
    spinning: AtomicU64::new(0),
    go_on: AtomicU64::new(0),
    changes: AtomicU64::new(u64::MAX),
    locks: [const { AtomicU64::new(0) }; 2],
};

unsafe extern "C" {
    /// The enclaves' code, which has four entries.
    safe static ENCLAVE_CODE: [u8; 4096];
}

/// Offsets in [`ENCLAVE_CODE`].
#[derive(Clone, Copy)]
pub enum Entry {
    /// Stores the secret, and yields for ever.
    Victim = 0,
    /// Makes a system call that its handler returns from, 1,000 times, and exits.
    Upcalls = 0x100,
    /// Does what [`life`] checks.
    Witness = 0x200,
    /// Serves calls. It adds one to the relayed word, or if the first word of the call names a
    /// server, relays the page to that as often as the second says, answers, and touches the page.
    Server = 0x800,
}

const fn number(call: EnclaveCall) -> u64 {
    call.encode()[6]
}

global_asm!(
    ".macro monitor function",
    "   li a6, \\function",
    "   li a7, {extension}",
    "   ecall",
    ".endm",
    ".macro set_handler entry",
    "   lla a0, \\entry",
    "   li a1, {data} + 4096",
    "   monitor {set_handler}",
    ".endm",
    ".macro each_float operation",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   \\operation f\\n",
    ".endr",
    ".endm",
    ".macro gather register",
    "   fmv.x.d t0, \\register",
    "   xor t0, t0, s1",
    "   or s2, s2, t0",
    ".endm",
    ".macro fill register",
    "   fmv.d.x \\register, s1",
    ".endm",
    ".section .rodata.enclave, \"a\"",
    ".option push",
    ".option norelax",
    ".option arch, +d",
    ".balign 4096",
    ".globl ENCLAVE_CODE",
    "ENCLAVE_CODE:",
    "   li t0, {secret}",
    "   li t1, {data}",
    "   sd t0, (t1)",
    "1: monitor {pause}",
    "   j 1b",
    ".org {upcalls}",
    "   set_handler 3f",
    "   li s0, 1000",
    "2: li a7, 0",
    "   ecall",
    "   addi s0, s0, -1",
    "   bnez s0, 2b",
    "   li a0, 0",
    "   monitor {exit}",
    "3: ld t0, (a0)",
    "   addi t0, t0, 4",
    "   sd t0, (a0)",
    "   monitor {resume}",
    ".org {witness}",
    // This address needs 64 bits, and `rdtime` needs `scounteren`.
    "   li s0, {shared}",
    "   rdtime t0",
    "   frcsr s2",
    "   each_float gather",
    "   sd s2, (s0)",
    "   monitor {random}",
    "   sd a1, 8(s0)",
    "   monitor {random}",
    "   sd a1, 16(s0)",
    "   li a0, 1",
    "   monitor {lock}",
    "   sd a0, 48(s0)",
    "   monitor {unlock}",
    "   sd a0, 56(s0)",
    "   li s1, {secret}",
    "   each_float fill",
    "   fsrmi 1",
    ".irp n, 1,2,3,4,6,7,10,11,12,13,14,15,16,17,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   mv x\\n, s1",
    ".endr",
    "4: sd s0, 24(s0)",
    "   ld t0, 32(s0)",
    "   beqz t0, 4b",
    "   frcsr s2",
    "   xori s2, s2, 1 << 5",
    "   each_float gather",
    ".irp n, 1,2,3,4,6,7,10,11,12,13,14,15,16,17,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   xor t0, x\\n, s1",
    "   or s2, s2, t0",
    ".endr",
    "   sd s2, 40(s0)",
    // The code may only be executed, so this load must fault.
    "   set_handler 5f",
    "   li t0, {code}",
    "   ld a0, (t0)",
    "   monitor {exit}",
    "5: ld a0, 8 * 32(a0)",
    "   monitor {exit}",
    ".org {server}",
    "   li s0, {region}",
    "   monitor {random}",
    "   mv s1, a1",
    "   each_float fill",
    "   andi s3, s1, 0x1f",
    "   fscsr s3",
    "   li a0, 0",
    "   monitor {receive}",
    "6: bnez a2, 7f",
    "   ld t0, (s0)",
    "   addi t0, t0, 1",
    "   sd t0, (s0)",
    "   li a0, {send}",
    "   li a1, 0",
    "   monitor {reply}",
    "   j 6b",
    "7: mv s4, a2",
    "   mv s5, a3",
    "8: li a0, {send}",
    "   mv a1, s4",
    "   li a2, 0",
    "   monitor {call}",
    "   addi s5, s5, -1",
    "   bnez s5, 8b",
    "   frcsr s2",
    "   xor s2, s2, s3",
    "   each_float gather",
    "   mv a2, s2",
    "   ld a3, (s0)",
    "   li a0, {send} | {no_wait}",
    "   monitor {reply}",
    "   ld a0, (s0)",
    "   monitor {exit}",
    ".org 4096",
    ".option pop",
    extension = const EnclaveCall::EXTENSION,
    exit = const number(EnclaveCall::Exit { status: 0 }),
    pause = const number(EnclaveCall::Yield { request: 0 }),
    set_handler = const number(EnclaveCall::SetHandler { entry: 0, stack: 0 }),
    resume = const number(EnclaveCall::Return { frame: 0 }),
    random = const number(EnclaveCall::Random {}),
    lock = const number(EnclaveCall::Lock { ways: 0 }),
    unlock = const number(EnclaveCall::Unlock {}),
    receive = const number(EnclaveCall::Receive { slot: 0 }),
    call = const number(crate::calls::call(0, [0; 2])),
    reply = const number(EnclaveCall::Reply {
        slot: 0,
        next: 0,
        first: 0,
        second: 0,
        third: 0,
        fourth: 0
    }),
    send = const SEND,
    no_wait = const NO_WAIT,
    region = const REGIONS.start,
    server = const Entry::Server as u64,
    upcalls = const Entry::Upcalls as u64,
    witness = const Entry::Witness as u64,
    secret = const SECRET,
    code = const CODE,
    data = const DATA,
    shared = const SHARED.start,
);

pub fn donate(first: u64, count: u64) -> Result<u64, Error> {
    let list: [u64; PAGES as usize] = core::array::from_fn(|index| first + index as u64 * PAGE);
    monitor(HostCall::Donate { list: address_of(&raw const list), count })
}

/// Makes an enclave of the pages from `first` on.
pub fn create(first: u64, entry: Entry) -> u64 {
    load(first, entry, |enclave, runtime_entry, header| HostCall::Finish {
        enclave,
        runtime_entry,
        program_entry: DATA,
        header,
    })
}

/// Makes a template of them.
pub fn template(first: u64) -> u64 {
    let (mut program, mut words) = (Measurer::new(), [[0; 8]; Manifest::LEN.div_ceil(8)]);
    program.zero_page(DATA, Perm::RW);
    let signed = development::owner().sign_manifest(program.finish(DATA));
    words.as_flattened_mut()[..Manifest::LEN].copy_from_slice(&signed);
    let words = words.map(u64::from_le_bytes);
    let manifest = address_of(&raw const words);
    load(first, Entry::Victim, |enclave, runtime_entry, header| HostCall::Freeze {
        enclave,
        runtime_entry,
        program_entry: DATA,
        header,
        manifest,
    })
}

/// `end` makes the call that ends the loading, from the id, the runtime's entry and its header.
fn load(first: u64, entry: Entry, end: impl Fn(u64, u64, u64) -> HostCall) -> u64 {
    donate(first, PAGES).unwrap();
    let enclave = monitor(HostCall::Create { limit: PAGES }).unwrap();
    let code = address_of(&raw const ENCLAVE_CODE);
    for (address, source, perm, program) in
        [(CODE, code, Perm::EXEC, 0), (DATA, ZEROS, Perm::RW, 1)]
    {
        let perm = perm.bits().into();
        monitor(HostCall::AddPage { enclave, address, source, perm, program }).unwrap();
    }
    let (mut measurer, runtime_entry) = (Measurer::new(), CODE + entry as u64);
    measurer.page(CODE, Perm::EXEC, &ENCLAVE_CODE);
    let signed = development::test_signer().sign_runtime(1, measurer.finish(runtime_entry), 0);
    let words: [u64; Header::LEN / 8] =
        core::array::from_fn(|at| u64::from_le_bytes(signed.as_chunks().0[at]));
    let header = address_of(&raw const words);
    monitor(end(enclave, runtime_entry, header)).unwrap();
    enclave
}

pub fn run(enclave: u64) -> Stop {
    sbi::drive(HostCall::Run { enclave }).0
}

/// Makes a stopped enclave that has the secret at the start of one of the pages from `first` on.
pub fn victim(first: u64) -> u64 {
    let enclave = create(first, Entry::Victim);
    harts::enable_interrupts(0);
    assert!(matches!(run(enclave), Stop::Yielded(_)));
    harts::enable_interrupts(SOFTWARE);
    enclave
}

/// Runs an enclave on hart 0, preempts it by timer, runs it on hart 1, preempts it by an interrupt
/// from hart 0, and ends it on hart 0. It needs two harts.
pub fn life() {
    Tables::guard_all_harts();
    witness();
}

/// The same, on harts that have started.
pub fn witness() {
    let enclave = create(SPARE, Entry::Witness);
    let page = address_of(&raw const BOARD);
    monitor(HostCall::Share { enclave, address: SHARED.start, page }).unwrap();

    harts::enable_interrupts(TIMER);
    while BOARD.spinning.load(SeqCst) == 0 {
        sbi::set_timer(sbi::time() + 50_000);
        assert_eq!(run_as_a_hostile_host(enclave), Stop::Preempted);
    }
    sbi::set_timer(u64::MAX);
    harts::enable_interrupts(SOFTWARE);

    BOARD.spinning.store(0, SeqCst);
    let interrupted = AtomicU64::new(0);
    harts::on(0b11, |hart| {
        if hart == 1 {
            while interrupted.load(SeqCst) == 0 {
                harts::take_interrupts();
                assert_eq!(run_as_a_hostile_host(enclave), Stop::Preempted);
            }
            return;
        }
        while BOARD.spinning.load(SeqCst) == 0 {}
        // A shootdown reaches a hart that is in an enclave.
        donate(SPARE + PAGES * PAGE, 1).unwrap();
        interrupted.store(1, SeqCst);
        harts::wake(1);
    });

    print_report(enclave);
    BOARD.go_on.store(1, SeqCst);
    harts::enable_interrupts(0);
    assert_eq!(run_as_a_hostile_host(enclave), Stop::Exited(LOAD_PAGE_FAULT as u32));
    assert_eq!(BOARD.first_float.load(SeqCst), 0, "the host's state must not carry in");
    assert_eq!(BOARD.changes.load(SeqCst), 0);
    assert!(BOARD.locks.iter().all(|answer| answer.load(SeqCst) == Error::Absent.code()));
    for call in [HostCall::Lend { room: SPARE }, HostCall::Recall {}, HostCall::View { address: 0 }]
    {
        assert_eq!(monitor(call), Err(Error::Absent));
    }
    BOARD.random.iter().for_each(|word| say!("random: {:x}", word.load(SeqCst)));

    while monitor(HostCall::Destroy { enclave }) == Ok(1) {}
    let mut list = [0u64; 16];
    let reclaim = HostCall::Reclaim { list: address_of(&raw mut list), count: 16 };
    assert_eq!((monitor(reclaim), figure(Figure::SecurePages)), (Ok(PAGES + 1), 0));
}

/// Runs the enclave with all that governs user mode set against it, and checks that the host's
/// state comes back as it was.
fn run_as_a_hostile_host(enclave: u64) -> Stop {
    const FLOAT: u64 = 0x1234_5678_9abc_def0;
    /// Rounding upwards, with every flag raised.
    const FCSR: u64 = 0x7f;
    /// 32-bit user mode, readable code, and floating point off.
    const STATUS: u64 = 1 << 32 | 1 << 19;
    const ENVIRONMENT: u64 = 1;
    let [.., function, extension] = HostCall::Run { enclave }.encode();
    let (error, stop, changes): (u64, u64, u64);
    // SAFETY: compiled code uses neither floating point nor user mode.
    unsafe {
        asm!(
            ".option push",
            ".option arch, +d",
            "csrs sstatus, {float_on}",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "   fmv.d.x f\\n, {float}",
            ".endr",
            "fscsr {fcsr}",
            "csrw senvcfg, {environment}",
            "csrw scounteren, zero",
            "csrw sstatus, {status}",
            "ecall",
            "csrrs {changes}, sstatus, {float_on}",
            "xor {changes}, {changes}, {status}",
            ".macro compare expected",
            "   xor t0, t0, \\expected",
            "   or {changes}, {changes}, t0",
            ".endm",
            "csrr t0, senvcfg",
            "compare {environment}",
            "csrr t0, scounteren",
            "compare zero",
            "frcsr t0",
            "compare {fcsr}",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "   fmv.x.d t0, f\\n",
            "   compare {float}",
            ".endr",
            ".purgem compare",
            ".option pop",
            float_on = in(reg) 3 << 13,
            float = in(reg) FLOAT,
            fcsr = in(reg) FCSR,
            environment = in(reg) ENVIRONMENT,
            status = in(reg) STATUS,
            changes = out(reg) changes,
            out("t0") _,
            inout("a0") enclave => error,
            out("a1") stop,
            out("a2") _,
            out("a3") _,
            in("a6") function,
            in("a7") extension,
        );
    }
    assert_eq!((error, changes), (0, 0));
    Stop::decode(stop).unwrap()
}

/// The nonce is all sevens.
fn print_report(enclave: u64) {
    let mut page = Page([0x0707_0707_0707_0707; 512]);
    let at = address_of(&raw mut page);
    monitor(HostCall::Report { enclave, nonce: at, out: at }).unwrap();
    for word in &page.0[..Report::LEN.div_ceil(8)] {
        say!("report: {:016x}", word.swap_bytes());
    }
}
