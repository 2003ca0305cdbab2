// What the preload library's test programs share. Each runs the case that its first argument names.
// A case must pass on plain Linux too, but for what it checks under `if (preloaded())`.

#ifndef COMMON_H
#define COMMON_H

#include <errno.h>
#include <ringfort/preload.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, __LINE__, #condition)
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define RW (PROT_READ | PROT_WRITE)
#define PLAIN (MAP_PRIVATE | MAP_ANONYMOUS)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct named_case {
    const char *name;
    void (*run)(void);
};

#define CASE(name) {#name, name}

// Without an argument, the program lists its cases.
#define CASES(...)                                                                                 \
    int main(int argc, char **argv) {                                                              \
        const struct named_case cases[] = {__VA_ARGS__};                                           \
        return run_case(cases, COUNT(cases), argc > 1 ? argv[1] : NULL);                           \
    }

static inline int run_case(const struct named_case *cases, size_t count, const char *wanted) {
    for (size_t i = 0; i < count; i++) {
        if (wanted == NULL) {
            puts(cases[i].name);
        } else if (strcmp(wanted, cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return wanted != NULL;
}

static inline void check(bool holds, int line, const char *condition) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, condition);
        _exit(1);
    }
}

static inline bool preloaded(void) {
    return ringfort_preload_counters != NULL;
}

static inline struct ringfort_preload_counters counters(void) {
    struct ringfort_preload_counters all = {0};
    CHECK(preloaded() && ringfort_preload_counters(&all, sizeof all) == sizeof all);
    return all;
}

// A new mapping, which holds `byte` if that is not zero, and is otherwise untouched.
static inline char *map(size_t size, int byte) {
    char *start = mmap(NULL, size, RW, PLAIN, -1, 0);
    CHECK(start != MAP_FAILED);
    return byte == 0 ? start : memset(start, byte, size);
}

static inline void unmap(void *start, size_t size) {
    CHECK(munmap(start, size) == 0);
}

static inline bool holds(const char *start, size_t size, int byte) {
    return size == 0 || (start[0] == (char)byte && memcmp(start, start + 1, size - 1) == 0);
}

// The kernel tries the access, so no signal is needed. The byte keeps its value.
static inline bool is_writable(char *address) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    bool writable = write(ends[1], address, 1) == 1 && read(ends[0], address, 1) == 1;
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    return writable;
}

static inline int status_of(pid_t child) {
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static inline struct rusage usage(void) {
    struct rusage used;
    CHECK(getrusage(RUSAGE_SELF, &used) == 0);
    return used;
}

// A system call that no library can see.
static inline long unseen(long number, long first, long second, long third, long fourth) {
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = -1;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline size_t below(uint64_t *state, size_t limit) {
    *state = (*state * 6364136223846793005U) + 1442695040888963407U;
    return (*state >> 33) % limit;
}

#endif
