// The library's own ENCLU instructions. Outside an enclave they trap, and a handler plays the CPU.

#include "harness.h"

#include <ringfort/sgx/sgx_mm_primitives.h>

#include <signal.h>
#include <ucontext.h>

static volatile greg_t leaf, flags, page, source, answer;

static void emulate(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    OK(memcmp((void *)registers[REG_RIP], "\x0f\x01\xd7", 3));
    leaf = registers[REG_RAX];
    flags = *(greg_t *)registers[REG_RBX];
    page = registers[REG_RCX];
    source = registers[REG_RDX];
    registers[REG_RAX] = answer;
    registers[REG_RIP] += 3;
}

CASE(each_runs_its_leaf_and_returns_the_processors_code, NULL) {
    // A CPU with SGX raises the second.
    const struct sigaction action = {.sa_sigaction = emulate, .sa_flags = SA_SIGINFO};
    OK(sigaction(SIGILL, &action, NULL) || sigaction(SIGSEGV, &action, NULL));
    OK(ringfort_mm_eaccept(&(sec_info_t){.flags = 0x20b}, 0x5000));
    CHECK(leaf == 5 && flags == 0x20b && page == 0x5000);
    answer = 19;
    OK(ringfort_mm_emodpe(&(sec_info_t){.flags = RX}, 0x6000));
    CHECK(leaf == 6 && flags == RX && page == 0x6000);
    EQUAL(ringfort_mm_eacceptcopy(&(sec_info_t){.flags = 0x201}, 0x7000, 0x9000), 19);
    CHECK(leaf == 7 && flags == 0x201 && page == 0x7000 && source == 0x9000);
}
