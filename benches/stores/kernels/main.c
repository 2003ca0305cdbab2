/* Runs one kernel several times. Prints its checksum, and the least CPU time in nanoseconds.
 * With an argument, it first scatters the inputs over a cache of that many MiB. */
#include "kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 5, PAGE = 4096 };

int given(int value) {
    volatile int hidden = value;
    return hidden;
}

uint32_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

/* Random use of three times the cache, which pushes the inputs out and leaves no order in it. */
static void age(size_t cache_mib) {
    size_t pages = 3 * (cache_mib << 20) / PAGE;
    volatile char *other = INPUT(pages * PAGE);
    for (size_t i = 0; i < 2 * pages; i++) {
        other[draw() % pages * PAGE] = 1;
    }
    /* Freeing it would give the frames back in order. */
    static volatile char *volatile kept;
    kept = other;
    (void)kept;
}

int main(int argc, char **argv) {
    prepare();
    if (argc > 1) {
        age(strtoul(argv[1], NULL, 10));
    }
    uint64_t checksum = compute();
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = now();
        checksum += compute();
        uint64_t taken = now() - start;
        least = taken < least ? taken : least;
    }
    printf("%" PRIu64 " %" PRIu64 "\n", checksum, least);
    return 0;
}
