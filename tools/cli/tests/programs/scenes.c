// Small programs that each use memory in one awkward way: `scenes NAME NUMBER`.

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define PAGE (4 * KIB)
#define RW (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define CHECK(condition) check((condition), #condition)

static void check(bool holds, const char *text) {
    if (!holds) {
        perror(text);
        _exit(99);
    }
}

static char *map_as(size_t size, int prot, int flags) {
    char *start = mmap(NULL, size, prot, flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static char *map(size_t size) {
    return map_as(size, RW, PRIVATE);
}

static char *touch(char *start, size_t size) {
    CHECK(start != NULL);
    for (size_t at = 0; at < size; at += PAGE) {
        ((volatile char *)start)[at] = 1;
    }
    return start;
}

static void hold(size_t mib) {
    touch(map(mib * MIB), mib * MIB);
}

// Frees every other block, and then asks for one that fits in none of the gaps.
static void holes(size_t blocks) {
    char *doomed[64];
    CHECK(blocks > 0 && blocks <= 64);
    for (size_t block = 0; block < blocks; block++) {
        doomed[block] = touch(map(8 * MIB), 7 * MIB);
        touch(map(4 * MIB), 3 * MIB);
    }
    for (size_t block = 0; block < blocks; block++) {
        CHECK(munmap(doomed[block], 8 * MIB) == 0);
    }
    touch(map(blocks * 8 * MIB), blocks * 7 * MIB);
}

static void one_mapping(size_t mib) {
    touch(map(mib * MIB), MIB);
}

static void reserve(size_t times) {
    for (size_t time = 0; time < times; time++) {
        map_as(128 * MIB, PROT_NONE, PRIVATE);
    }
}

static void small_objects(size_t mib) {
    for (int round = 0; round < 3; round++) {
        void **list = NULL;
        for (size_t made = 0; made < mib * KIB; made++) {
            void **object = (void **)touch(malloc(KIB), KIB);
            *object = (void *)list;
            list = object;
        }
        while (list != NULL) {
            void **next = (void **)*list;
            free((void *)list);
            list = next;
        }
    }
}

// Raises the break and lets it fall again, ten times.
static void tides(size_t mib) {
    char *blocks[mib * 16];
    for (int round = 0; round < 10; round++) {
        for (size_t block = 0; block < mib * 16; block++) {
            blocks[block] = touch(malloc(64 * KIB), 64 * KIB);
        }
        for (size_t block = 0; block < mib * 16; block++) {
            free(blocks[block]);
        }
    }
}

static pthread_barrier_t all_started;

static void *wait_for_all(void *unused) {
    pthread_barrier_wait(&all_started);
    return unused;
}

static void *allocate_and_wait(void *unused) {
    char *block = touch(malloc(100), 100);
    wait_for_all(unused);
    free(block);
    return unused;
}

static void *use_stack(void *kib) {
    char frame[(size_t)kib * KIB];
    for (size_t at = sizeof frame; at >= KIB; at -= KIB) {
        ((volatile char *)frame)[at - KIB] = 1;
    }
    return NULL;
}

static void run_threads(size_t count, void *(*body)(void *), size_t argument) {
    pthread_t threads[count];
    CHECK(pthread_barrier_init(&all_started, NULL, count) == 0);
    for (size_t thread = 0; thread < count; thread++) {
        CHECK(pthread_create(&threads[thread], NULL, body, (void *)argument) == 0);
    }
    for (size_t thread = 0; thread < count; thread++) {
        CHECK(pthread_join(threads[thread], NULL) == 0);
    }
}

// Four threads for each core, and a burst of blocked ones.
static void pool(size_t burst) {
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    run_threads(4 * (size_t)CPU_COUNT(&cores) + burst, wait_for_all, 0);
}

static void arenas(size_t threads) {
    run_threads(threads, allocate_and_wait, 0);
}

static void frame(size_t kib) {
    run_threads(1, use_stack, kib);
}

static void requests(size_t count) {
    for (size_t request = 0; request < count; request++) {
        CHECK(munmap(touch(map(MIB), MIB), MIB) == 0);
    }
}

static void in_child(char *counter) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        ++*counter;
        _exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void forks(size_t count) {
    char *memory = touch(map(32 * MIB), 32 * MIB);
    for (size_t child = 0; child < count; child++) {
        in_child(memory);
    }
}

static void shared(size_t pages) {
    char *counter = map_as(pages * PAGE, RW, MAP_SHARED | MAP_ANONYMOUS);
    ++*counter;
    in_child(counter);
    CHECK(*counter == 2);
}

static void grow(size_t mib) {
    char *buffer = NULL;
    for (size_t size = 16 * MIB; size <= mib * MIB; size += 16 * MIB) {
        buffer = touch(realloc(buffer, size), size);
    }
    free(buffer);
}

static void discard(size_t mib) {
    char *memory = touch(map(mib * MIB), mib * MIB);
    CHECK(mprotect(memory, mib * MIB, PROT_NONE) == 0);
    CHECK(madvise(memory, mib * MIB, MADV_DONTNEED) == 0);
    CHECK(mprotect(memory, mib * MIB, RW) == 0);
    CHECK(*memory == 0);
}

// Goes over the memory again and again, for a second of CPU time.
static void sweep_by(size_t mib, size_t stride) {
    size_t pages = mib * MIB / PAGE;
    char *memory = map(mib * MIB);
    while (clock() < CLOCKS_PER_SEC) {
        for (size_t step = 0; step < pages; step++) {
            touch(memory + step * stride % pages * PAGE, PAGE);
        }
    }
}

static void sweep(size_t mib) {
    sweep_by(mib, 1);
}

static void scatter(size_t mib) {
    sweep_by(mib, 2654435761);
}

static void leak(size_t mib) {
    for (size_t step = 0; step < mib; step++) {
        hold(1);
        usleep(20 * 1000);
    }
}

static void level(size_t mib) {
    hold(mib);
    sleep(1);
}

// Says that it is ready, and waits to be stopped.
static void serve(size_t mib) {
    hold(mib);
    CHECK(write(STDERR_FILENO, "ready\n", 6) == 6);
    pause();
}

// Takes a quarter of the memory that it sees, as a JVM does.
static void self_sizing(size_t most_mib) {
    size_t size = (size_t)sysconf(_SC_PHYS_PAGES) * PAGE / 4;
    CHECK(size <= most_mib * MIB);
    map(size);
}

static const struct {
    const char *name;
    void (*play)(size_t);
} SCENES[] = {
    {"arenas", arenas},
    {"discard", discard},
    {"forks", forks},
    {"frame", frame},
    {"grow", grow},
    {"hold", hold},
    {"holes", holes},
    {"leak", leak},
    {"level", level},
    {"one-mapping", one_mapping},
    {"pool", pool},
    {"requests", requests},
    {"reserve", reserve},
    {"scatter", scatter},
    {"self-sizing", self_sizing},
    {"serve", serve},
    {"shared", shared},
    {"small-objects", small_objects},
    {"sweep", sweep},
    {"tides", tides},
};

int main(int argc, char **argv) {
    for (size_t scene = 0; argc == 3 && scene < sizeof SCENES / sizeof *SCENES; scene++) {
        if (strcmp(argv[1], SCENES[scene].name) == 0) {
            SCENES[scene].play(strtoul(argv[2], NULL, 10));
            return 0;
        }
    }
    return 98;
}
