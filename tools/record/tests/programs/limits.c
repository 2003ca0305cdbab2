// Programs that meet an enclave's limits. Each exits with REFUSED if it saw the refusal that it
// looks for, so that the same scene, run without limits, is its own control.
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#define REFUSED 3
#define MIB ((size_t)1 << 20)
// MADV_GUARD_INSTALL, of Linux 6.13.
#define GUARD_IN_PLACE 102

#ifdef LARGE_IMAGE
char image[256 * MIB];
#endif

static void exit_if(int refused, int cause) {
    if (refused) {
        CHECK(errno == cause);
        _exit(REFUSED);
    }
}

static int reserve(size_t bytes) {
    return mmap(NULL, bytes, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void reservations(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur > 1024 * MIB);
    CHECK(reserve(40 * MIB));
    int granted = reserve(100 * MIB) + reserve(30 * MIB);
    exit_if(granted == 0, ENOMEM);
}

// Never more than 40 MiB at once, however much in all.
static void reuse(void) {
    for (int round = 0; round < 4; round++) {
        char *start = map(10000);
        CHECK(mmap(start, 10000 * PAGE, RW, PRIVATE | MAP_FIXED, -1, 0) == start);
        start = mremap(start, 10000 * PAGE, 10240 * PAGE, MREMAP_MAYMOVE);
        unmap(start, 10240);
    }
}

static void growth(void) {
    int remapped = mremap(map(1), PAGE, 90 * MIB, MREMAP_MAYMOVE) != MAP_FAILED;
    exit_if((intptr_t)sbrk(80 * MIB) == -1 && !remapped, ENOMEM);
}

static pthread_barrier_t barrier;

static void *reserve_all(void *unused) {
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 64; i++) {
        reserve(MIB);
    }
    return unused;
}

static void racing_reservations(void) {
    pthread_t threads[8];
    pthread_barrier_init(&barrier, NULL, 8);
    for (int i = 0; i < 8; i++) {
        threads[i] = start_thread(reserve_all);
    }
    for (int i = 0; i < 8; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void *allocate(void *unused) {
    void *volatile block = malloc(100);
    CHECK(block != NULL);
    free(block);
    return unused;
}

static void arena(void) {
    pthread_join(start_thread(allocate), NULL);
}

static void exact_break(void) {
    char *start = sbrk(0);
    CHECK(brk(start + 64 * PAGE - 5) == 0);
    if (brk(start + 64 * PAGE + 1) != 0) {
        CHECK(sbrk(0) == start + 64 * PAGE - 5);
        exit_if(brk(start + 64 * PAGE) == 0, ENOMEM);
    }
}

static void small_blocks(void) {
    static void *volatile blocks[4096];
    for (int i = 0; i < 4096; i++) {
        blocks[i] = malloc(1000);
        CHECK(blocks[i] != NULL);
    }
}

static void growing_block(void) {
    static void *volatile block;
    for (size_t size = 32 * MIB; size <= 128 * MIB; size += 32 * MIB) {
        void *larger = realloc(block, size);
        CHECK(larger != NULL);
        block = larger;
    }
}

static void remap(void) {
    exit_if(mremap(map(1), PAGE, 2 * PAGE, MREMAP_MAYMOVE) == MAP_FAILED, ENOSYS);
}

static void *sleep_forever(void *unused) {
    pause();
    return unused;
}

static void six_threads(void) {
    for (int i = 1; i < 6; i++) {
        pthread_t thread;
        errno = pthread_create(&thread, NULL, sleep_forever, NULL);
        exit_if(errno != 0, EAGAIN);
    }
}

static void threads_in_turn(void) {
    for (int i = 0; i < 50; i++) {
        arena();
    }
}

// Goes down through 1 MiB of stack, a page at a time, so that it cannot step over a guard.
static void *descend(void *unused) {
    volatile char frame[MIB];
    for (size_t left = sizeof frame; left > 0; left -= PAGE) {
        frame[left - 1] = 1;
    }
    return unused;
}

static void deep_main(void) {
    descend(NULL);
}

static void deep_thread(void) {
    pthread_join(start_thread(descend), NULL);
}

static void descend_with(const pthread_attr_t *attributes) {
    pthread_t thread;
    CHECK(pthread_create(&thread, attributes, descend, NULL) == 0);
    pthread_join(thread, NULL);
}

static void deep_thread_of_own_size(void) {
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, MIB / 2) == 0);
    descend_with(&attributes);
}

// A stack of the default size as glibc 2.42 makes it, with a guard that is no mapping of its own.
static void deep_thread_with_guard_in_place(void) {
    pthread_attr_t attributes;
    size_t size = 0;
    CHECK(pthread_attr_init(&attributes) == 0 &&
          pthread_attr_getstacksize(&attributes, &size) == 0);
    char *guard = map_as(size / PAGE + 1, RW, PRIVATE | MAP_STACK);
    CHECK(madvise(guard, PAGE, GUARD_IN_PLACE) == 0 || mprotect(guard, PAGE, PROT_NONE) == 0);
    CHECK(pthread_attr_setstack(&attributes, guard + PAGE, size) == 0);
    descend_with(&attributes);
}

static void wild_write(void) {
    touch(map_as(1, PROT_NONE, PRIVATE), 1);
}

// Opens a file by a bare system call, which must keep the registers of its arguments.
static long open_directly(const char *path, long flags) {
    long result = SYS_openat;
    long folder = AT_FDCWD;
    const char *kept = path;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(folder), "+S"(kept)
                     : "d"(flags)
                     : "rcx", "r11", "memory");
    CHECK(folder == AT_FDCWD && kept == path);
    return result;
}

static void small_machine(void) {
    struct sysinfo before;
    struct sysinfo after;
    CHECK(sysinfo(&before) == 0 && reserve(100 * MIB) && sysinfo(&after) == 0);
    CHECK(syscall(SYS_sysinfo, NULL) == -1 && errno == EFAULT);

    // The path ends where its mapping does.
    static const char name[] = "/proc//meminfo";
    char *pages = map(2);
    unmap(pages + PAGE, 1);
    char *path = memcpy(pages + PAGE - sizeof name, name, sizeof name);
    int file = (int)open_directly(path, O_RDONLY | O_CLOEXEC);
    char text[64] = "";
    CHECK(read(file, text, sizeof text - 1) > 0 && fcntl(file, F_GETFD) == FD_CLOEXEC);
    CHECK(open_directly(pages + PAGE, O_RDONLY) == -EFAULT);

    if (after.totalram * after.mem_unit == 300 * MIB) {
        CHECK(before.freeram - after.freeram >= 100 * MIB && after.totalswap == 0);
        CHECK(strstr(text, "MemTotal:        307200 kB\nMemFree: ") == text);
        exit_if(syscall(SYS_open, "/proc/self/cgroup", O_RDONLY) == -1, ENOENT);
    }
}

int main(int argc, char **argv) {
    return play(argc, argv,
                (struct scene[]){{"reservations", reservations},
                                 {"reuse", reuse},
                                 {"growth", growth},
                                 {"racing-reservations", racing_reservations},
                                 {"arena", arena},
                                 {"exact-break", exact_break},
                                 {"small-blocks", small_blocks},
                                 {"growing-block", growing_block},
                                 {"remap", remap},
                                 {"six-threads", six_threads},
                                 {"threads-in-turn", threads_in_turn},
                                 {"deep-main", deep_main},
                                 {"deep-thread", deep_thread},
                                 {"own-size", deep_thread_of_own_size},
                                 {"guard-in-place", deep_thread_with_guard_in_place},
                                 {"wild-write", wild_write},
                                 {"small-machine", small_machine},
                                 {0}});
}
