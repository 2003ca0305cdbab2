/* Writes and reads random blocks of SIZE bytes in `oram`, by turns. The argument is their number.
 * It prints the nanoseconds of one access, and the process's resident KiB. ../oram does the same
 * to the peers. */
#include <ringfort.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SIZE
#define SIZE 4096
#endif

enum { BATCHES = 8, TURNS = 32 };
static const double filling = 5e9, batch = 150e6;

static void need(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "wrong: %s\n", what);
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static unsigned char *data, *shadow, buffer[SIZE];

/* The buffer is in use, so the copies to and from it stay whole. */
static void use_buffer(void) {
    __asm__ volatile("" : : : "memory");
}

static void write_block(size_t block, unsigned char byte) {
    shadow[block] = byte;
    memset(buffer, byte, SIZE);
    use_buffer();
    memcpy(data + block * SIZE, buffer, SIZE);
}

static void read_block(size_t block) {
    memcpy(buffer, data + block * SIZE, SIZE);
    use_buffer();
    need(buffer[SIZE - 1] == shadow[block], "a block's contents");
}

static double time_batch(size_t blocks) {
    static uint64_t state = 1;
    long long count = 0;
    long long before = ringfort_stat("oram", "accesses");
    double start = now();
    for (; now() - start < batch; count += TURNS) {
        for (int turn = 0; turn < TURNS; turn++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            if (turn % 2 == 0) {
                write_block((state >> 33) % blocks, (unsigned char)(state >> 25));
            } else {
                read_block((state >> 33) % blocks);
            }
        }
    }
    double taken = now() - start;
    need(ringfort_stat("oram", "accesses") - before == count, "the number of accesses");
    return taken / (double)count;
}

static size_t resident(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    need(status != NULL, "/proc/self/status");
    do {
        need(fgets(line, sizeof line, status) != NULL, "VmRSS");
    } while (strstr(line, "VmRSS:") != line);
    fclose(status);
    return strtoul(line + strlen("VmRSS:"), NULL, 10);
}

int main(int argc, char **argv) {
    size_t blocks = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    need(blocks > 0, "the number of blocks");
    data = RINGFORT_IN(oram, calloc(blocks, SIZE));
    shadow = calloc(blocks, 1);
    need(data != NULL && shadow != NULL, "calloc");
    double start = now();
    for (size_t block = 0; block < blocks && now() - start < filling; block++) {
        write_block(block, 1);
    }
    double least = time_batch(blocks);
    for (int round = 1; round < BATCHES; round++) {
        double taken = time_batch(blocks);
        least = taken < least ? taken : least;
    }
    printf("%.0f %zu\n", least, resident());
    return 0;
}
