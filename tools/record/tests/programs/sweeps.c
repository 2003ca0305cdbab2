// Programs with a known working set, whose size in MiB is the second argument. Each runs until it
// has seen the recorder start enough rounds, so no test depends on the machine's speed.
#include "program.h"

#include <stdint.h>

// How many pages are used between two looks at the sentinel.
#define STINT ((size_t)1 << 20)

static size_t pages;

// Whether the mapping that starts at `start` has a page whose accessed bit is set.
static int is_accessed(const char *start) {
    FILE *smaps = fopen("/proc/self/smaps", "re");
    CHECK(smaps != NULL);
    char line[512];
    int found = 0;
    while (fgets(line, sizeof line, smaps) != NULL) {
        found |= strtoull(line, NULL, 16) == (uintptr_t)start;
        if (found && strncmp(line, "Referenced:", 11) == 0) {
            break;
        }
    }
    CHECK(found && fclose(smaps) == 0);
    return strtol(line + 11, NULL, 10) > 0;
}

// Reads the first `count` pages at `start` until `rounds` more rounds have begun.
static void sweep(const volatile char *start, size_t count, int at_random, int rounds) {
    uint64_t state = 1;
    for (; rounds > 0; rounds--) {
        // Being shared, this page joins no other mapping. Only the recorder clears its bit.
        char *sentinel = touch(map_as(1, RW, MAP_SHARED | MAP_ANONYMOUS), 1);
        do {
            for (size_t step = 0; step < STINT; step++) {
                state = state * 6364136223846793005U + 1442695040888963407U;
                (void)start[(at_random ? state >> 33 : step) % count * PAGE];
            }
        } while (is_accessed(sentinel));
        unmap(sentinel, 1);
    }
}

static void sequential(void) {
    sweep(touch(map(pages), pages), pages, 0, 3);
}

static void scattered(void) {
    sweep(touch(map(pages), pages), pages, 1, 3);
}

static void much_then_little(void) {
    char *start = map(pages);
    // Sampling has to be under way to see the touches.
    sweep(start, 1, 0, 1);
    sweep(touch(start, pages), pages / 64, 0, 4);
}

// Each process has memory of its own, and both see the same rounds.
static void two_processes(void) {
    pid_t child = fork();
    CHECK(child >= 0);
    sweep(touch(map(pages), pages), pages, 0, 4);
    if (child > 0) {
        await_success(child);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    pages = strtoul(argv[2], NULL, 10) * 256;
    // A recorder that stops sampling fails the test, and does not hang it.
    alarm(600);
    return play(argc, argv,
                (struct scene[]){{"sequential", sequential},
                                 {"random", scattered},
                                 {"much-then-little", much_then_little},
                                 {"two-processes", two_processes},
                                 {0}});
}
