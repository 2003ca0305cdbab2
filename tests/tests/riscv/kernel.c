/* Stresses the guarded kernel's memory management on two harts. Prints each case that passes. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

#define PAGE ((size_t)4096)
#define HUGE_PAGE ((size_t)2 << 20)
#define RW (PROT_READ | PROT_WRITE)

/* MADV_COLLAPSE, which glibc 2.36 lacks. */
enum { COLLAPSE = 25 };

/* More than a table or a batch holds, and a multiple of neither. */
enum { PAGES = 700, ROUNDS = 30 };

static _Noreturn void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: %s (errno %d)\n", line, condition, errno);
    _exit(1);
}

static void pin(int hart) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(hart, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

static char *map(size_t size, int protection) {
    char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static volatile size_t *word(char *start, size_t page) {
    return (volatile size_t *)(start + page * PAGE);
}

static size_t sum(char *start, size_t pages) {
    size_t total = 0;
    for (size_t page = 0; page < pages; page++) {
        total += *word(start, page);
    }
    return total;
}

static void number_pages(char *start, size_t pages, size_t first) {
    for (size_t page = 0; page < pages; page++) {
        *word(start, page) = first + page;
    }
}

static void check_numbers(char *start, size_t pages, size_t first) {
    for (size_t page = 0; page < pages; page++) {
        CHECK(*word(start, page) == first + page);
    }
}

static int status_of(pid_t child) {
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* The number after `name` in a file of /proc. */
static long figure(const char *path, const char *name) {
    static char text[16384];
    int file = open(path, O_RDONLY);
    CHECK(file >= 0);
    ssize_t length = read(file, text, sizeof text - 1);
    CHECK(length > 0 && close(file) == 0);
    text[length] = 0;
    const char *found = strstr(text, name);
    CHECK(found != NULL);
    return strtol(found + strlen(name), NULL, 10);
}

/* A thread on the other hart that keeps adding one to each page in turn. */
struct writer {
    char *start;
    size_t pages;
    atomic_bool stop;
    atomic_size_t laps;
    pthread_t thread;
};

static void *write_laps(void *argument) {
    struct writer *writer = argument;
    pin(1);
    while (!writer->stop) {
        for (size_t page = 0; page < writer->pages; page++) {
            *word(writer->start, page) += 1;
        }
        writer->laps++;
    }
    return NULL;
}

static void start_writer(struct writer *writer, char *start, size_t pages) {
    *writer = (struct writer){.start = start, .pages = pages};
    CHECK(pthread_create(&writer->thread, NULL, write_laps, writer) == 0);
}

static void await_lap(struct writer *writer) {
    for (size_t seen = writer->laps; writer->laps < seen + 2;) {
        usleep(100);
    }
}

/* No write may have been lost. */
static void stop_writer(struct writer *writer) {
    writer->stop = true;
    CHECK(pthread_join(writer->thread, NULL) == 0);
    for (size_t page = 0; page < writer->pages; page++) {
        CHECK(*word(writer->start, page) == writer->laps);
    }
}

/* A child's copy neither follows the writer nor disturbs it. */
static void fork_beside(struct writer *writer) {
    pid_t child = fork();
    if (child == 0) {
        size_t before = sum(writer->start, writer->pages);
        usleep(5000);
        CHECK(sum(writer->start, writer->pages) == before);
        number_pages(writer->start, writer->pages, 1);
        check_numbers(writer->start, writer->pages, 1);
        _exit(0);
    }
    CHECK(status_of(child) == 0);
}

static void fork_copies_on_write(void) {
    struct writer writer;
    start_writer(&writer, map(PAGES * PAGE, RW), PAGES);
    for (int round = 0; round < ROUNDS; round++) {
        await_lap(&writer);
        fork_beside(&writer);
    }
    stop_writer(&writer);
}

static atomic_size_t denials;

static void try_again(int signal) {
    (void)signal;
    denials++;
}

static void protection_holds_once_the_call_returns(void) {
    struct writer writer;
    char *start = map(PAGES * PAGE, RW);
    signal(SIGSEGV, try_again);
    start_writer(&writer, start, PAGES);
    for (int round = 0; round < ROUNDS; round++) {
        await_lap(&writer);
        CHECK(mprotect(start, PAGES * PAGE, PROT_READ) == 0);
        size_t frozen = sum(start, PAGES);
        for (size_t seen = denials; denials == seen;) {
            usleep(100);
        }
        CHECK(sum(start, PAGES) == frozen);
        CHECK(mprotect(start, PAGES * PAGE, PROT_NONE) == 0);
        CHECK(mprotect(start, PAGES * PAGE, RW) == 0);
    }
    stop_writer(&writer);
    signal(SIGSEGV, SIG_DFL);
}

static atomic_bool odd_pages_written;

static void *write_odd_pages(void *start) {
    pin(1);
    for (size_t page = 1; page < PAGES; page += 2) {
        *word(start, page) = page;
    }
    odd_pages_written = true;
    return NULL;
}

/* After MADV_FREE, only the dirty bit that hardware sets keeps a page from being discarded. */
static void dirty_bits_survive_changes_of_their_entries(void) {
    char *start = map(PAGES * PAGE, RW);
    size_t discarded = 0;
    for (int round = 0; round < ROUNDS; round++) {
        number_pages(start, PAGES, PAGES);
        CHECK(madvise(start, PAGES * PAGE, MADV_FREE) == 0);
        pthread_t thread;
        odd_pages_written = false;
        CHECK(pthread_create(&thread, NULL, write_odd_pages, start) == 0);
        while (!odd_pages_written) {
            CHECK(mprotect(start, PAGES * PAGE, RW | PROT_EXEC) == 0);
            CHECK(mprotect(start, PAGES * PAGE, RW) == 0);
        }
        CHECK(pthread_join(thread, NULL) == 0);
        CHECK(madvise(start, PAGES * PAGE, MADV_PAGEOUT) == 0);
        for (size_t page = 0; page < PAGES; page += 2) {
            discarded += *word(start, page) == 0;
            CHECK(*word(start, page + 1) == page + 1);
        }
    }
    /* The control: clean pages do go. */
    CHECK(discarded > ROUNDS * PAGES / 4);
}

static void moved_and_dropped_pages_are_gone_on_both_harts(void) {
    char *places[] = {map(PAGES * PAGE, RW), map((PAGES + 1) * PAGE, RW) + PAGE};
    for (size_t round = 1; round <= ROUNDS; round++) {
        char *from = places[round % 2], *to = places[1 - round % 2];
        number_pages(from, PAGES, round);
        pin(1);
        check_numbers(from, PAGES, round);
        int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
        CHECK(mremap(from, PAGES * PAGE, PAGES * PAGE, flags, to) == to);
        pin(0);
        CHECK(sum(from, PAGES) == 0);
        check_numbers(to, PAGES, round);
        CHECK(madvise(to, PAGES * PAGE, MADV_DONTNEED) == 0);
        pin(1);
        CHECK(sum(to, PAGES) == 0);
        pin(0);
    }
}

/* A reader faults around while its file is emptied, and must not keep one of the old pages. */
static void mappings_follow_their_file(void) {
    int file = memfd_create("file", 0);
    CHECK(file >= 0 && ftruncate(file, PAGES * PAGE) == 0);
    char *written = mmap(NULL, PAGES * PAGE, RW, MAP_SHARED, file, 0);
    char *seen = mmap(NULL, PAGES * PAGE, PROT_READ, MAP_SHARED, file, 0);
    atomic_bool *over = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(written != MAP_FAILED && seen != MAP_FAILED && over != MAP_FAILED);
    pid_t reader = fork();
    if (reader == 0) {
        pin(1);
        while (!*over) {
            CHECK(madvise(seen, PAGES * PAGE, MADV_DONTNEED) == 0);
            sum(seen, PAGES);
        }
        check_numbers(seen, PAGES, ROUNDS);
        _exit(0);
    }
    for (size_t round = 1; round <= ROUNDS; round++) {
        CHECK(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGES * PAGE) == 0);
        CHECK(sum(seen, PAGES) == 0);
        number_pages(written, PAGES, round);
        check_numbers(seen, PAGES, round);
    }
    *over = true;
    CHECK(status_of(reader) == 0);
}

static size_t huge_bytes(void) {
    return figure("/proc/self/smaps_rollup", "AnonHugePages:") * 1024;
}

static void huge_pages_split_and_collapse(void) {
    size_t size = 2 * HUGE_PAGE;
    char *start = map(size + HUGE_PAGE, RW);
    start += -(uintptr_t)start % HUGE_PAGE;
    CHECK(madvise(start, size, MADV_HUGEPAGE) == 0);
    /* A first access that only read would get the huge page of zeros. */
    memset(start, 0, size);
    struct writer writer;
    start_writer(&writer, start, size / PAGE);
    await_lap(&writer);
    CHECK(huge_bytes() == size);
    for (int round = 0; round < ROUNDS / 3; round++) {
        CHECK(mprotect(start + PAGE, PAGE, RW | PROT_EXEC) == 0);
        CHECK(huge_bytes() == size - HUGE_PAGE);
        CHECK(mprotect(start + PAGE, PAGE, RW) == 0);
        fork_beside(&writer);
        await_lap(&writer);
        while (madvise(start, size, COLLAPSE) != 0) {
            CHECK(errno == EAGAIN);
        }
        CHECK(huge_bytes() == size);
    }
    stop_writer(&writer);
}

static void put(const char *path, const char *value) {
    int file = open(path, O_WRONLY);
    CHECK(file >= 0 && write(file, value, strlen(value)) > 0 && close(file) == 0);
}

static bool compaction_moves_pages(void) {
    /* Pages with free ones between them are what compaction moves. */
    enum { MANY = 4096 };
    char *kept = map(MANY * PAGE, RW), *dropped = map(MANY * PAGE, RW);
    for (size_t page = 0; page < MANY; page++) {
        *word(kept, page) = 0;
        *word(dropped, page) = 0;
    }
    struct writer writer;
    start_writer(&writer, kept, MANY);
    await_lap(&writer);
    long before = figure("/proc/vmstat", "pgmigrate_success");
    CHECK(munmap(dropped, MANY * PAGE) == 0);
    put("/proc/sys/vm/compact_memory", "1");
    bool moved = figure("/proc/vmstat", "pgmigrate_success") > before;
    stop_writer(&writer);
    return moved;
}

static void pages_migrate_under_a_writer(void) {
    /* Compaction cannot use the free pages that a hart keeps for itself. */
    put("/proc/sys/vm/percpu_pagelist_high_fraction", "100000");
    /* It moves pages only upwards, so much depends on where they lie. Each try takes others. */
    for (int tries = 1; !compaction_moves_pages(); tries++) {
        CHECK(tries < 20);
    }
}

static void fork_fails_cleanly_without_tables(void) {
    enum { MOST = 4000 };
    static pid_t children[MOST];
    size_t counts[2] = {0};
    for (size_t *count = counts; count < counts + 2; count++) {
        for (pid_t child; (child = fork()) >= 0; children[(*count)++] = child) {
            if (child == 0) {
                pause();
                _exit(1);
            }
            CHECK(*count < MOST);
        }
        CHECK(errno == ENOMEM);
        for (size_t i = 0; i < *count; i++) {
            CHECK(kill(children[i], SIGTERM) == 0 && status_of(children[i]) == SIGTERM);
        }
    }
    CHECK(counts[0] > 500 && counts[1] + 10 > counts[0]);
}

/* A page in each 2 MiB of this needs more leaf tables than the machine has. */
#define VAST ((size_t)64 << 30)

static size_t count_free_leaf_tables(void) {
    char *start = map(VAST, PROT_READ);
    size_t count = 0;
    while (madvise(start + count * HUGE_PAGE, PAGE, MADV_POPULATE_READ) == 0) {
        CHECK(++count < VAST / HUGE_PAGE);
    }
    CHECK(errno == ENOMEM && munmap(start, VAST) == 0);
    return count;
}

static void a_process_that_takes_every_table_is_killed(void) {
    size_t before = count_free_leaf_tables();
    pid_t child = fork();
    if (child == 0) {
        char *start = map(VAST, PROT_READ);
        for (size_t offset = 0; offset < VAST; offset += HUGE_PAGE) {
            CHECK(*word(start + offset, 0) == 0);
        }
        _exit(0);
    }
    CHECK(status_of(child) == SIGKILL);
    CHECK(before > 1000 && count_free_leaf_tables() + 2 >= before);
}

/* Each case has a process of its own, which starts on the first hart. */
static void run(const char *name, void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        pin(0);
        body();
        _exit(0);
    }
    CHECK(status_of(child) == 0);
    dprintf(STDOUT_FILENO, "%s\n", name);
}

int main(void) {
    run("fork", fork_copies_on_write);
    run("protect", protection_holds_once_the_call_returns);
    run("dirty", dirty_bits_survive_changes_of_their_entries);
    run("move", moved_and_dropped_pages_are_gone_on_both_harts);
    run("file", mappings_follow_their_file);
    run("huge", huge_pages_split_and_collapse);
    run("migrate", pages_migrate_under_a_writer);
    run("processes", fork_fails_cleanly_without_tables);
    run("tables", a_process_that_takes_every_table_is_killed);
    return 0;
}
