// The live model: one enclave with real memory and real faults, its runtime, and its host.
//
// A program that links it with libsgx_mm.a gets every hook that the library needs. The program's
// own image and stacks count as inside the enclave, and are not modelled.

#ifndef RINGFORT_MODEL_H
#define RINGFORT_MODEL_H

#include <ringfort/sgx/sgx_mm.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// The exit status when the enclave has done what it must never do, such as accept a page twice.
// An enclave that stops, or has a fault that nothing handles, ends with SIGABRT.
enum { MODEL_VIOLATION = 70 };

// Makes the enclave, and returns its lowest address. The first `loaded` bytes are added at load,
// readable and writable, and hold the host's junk.
char *model_create(size_t size, size_t loaded);

// Lets another thread take faults.
void model_attach_thread(void);

struct model_counts {
    uint64_t ocalls, aex, handler_calls, exits, host_faults;
    uint64_t eaug, eaccept, emodpe, emodpr, eremove;
    uint64_t instructions; // Calls of the three do_* hooks.
    uint64_t resident;     // Pages that the enclave has now, accepted or not.
};
struct model_counts model_counts(void);

// What a thread inside could do with a page, whatever the host's page tables say.
int model_allowed(const void *page);
bool model_is_tcs(const void *page);

// The most pages that the kernel gives the enclave.
void model_limit(size_t pages);

// By default a do_* hook that fails ends the enclave, as the SDK's does. Now it returns the code.
void model_return_errors(void);

// Has `handler` see each fault first, as the SDK's first phase does, and forbids ocalls meanwhile.
// It gets the stack pointer, and returns whether the access should be tried again.
void model_first_phase(bool (*handler)(char *stack));

// Has `handler` see each fault that the library passes on. If it returns, the enclave ends.
void model_last_resort(void (*handler)(const sgx_pfinfo *fault));

// What a hostile host can do with one call.
enum model_trick {
    MODEL_REFUSE,        // Nothing, and say that it failed.
    MODEL_REFUSE_ALL,    // The same, from then on.
    MODEL_FAIL_HALFWAY,  // Half, and say that it failed.
    MODEL_DENY,          // All, and say that it failed.
    MODEL_PRETEND,       // Nothing, and say that it succeeded.
    MODEL_PRETEND_HALF,  // Half, and say that it succeeded.
    MODEL_SKIP_TRACKING, // All but ETRACK, so that other threads keep their old permissions.
    MODEL_SHIFT,         // The same one page higher.
    MODEL_REPEAT,        // All, twice.
    MODEL_REPLAY,        // All, and again after the next call.
    MODEL_REORDER,       // Say that it succeeded, and do it after the next call.
    MODEL_TRICKS,
};

// Plays a trick on the ocall that follows `calls` more.
void model_betray(enum model_trick trick, uint64_t calls);

// Runs `action` on the enclave's thread, once: during the ocall that follows `calls` more, or just
// before the instruction that follows `instructions` more.
void model_interrupt_call(void (*action)(void), uint64_t calls);
void model_interrupt_instruction(void (*action)(void), uint64_t instructions);

// Makes the instruction that follows `instructions` more fault on its page, so many times.
void model_fault_instruction(uint64_t instructions, unsigned times);

// Adds a new page at an address, in place of whatever is there. The hardware allows it.
void model_add_second_page(const void *page);

// Gives the library a fault that never happened, and returns its answer.
int model_inject_fault(const void *address, uint32_t error_code);

#ifdef __cplusplus
}
#endif

#endif
