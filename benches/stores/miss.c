/* Reads random pages of a region 16 times the size of its cache, and prints the CPU time of one
 * miss in nanoseconds. The argument names the pager:
 *
 *   paged    the store, which decrypts and authenticates; `dirty` also writes to each page
 *   thread   userfaultfd with a handler thread, and no encryption
 *   signal   userfaultfd in SIGBUS mode, and no encryption */
#include <ringfort.h>

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 65536, FRAMES = 4096, READS = 100000, ROUNDS = 5 };

static void need(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static char *region, *backing;
static int faults;
static volatile long long served;

static void serve(uintptr_t address) {
    static char *resident[FRAMES];
    char **oldest = &resident[served++ % FRAMES];
    if (*oldest != NULL) {
        madvise(*oldest, PAGE, MADV_DONTNEED);
    }
    *oldest = region + (address - (uintptr_t)region) / PAGE * PAGE;
    struct uffdio_copy copy = {(uintptr_t)*oldest, (uintptr_t)(backing + (*oldest - region)), PAGE,
                               0, 0};
    ioctl(faults, UFFDIO_COPY, &copy);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)context;
    serve((uintptr_t)info->si_addr);
}

static void *handler(void *unused) {
    struct uffd_msg message;
    while (read(faults, &message, sizeof message) > 0) {
        serve(message.arg.pagefault.address);
    }
    return unused;
}

static char *map(void) {
    char *start = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(start != MAP_FAILED, "mmap");
    return start;
}

static void start_pager(int by_signal) {
    region = map();
    backing = map();
    for (size_t page = 0; page < PAGES; page++) {
        memset(backing + page * PAGE, (char)page, PAGE);
    }
    faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    need(faults >= 0, "userfaultfd");
    struct uffdio_api api = {UFFD_API, by_signal ? UFFD_FEATURE_SIGBUS : 0, 0};
    struct uffdio_register range = {
        {(uintptr_t)region, (size_t)PAGES * PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    need(ioctl(faults, UFFDIO_API, &api) == 0 && ioctl(faults, UFFDIO_REGISTER, &range) == 0,
         "ioctl");

    pthread_t thread;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    need((by_signal ? sigaction(SIGBUS, &action, NULL)
                    : pthread_create(&thread, NULL, handler, NULL)) == 0,
         "handler");
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static long long misses(void) {
    return region != NULL ? served : ringfort_stat("paged", "misses");
}

static double time_misses(volatile char *bytes, int dirty) {
    static uint64_t state = 1;
    long long before = misses();
    double start = now();
    for (int read = 0; read < READS; read++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        size_t page = (state >> 33) % PAGES;
        need(bytes[page * PAGE] == (char)page, "a page's contents");
        if (dirty) {
            bytes[page * PAGE] = (char)page;
        }
    }
    return (now() - start) / (double)(misses() - before);
}

int main(int argc, char **argv) {
    need(argc == 2, "the pager's name");
    int dirty = strcmp(argv[1], "dirty") == 0;
    char *bytes = NULL;
    if (dirty || strcmp(argv[1], "paged") == 0) {
        bytes = RINGFORT_IN(paged, aligned_alloc(PAGE, (size_t)PAGES * PAGE));
        need(bytes != NULL, "aligned_alloc");
        for (size_t page = 0; page < PAGES; page++) {
            memset(bytes + page * PAGE, (char)page, PAGE);
        }
    } else {
        start_pager(strcmp(argv[1], "signal") == 0);
        bytes = region;
    }
    double least = time_misses(bytes, dirty);
    for (int round = 0; round < ROUNDS; round++) {
        double taken = time_misses(bytes, dirty);
        least = taken < least ? taken : least;
    }
    printf("%.0f\n", least);
    return 0;
}
