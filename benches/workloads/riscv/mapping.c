// Work that changes page tables. Prints the mean nanoseconds of each kind, and then its name.
//
// The hart is never idle, so on a machine that counts, a nanosecond is an instruction.

#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE (4 * KIB)
#define RW (PROT_READ | PROT_WRITE)
#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

// Enough for several ticks, so that what Linux frees after a grace period is counted too.
#define LEAST_NANOSECONDS 1e8

static int file;
static char *held;
static int there[2], back[2];

static char *map(size_t size, int protection, int flags, int descriptor) {
    char *start = mmap(NULL, size, protection, flags, descriptor, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void touch(volatile char *start, size_t size, size_t stride) {
    for (size_t offset = 0; offset < size; offset += stride) {
        start[offset] = 1;
    }
}

static char *fresh_pages(size_t size) {
    char *start = map(size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    touch(start, size, PAGE);
    return start;
}

// The pattern of LMbench's lat_mmap: a store every 16 KiB, in the first tenth of a shared file.
static void sparse_file(size_t size) {
    char *start = map(size, RW, MAP_SHARED, file);
    touch(start, size / 10, 16 * KIB);
    CHECK(munmap(start, size) == 0);
}

static void anonymous(size_t size) {
    CHECK(munmap(fresh_pages(size), size) == 0);
}

static void read_file(size_t size) {
    char *start = map(size, PROT_READ, MAP_SHARED, file);
    for (size_t offset = 0; offset < size; offset += PAGE) {
        CHECK(start[offset] == 1);
    }
    CHECK(munmap(start, size) == 0);
}

static void protect(size_t size) {
    CHECK(mprotect(held, size, PROT_READ) == 0 && mprotect(held, size, RW) == 0);
}

static void fork_and_wait(size_t size) {
    (void)size;
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void round_trip(size_t size) {
    char byte = 0;
    CHECK(write(there[1], &byte, size) == 1 && read(back[0], &byte, size) == 1);
}

static void start_echo(void) {
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        close(there[1]);
        for (char byte; read(there[0], &byte, 1) == 1;) {
            CHECK(write(back[1], &byte, 1) == 1);
        }
        _exit(0);
    }
}

static double now(void) {
    struct timespec time;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void measure(const char *name, void (*work)(size_t), size_t size) {
    work(size);
    long done = 0;
    double start = now(), elapsed = 0;
    // The clock is read ever more seldom, so that it adds nothing to short work.
    while (elapsed < LEAST_NANOSECONDS) {
        for (long goal = done + done / 4 + 1; done < goal; done++) {
            work(size);
        }
        elapsed = now() - start;
    }
    dprintf(STDOUT_FILENO, "%.0f %s\n", elapsed / (double)done, name);
}

int main(void) {
    file = memfd_create("file", 0);
    CHECK(file >= 0 && ftruncate(file, 256 * MIB) == 0);
    char *contents = map(32 * MIB, RW, MAP_SHARED, file);
    touch(contents, 32 * MIB, PAGE);
    CHECK(munmap(contents, 32 * MIB) == 0);

    measure("Map, touch, unmap: sparse file, 1 MiB", sparse_file, MIB);
    measure("Map, touch, unmap: sparse file, 16 MiB", sparse_file, 16 * MIB);
    measure("Map, touch, unmap: sparse file, 256 MiB", sparse_file, 256 * MIB);
    measure("Map, touch, unmap: anonymous, 4 KiB", anonymous, PAGE);
    measure("Map, touch, unmap: anonymous, 256 KiB", anonymous, 256 * KIB);
    measure("Map, touch, unmap: anonymous, 16 MiB", anonymous, 16 * MIB);
    measure("Map, read, unmap: file, 16 MiB", read_file, 16 * MIB);
    measure("Fork, exit, wait", fork_and_wait, 0);
    held = fresh_pages(16 * MIB);
    measure("Protect and unprotect 16 MiB", protect, 16 * MIB);
    measure("Fork, exit, wait, with 16 MiB", fork_and_wait, 0);
    start_echo();
    measure("Pipe round trip", round_trip, 1);
    return 0;
}
