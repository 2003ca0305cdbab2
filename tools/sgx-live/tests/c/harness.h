// Runs each case in a process of its own, in a new enclave on the live model.

#ifndef HARNESS_H
#define HARNESS_H

#include "../../model.h"

#include <ringfort/sgx/emm_private.h>
#include <ringfort/sgx/sgx_mm_rt_abstraction.h>

#include <errno.h>
#include <string.h>

#define PAGE ((size_t)4096)

enum {
    RESERVE = SGX_EMA_RESERVE,
    NOW = SGX_EMA_COMMIT_NOW,
    ON_DEMAND = SGX_EMA_COMMIT_ON_DEMAND,
    FIXED = SGX_EMA_FIXED,
    TCS = SGX_EMA_PAGE_TYPE_TCS,
    NONE = SGX_EMA_PROT_NONE,
    R = SGX_EMA_PROT_READ,
    W = SGX_EMA_PROT_WRITE,
    X = SGX_EMA_PROT_EXEC,
    RW = R | W,
    RX = R | X,
    RESUME = SGX_MM_EXCEPTION_CONTINUE_EXECUTION,
    PASS = SGX_MM_EXCEPTION_CONTINUE_SEARCH,
};

// The enclave, in pages. The runtime has the lower half, whose first pages are added at load.
enum { LOADED = 16, USER_PAGES = 16384 };
extern char *base, *user, *end;

// How a case ended.
enum outcome { PASSED, FAILED, STOPPED };

// Runs `body` under `policy`. With no policy, the body must start the manager itself. If `reason`
// is given, the enclave may stop for no other.
enum outcome run(void (*body)(void), const char *policy, const char *reason);

// Counts a case. The program fails if any has not passed.
void report(const char *name, bool passed);

// Runs a case, and reports whether it passes or, given a `reason`, stops for that.
void expect_outcome(const char *name, void (*body)(void), const char *policy, const char *reason);

// Defines a case that must pass, or one that must stop the enclave.
#define CASE(name, policy) STOPS(name, policy, NULL)
#define STOPS(name, policy, reason)                                                                \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void run_##name(void) {                                    \
        expect_outcome(#name, name, policy, reason);                                               \
    }                                                                                              \
    static void name(void)

_Noreturn void fail(const char *file, int line, const char *what, long found, long expected);

#define EQUAL(found, expected)                                                                     \
    do {                                                                                           \
        const long found_ = (long)(found), expected_ = (long)(expected);                           \
        if (found_ != expected_) {                                                                 \
            fail(__FILE__, __LINE__, #found, found_, expected_);                                   \
        }                                                                                          \
    } while (0)
#define CHECK(condition) EQUAL(!!(condition), true)
#define OK(call) EQUAL(call, 0)

void set_policy(const char *text);

// Allocations that must succeed.
char *allocate(size_t pages, int flags);
char *allocate_at(char *address, size_t pages, int flags);

// Whether an access ends in a fault that the library passes on. A write stores what was there.
bool read_faults(const char *address);
bool write_faults(char *address);
bool call_faults(const char *address);

// Whether every byte of the pages is `value`.
bool holds(const char *address, size_t pages, int value);

// The model's counts since the last call.
struct model_counts lately(void);

#endif
