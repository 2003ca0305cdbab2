// Programs whose memory accesses are known: `accesses NAME MIB ROUNDS`.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

enum { LINE = 64, PAGE = 4096, THREADS = 4 };

static size_t size;
static long rounds;

static char *reserve(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED);
    return start;
}

static void store(volatile char *start, size_t stride) {
    for (size_t at = 0; at < size; at += stride) {
        start[at] = 1;
    }
}

// Stores to each line of a new array, in every round.
static void *sweep(void *unused) {
    char *array = reserve(size);
    for (long round = 0; round < rounds; round++) {
        store(array, LINE);
    }
    return unused;
}

// Loads once from each page, in every round. Each load lies across two lines.
static void straddle(void) {
    char *array = reserve(size);
    for (long round = 0; round < rounds; round++) {
        for (size_t at = 0; at < size; at += PAGE) {
            (void)((volatile struct __attribute__((packed)) { long word; } *)&array[at + 60])->word;
        }
    }
}

static void threads(void) {
    pthread_t each[THREADS];
    for (int i = 0; i < THREADS; i++) {
        EXPECT(pthread_create(&each[i], NULL, sweep, NULL) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        EXPECT(pthread_join(each[i], NULL) == 0);
    }
}

// Three children sweep, one after another. Each is then killed, so it cannot say goodbye.
static void children(void) {
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            sweep(NULL);
            raise(SIGKILL);
        }
        EXPECT(wait(NULL) > 0);
    }
}

// Each round touches pages at new addresses, and gives them up in one of five ways.
static void churn(void) {
    char *next = reserve(size * (size_t)rounds * 2);
    for (long round = 0; round < rounds; round++, next += 2 * size) {
        char *pages = round % 5 == 4 ? sbrk((long)size) : next;
        store(pages, PAGE);
        if (round % 5 == 0) {
            EXPECT(munmap(pages, size) == 0);
        } else if (round % 5 == 1) {
            EXPECT(madvise(pages, size, MADV_DONTNEED) == 0);
        } else if (round % 5 == 2) {
            int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
            EXPECT(mmap(pages, size, PROT_NONE, flags, -1, 0) == pages);
        } else if (round % 5 == 3) {
            char *moved = mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages + size);
            EXPECT(moved == pages + size);
            store(moved, PAGE);
            EXPECT(munmap(moved, size) == 0);
        } else {
            EXPECT(brk(pages) == 0);
        }
    }
}

// Puts a file in place of every other descriptor, sweeps, and checks that nothing was written to
// it.
static void daemonise(void) {
    int file = open("empty", O_CREAT | O_WRONLY, 0600);
    EXPECT(file >= 0);
    for (int other = file + 1; other < 1010; other++) {
        EXPECT(dup2(file, other) == other);
    }
    sweep(NULL);
    struct stat status;
    EXPECT(fstat(file, &status) == 0 && status.st_size == 0);
}

// Fails to start two programs, and then starts itself.
static void again(char **argv) {
    EXPECT(execv("missing", argv) < 0);
    EXPECT(execv(argv[0], (char **)PAGE) < 0);
    argv[1] = "sweep";
    EXPECT(execv("/proc/self/exe", argv) == 0);
}

// Prints the most memory that a process has had. Under QEMU, its own is QEMU's.
static void print_peak(pid_t process) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/status", process);
    FILE *status = fopen(text, "r");
    EXPECT(status != NULL);
    while (fgets(text, sizeof text, status) != NULL) {
        if (strncmp(text, "VmHWM:", 6) == 0) {
            fputs(text, stdout);
        }
    }
    fclose(status);
}

int main(int argc, char **argv) {
    EXPECT(argc == 4);
    size = strtoul(argv[2], NULL, 10) << 20;
    rounds = strtol(argv[3], NULL, 10);
    if (strcmp(argv[1], "straddle") == 0) {
        straddle();
    } else if (strcmp(argv[1], "threads") == 0) {
        threads();
    } else if (strcmp(argv[1], "children") == 0) {
        children();
    } else if (strcmp(argv[1], "churn") == 0) {
        churn();
    } else if (strcmp(argv[1], "daemonise") == 0) {
        daemonise();
    } else if (strcmp(argv[1], "fill") == 0) {
        memset(reserve(size), 1, size);
    } else if (strcmp(argv[1], "again") == 0) {
        again(argv);
    } else {
        sweep(NULL);
    }
    print_peak(getpid());
    print_peak(getppid());
    puts("done");
    if (strcmp(argv[1], "serve") == 0) {
        fflush(stdout);
        pause();
    }
    return 0;
}
