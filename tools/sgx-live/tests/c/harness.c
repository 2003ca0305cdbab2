#include "harness.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// ringfort/mm.h declares it constant, as an enclave would have it.
char ringfort_mm_policy[64];
const char *ringfort_mm_error(void);

char *base, *user, *end;

static int cases, failures;
static const char *allowed_reason;
static _Thread_local sigjmp_buf *probe;

void fail(const char *file, int line, const char *what, long found, long expected) {
    fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, what, found, expected);
    _exit(FAILED);
}

void set_policy(const char *text) {
    snprintf(ringfort_mm_policy, sizeof ringfort_mm_policy, "%s", text);
}

// NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): abort raises the signal.
static void stopped(int signal) {
    (void)signal;
    const char *reason = ringfort_mm_error();
    if (allowed_reason && strstr(reason, allowed_reason) && !strstr(reason, "internal error")) {
        _exit(STOPPED);
    }
    fprintf(stderr, "the enclave stopped: %s\n", reason);
    _exit(FAILED);
}
// NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c)

static void unhandled(const sgx_pfinfo *fault) {
    (void)fault;
    if (probe) {
        siglongjmp(*probe, 1);
    }
}

enum outcome run(void (*body)(void), const char *policy, const char *reason) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        allowed_reason = reason;
        signal(SIGABRT, stopped);
        base = model_create(2 * USER_PAGES * PAGE, LOADED * PAGE);
        user = base + USER_PAGES * PAGE;
        end = user + USER_PAGES * PAGE;
        model_last_resort(unhandled);
        if (policy) {
            set_policy(policy);
            OK(sgx_mm_init((size_t)user, (size_t)end));
        }
        body();
        _exit(PASSED);
    }
    int status = 0;
    EQUAL(waitpid(child, &status, 0), child);
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : FAILED;
    return code == PASSED || code == STOPPED ? code : FAILED;
}

void report(const char *name, bool passed) {
    cases++;
    if (!passed) {
        fprintf(stderr, "FAILED: %s\n", name);
        failures++;
        if (getenv("FAIL_FAST")) {
            _exit(FAILED);
        }
    }
}

void expect_outcome(const char *name, void (*body)(void), const char *policy, const char *reason) {
    report(name, run(body, policy, reason) == (reason ? STOPPED : PASSED));
}

int main(void) {
    printf("%d of %d cases passed\n", cases - failures, cases);
    return failures > 0 || cases == 0;
}

char *allocate_at(char *address, size_t pages, int flags) {
    void *start = NULL;
    OK(sgx_mm_alloc(address, pages * PAGE, flags, NULL, NULL, &start));
    return start;
}

char *allocate(size_t pages, int flags) {
    return allocate_at(NULL, pages, flags);
}

static bool faults(char *address, int access) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        probe = NULL;
        return true;
    }
    probe = &here;
    if (access == X) {
        ((void (*)(void))address)();
    } else if (access == W) {
        __asm__ volatile("lock orb $0, %0" : "+m"(*address));
    } else {
        (void)*(volatile char *)address;
    }
    probe = NULL;
    return false;
}

bool read_faults(const char *address) {
    return faults((char *)address, R);
}

bool write_faults(char *address) {
    return faults(address, W);
}

bool call_faults(const char *address) {
    return faults((char *)address, X);
}

bool holds(const char *address, size_t pages, int value) {
    __asm__ volatile("" ::: "memory");
    return *address == (char)value && memcmp(address, address + 1, pages * PAGE - 1) == 0;
}

struct model_counts lately(void) {
    static struct model_counts before;
    const struct model_counts now = model_counts();
    struct model_counts change = now;
    for (size_t field = 0; field < offsetof(struct model_counts, resident) / 8; field++) {
        ((uint64_t *)&change)[field] -= ((uint64_t *)&before)[field];
    }
    before = now;
    return change;
}
