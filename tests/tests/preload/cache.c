// What is kept, for how long, and what the counters say. Each case prints what it saw.

#include "common.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>

static long ahead;

// The library's clock, which can be put forward.
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)unseen(SYS_clock_gettime, clock, (long)time, 0, 0);
    time->tv_sec += ahead;
    return result;
}

static void use_blocks(size_t total, size_t size) {
    void **last = NULL;
    for (size_t used = 0; used < total; used += size) {
        void **block = malloc(size);
        CHECK(block != NULL);
        *(void **)memset((void *)block, 1, size) = (void *)last;
        last = block;
    }
    while (last != NULL) {
        void **block = last;
        last = *block;
        free((void *)block);
    }
}

// Uses 16 MiB twelve times, in every way, and prints the MiB that the kernel brought in.
static void churn(void) {
    long before = usage().ru_minflt;
    for (int round = 0; round < 3; round++) {
        unmap(map(16 * MIB, 1), 16 * MIB);
        use_blocks(16 * MIB, 256);
        use_blocks(16 * MIB, 64 << 10);
        use_blocks(16 * MIB, 4 * MIB);
    }
    printf("%ld", (usage().ru_minflt - before) / 256);
}

static void freed(void) {
    char *start = map(MIB, 1);
    unmap(start, MIB);
    bool is_kept = is_writable(start);
    void (*volatile release)(void *) = free;
    char *block = malloc(MIB / 2);
    release(block);
    CHECK(is_writable(block) == is_kept);
    printf("%s", is_kept ? "kept" : "faults");
}

static int kept_mib(void) {
    return (int)((counters().kept_bytes + (MIB / 2)) / MIB);
}

// Frees 24 MiB, and prints the MiB that are kept: at once, after 5 s and after 11 s.
static void idle(void) {
    use_blocks(24 * MIB, 256);
    char *probe = map(24 * MIB, 1);
    unmap(probe, 24 * MIB);
    printf("%d ", kept_mib());
    ahead += 5;
    printf("%d ", kept_mib());
    ahead += 6;
    // Reading the counters would look at the clock. A few small calls must be enough.
    use_blocks(200 * 16, 16);
    bool is_mapped = is_writable(probe + MIB);
    CHECK(is_mapped == (counters().kept_bytes > MIB));
    printf("%d", kept_mib());
}

static void *do_nothing(void *unused) {
    return unused;
}

// Leaves 60 MiB kept, in pieces that fit nothing larger, and then allows only 8 MiB more.
static void fill_the_address_space(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    char *start = map(64 * MIB, 0);
    for (size_t piece = 0; piece < 4; piece++) {
        unmap(start + (piece * 16 * MIB), 15 * MIB);
    }
    struct ringfort_preload_counters now = counters();
    CHECK(now.kept_bytes >= 60 * MIB);
    limit.rlim_cur = now.live_bytes + now.kept_bytes + now.outside_bytes + (8 * MIB);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void shortage(void) {
    fill_the_address_space();
    map(40 * MIB, 0);
    fill_the_address_space();
    CHECK(mmap(NULL, 40 * MIB, PROT_READ, PLAIN, -1, 0) != MAP_FAILED);
    fill_the_address_space();
    void *block = malloc(40 * MIB);
    CHECK(block != NULL);
    fill_the_address_space();
    pthread_t thread;
    pthread_attr_t large;
    CHECK(pthread_attr_init(&large) == 0 && pthread_attr_setstacksize(&large, 40 * MIB) == 0);
    CHECK(pthread_create(&thread, &large, do_nothing, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    FAILS(mmap(NULL, 100 * MIB, RW, PLAIN, -1, 0), ENOMEM);
    free(block);
}

// Maps until there is no room, among mappings that are passed on, and prints the MiB that it got.
// After they are freed, their pages are reused wherever they are.
static void fill(void) {
    static char *all[1024];
    size_t count = 0;
    while ((all[count] = mmap(NULL, MIB / 4, count % 8 ? RW : 0, PLAIN, -1, 0)) != MAP_FAILED) {
        CHECK(++count < COUNT(all));
    }
    for (size_t i = 0; i < count; i++) {
        if (i % 8 != 0) {
            unmap(all[i], MIB / 4);
        }
    }
    uint64_t reused = counters().reused_bytes;
    for (size_t i = 0; i < count / 4 * 3; i++) {
        map(MIB / 4, 0);
    }
    CHECK(counters().reused_bytes - reused >= count / 2 * (MIB / 4));
    printf("%zu", count / 4);
}

static void figures(void) {
    unmap(map(8 * MIB, 0), 8 * MIB);
    map(2 * MIB, 0);
    struct ringfort_preload_counters before = counters();
    CHECK(before.live_bytes / MIB == 2 && before.peak_bytes / MIB == 8);
    CHECK(before.kept_bytes == 6 * MIB && before.limit_bytes == before.peak_bytes);
    CHECK(before.added_bytes / MIB == 8 && before.reused_bytes == 2 * MIB);

    CHECK(mmap(NULL, MIB, PROT_NONE, PLAIN, -1, 0) != MAP_FAILED);
    CHECK(mmap(NULL, MIB, RW, PLAIN | MAP_NORESERVE, -1, 0) != MAP_FAILED);
    CHECK(unseen(SYS_mmap, 0, MIB, RW, PLAIN) > 0 && malloc_trim(0) == 1);
    struct ringfort_preload_counters after = counters();
    CHECK(after.bypassed_calls == 2 && after.bypassed_bytes == 2 * MIB);
    CHECK(after.outside_bytes - before.outside_bytes == 3 * MIB);
    CHECK(after.kept_bytes == 0 && after.removed_bytes == 6 * MIB);

    // A program that was built when there were fewer counters.
    after.peak_bytes = 0;
    CHECK(ringfort_preload_counters(&after, 8) == 8 && after.peak_bytes == 0);
}

// Lets a second pass, and ends without the hooks of `exit`.
static void crash(void) {
    CHECK(chdir("/") == 0);
    map(3 * MIB, 0);
    ahead += 1;
    map(MIB, 0);
    _exit(0);
}

static void usable(void) {
    void *block = malloc(1);
    printf("%zu", malloc_usable_size(block));
    free(block);
}

CASES(CASE(churn), CASE(freed), CASE(idle), CASE(shortage), CASE(fill), CASE(figures), CASE(crash),
      CASE(usable))
