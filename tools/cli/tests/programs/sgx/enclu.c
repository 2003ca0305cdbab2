// The vDSO's entry, and the leaves of ENCLU after their pseudocode in the SDM.
//
// The processor checks a page when it enters the TLB, and empties the TLB at each crossing. Here
// the real page tables are that TLB, and SIGSEGV is a miss.

#include "mock.h"

#include <asm/sgx.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { EENTER = 2, ERESUME = 3, EEXIT = 4, EACCEPT = 5, EMODPE = 6 };
enum { GENERAL_FAULT = 13, PAGE_FAULT = 14, MISMATCH = 19, ZERO_FLAG = 0x40 };
// Bits of a page fault's error code.
enum { WAS_WRITE = 2, WAS_USER = 4, WAS_FETCH = 0x10 };

struct tcs {
    uint64_t state, flags, ssa;
    uint32_t frame, frames;
    uint64_t entry, exit, fs, gs;
};

// What a fault goes back to.
static struct sgx_enclave_run *current;
static greg_t outside_rip, outside_rsp, outside_rbp;
static bool is_inside;

int enter(unsigned long rdi, unsigned long rsi, unsigned long rdx, unsigned function,
          unsigned long r8, unsigned long r9,
          struct sgx_enclave_run *run) __asm__("__vdso_sgx_enter_enclave");

int enter(unsigned long rdi, unsigned long rsi, unsigned long rdx, unsigned function,
          unsigned long r8, unsigned long r9, struct sgx_enclave_run *run) {
    static const uint8_t zeroes[sizeof run->reserved];
    if (function != EENTER || run->user_handler ||
        memcmp(run->reserved, zeroes, sizeof zeroes) != 0) {
        return -EINVAL;
    }
    current = run;
    uint64_t rax = function, rbx = run->tcs;
    register unsigned long in_r8 __asm__("r8") = r8, in_r9 __asm__("r9") = r9;
    __asm__ volatile("enclu"
                     : "+a"(rax), "+b"(rbx), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(in_r8),
                       "+r"(in_r9)
                     :
                     : "rcx", "r10", "r11", "r12", "r13", "r14", "r15", "memory", "cc");
    run->function = rax;
    return 0;
}

static void cross(bool inwards) {
    spend(COST_CROSSING);
    is_inside = inwards;
    mprotect((void *)enclave.base, enclave.size, PROT_NONE);
}

static void fault(greg_t *registers, int vector, uint64_t address) {
    current->exception_vector = vector;
    current->exception_error_code = vector == PAGE_FAULT ? WAS_USER : 0;
    current->exception_addr = address;
    registers[REG_RAX] = is_inside ? ERESUME : EENTER;
    registers[REG_RIP] = outside_rip;
    registers[REG_RSP] = outside_rsp;
    registers[REG_RBP] = outside_rbp;
    cross(false);
}

// Whether the enclave can use the page at `address` in this way.
static bool reaches(uint64_t address, int access) {
    return driver_fault(address, access, COST_AEX) &&
           (page_at(address)->epcm & (TYPE | PENDING | MODIFIED | access)) == (REG | access);
}

static void *contents(uint64_t address) {
    return enclave.epc + (address - enclave.base);
}

static void eenter(greg_t *registers) {
    outside_rip = registers[REG_RIP];
    outside_rsp = registers[REG_RSP];
    outside_rbp = registers[REG_RBP];
    const uint64_t address = registers[REG_RBX];
    if (!driver_fault(address, W, COST_HOST_FAULT) || page_at(address)->epcm != TCS) {
        fault(registers, PAGE_FAULT, address);
        return;
    }
    const struct tcs *tcs = contents(address);
    const uint64_t frame = enclave.base + tcs->ssa;
    if ((address | tcs->ssa | tcs->fs | tcs->gs) % PAGE || tcs->flags || !tcs->frames ||
        !enclave.is_initialized) {
        fault(registers, GENERAL_FAULT, 0);
    } else if (!reaches(frame, W)) {
        fault(registers, PAGE_FAULT, frame);
    } else {
        // An interrupt may come at any time, so nothing that is kept in the frame is safe.
        memset(contents(frame), 0xee, PAGE);
        registers[REG_RAX] = 0;
        registers[REG_RCX] = outside_rip;
        registers[REG_RIP] = (greg_t)enclave.base + (greg_t)tcs->entry;
        cross(true);
    }
}

static bool may_accept(uint64_t flags) {
    const uint64_t type = flags & TYPE, change = flags & (PENDING | MODIFIED | PR);
    return type == REG ? change && !(change & MODIFIED)
                       : (type == TCS || type == TRIM) && change == MODIFIED;
}

// EACCEPT and EMODPE.
static void confirm(greg_t *registers, uint32_t leaf) {
    static const uint8_t zeroes[56];
    const uint64_t secinfo = registers[REG_RBX], address = registers[REG_RCX];
    if (secinfo % 64 || address % PAGE || !page_at(secinfo) || !page_at(address)) {
        fault(registers, GENERAL_FAULT, 0);
        return;
    }
    const uint64_t flags = *(uint64_t *)contents(secinfo);
    struct page *page = page_at(address);
    if (!reaches(secinfo, R)) {
        fault(registers, PAGE_FAULT, secinfo);
    } else if (flags & ~(TYPE | 0x3f) || memcmp(contents(secinfo + 8), zeroes, 56) != 0 ||
               (leaf == EACCEPT && !may_accept(flags))) {
        fault(registers, GENERAL_FAULT, 0);
    } else if (!driver_fault(address, R, COST_AEX) ||
               (leaf == EMODPE && (page->epcm & (TYPE | PENDING | MODIFIED)) != REG)) {
        fault(registers, PAGE_FAULT, address);
    } else if (leaf == EMODPE) {
        spend(COST_ENCLU);
        page->epcm |= trouble("no-extend") ? 0 : flags & PERMISSIONS;
    } else {
        spend(COST_ENCLU);
        const bool differs = (page->epcm ^ flags) & ~(uint64_t)PR;
        page->epcm &= differs ? UINT64_MAX : TYPE | PERMISSIONS;
        registers[REG_RAX] = differs ? MISMATCH : 0;
        registers[REG_EFL] = (registers[REG_EFL] & ~ZERO_FLAG) | (differs ? ZERO_FLAG : 0);
    }
}

static void run_enclu(greg_t *registers) {
    const uint32_t leaf = registers[REG_RAX];
    registers[REG_RIP] += 3;
    if (leaf == EENTER && !is_inside) {
        eenter(registers);
    } else if (leaf == EEXIT && is_inside) {
        registers[REG_RIP] = registers[REG_RBX];
        cross(false);
    } else if ((leaf == EACCEPT || leaf == EMODPE) && is_inside) {
        confirm(registers, leaf);
    } else {
        abort();
    }
}

static void miss(greg_t *registers, uint64_t address, int access) {
    if (!reaches(address, access)) {
        fault(registers, PAGE_FAULT, address);
        return;
    }
    if (access == W) {
        spend(COST_WRITE);
    }
    mprotect((void *)(address - address % PAGE), PAGE, R | access);
}

// ENCLU raises SIGILL where SGX is absent, and SIGSEGV where it is not.
static void on_signal(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const greg_t code = registers[REG_TRAPNO] == PAGE_FAULT ? registers[REG_ERR] : 0;
    if (!(code & WAS_FETCH) && memcmp((void *)registers[REG_RIP], "\x0f\x01\xd7", 3) == 0) {
        run_enclu(registers);
    } else if (signal == SIGSEGV && is_inside) {
        miss(registers, (uint64_t)info->si_addr, code & WAS_FETCH ? X : code & WAS_WRITE ? W : R);
    } else {
        abort();
    }
}

void trap_enclu(void) {
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
}
