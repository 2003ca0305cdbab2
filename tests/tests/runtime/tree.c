/* Writes pages thinly over a huge block in `paged`. The arguments are the block's GiB, the KiB from
 * one written page to the next, and how many random reads to time.
 *
 * It prints the KiB resident in the backing and elsewhere, as the kernel counts them, and the
 * nanoseconds of a miss without and with a write-back. */
#include "check.h"

#include <stdint.h>
#include <time.h>

enum { ROUNDS = 4 };

/* Only the backing is mapped with MAP_NORESERVE, whose flag is `nr`. */
static size_t resident(int in_backing) {
    static const char anonymous[] = "Anonymous:";
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps != NULL);
    size_t total = 0;
    size_t latest = 0;
    for (char line[1024]; fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, anonymous) == line) {
            latest = strtoul(line + strlen(anonymous), NULL, 10);
        } else if (strstr(line, "VmFlags:") == line &&
                   (strstr(line, " nr") != NULL) == in_backing) {
            total += latest;
        }
    }
    fclose(maps);
    return total;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static volatile size_t *words;
static size_t pages, stride, reads;

static double time_misses(int dirty) {
    static uint64_t state = 1;
    double least = 0;
    for (int round = 0; round < ROUNDS; round++) {
        long long before = ringfort_stat("paged", "misses");
        double start = now();
        for (size_t read = 0; read < reads; read++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            size_t page = (state >> 33) % pages;
            CHECK(words[page * stride] == ~page);
            if (dirty) {
                words[page * stride] = ~page;
            }
        }
        double taken = (now() - start) / (double)(ringfort_stat("paged", "misses") - before);
        least = round == 0 || taken < least ? taken : least;
    }
    return least;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    size_t size = strtoul(argv[1], NULL, 10) << 30;
    stride = WORDS(strtoul(argv[2], NULL, 10) << 10);
    reads = strtoul(argv[3], NULL, 10);
    CHECK(stride > 0 && stride <= WORDS(size));
    pages = WORDS(size) / stride;
    words = paged(size);
    for (size_t page = 0; page < pages; page++) {
        words[page * stride] = ~page;
    }
    double clean = time_misses(0);
    double dirty = time_misses(1);
    printf("%zu %zu %.0f %.0f\n", resident(1), resident(0), clean, dirty);
    return 0;
}
