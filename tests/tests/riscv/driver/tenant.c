// What runs in the enclaves: `tenant JOB NUMBER`. It writes a byte whenever it is ready, and waits
// by reading one. Its status is zero if its memory stayed as it wrote it.

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "churn.h"

enum { PAGE = 4096, HELD = 64 << 10 };

static void ready(void) {
    if (write(STDOUT_FILENO, "r", 1) != 1)
        _exit(2);
}

static void rest(void) {
    char byte;
    ready();
    if (read(STDIN_FILENO, &byte, 1) < 0)
        _exit(2);
}

// Writes a word at every `step` bytes. No two words are alike, nor are those of two seeds.
static volatile uint64_t *fill(size_t size, size_t step, uint64_t seed) {
    volatile uint64_t *words = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (words == MAP_FAILED)
        _exit(3);
    for (size_t at = 0; at < size; at += step)
        words[at / sizeof *words] = ~(seed << 32 | at);
    return words;
}

static int keep(size_t size, size_t step, uint64_t seed) {
    volatile uint64_t *words = fill(size, step, seed);
    rest();
    for (size_t at = 0; at < size; at += step)
        if (words[at / sizeof *words] != ~(seed << 32 | at))
            return 1;
    return munmap((void *)words, size);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    const char *job = argv[1];
    uint64_t number = strtoull(argv[2], NULL, 10);

    if (strcmp(job, "hold") == 0)
        return keep(HELD, sizeof(uint64_t), number);
    if (strcmp(job, "take") == 0) {
        int status = keep(number << 20, PAGE, 0);
        rest();
        return status;
    }
    if (strcmp(job, "spin") == 0) {
        volatile uint64_t *words = fill(number << 20, PAGE, 0);
        ready();
        for (;;)
            ++*words;
    }
    if (strcmp(job, "churn") == 0) {
        ready();
        uint64_t result = churn();
        ready();
        return result != number;
    }
    return 2;
}
