// `malloc` behaves as glibc's does, with threads, forks and signals too.

#include "common.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/time.h>

#define REFUSED(call) CHECK((errno = 0, (call) == NULL) && errno == ENOMEM)

// Blocks that threads pass to each other. Each starts with its size, and is then filled from that.
static _Atomic(size_t *) slots[512];
static atomic_bool ending;

static size_t *stamp(size_t *block, size_t size) {
    CHECK(block != NULL && (uintptr_t)block % 16 == 0 && malloc_usable_size(block) >= size);
    memset(block, (int)size, malloc_usable_size(block));
    *block = size;
    return block;
}

static void exchange_one(uint64_t *state) {
    size_t size = 16 + below(state, (size_t)16 << below(state, below(state, 16) + 2));
    size_t *old = atomic_exchange(&slots[below(state, COUNT(slots))], NULL);
    size_t *new = NULL;
    CHECK(old == NULL || holds((char *)&old[1], *old - 8, (int)*old));
    size_t way = below(state, 3);
    if (way == 0 && old != NULL) {
        new = realloc(old, size);
        CHECK(new != NULL &&holds((char *)&new[1], (*new < size ? *new : size) - 8, (int)*new));
    } else if (way == 1) {
        free(old);
        new = calloc(size, 1);
        CHECK(new != NULL &&holds((char *)new, size, 0));
    } else {
        free(old);
        size_t alignment = (size_t)1 << below(state, below(state, 18) + 1);
        new = memalign(alignment, size);
        CHECK((uintptr_t)new % alignment == 0);
    }
    free(atomic_exchange(&slots[below(state, COUNT(slots))], stamp(new, size)));
}

static void *exchange_until_the_end(void *seed) {
    uint64_t state = (uintptr_t)seed;
    while (!ending) {
        exchange_one(&state);
    }
    return NULL;
}

static void beside_threads(void (*work)(void)) {
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++) {
        CHECK(pthread_create(&threads[i], NULL, exchange_until_the_end, (void *)(i + 2)) == 0);
    }
    work();
    ending = true;
    for (size_t i = 0; i < COUNT(threads); i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
}

static void exchange(int times) {
    uint64_t state = 1;
    for (int step = 0; step < times; step++) {
        exchange_one(&state);
    }
}

static void random_blocks_keep_their_contents(void) {
    exchange(50000);
}

static void threads_free_each_others_blocks(void) {
    beside_threads(random_blocks_keep_their_contents);
}

static void allocate_in_a_handler(void) {
    free(malloc(MIB));
}

// Before any library has started, as another library's own start might.
static void register_handlers(void) {
    allocate_in_a_handler();
    CHECK(pthread_atfork(allocate_in_a_handler, allocate_in_a_handler, allocate_in_a_handler) == 0);
}
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(void) = register_handlers;

static void fork_often(void) {
    for (int round = 0; round < 40; round++) {
        pid_t child = fork();
        if (child == 0) {
            exchange(500);
            _exit(0);
        }
        CHECK(status_of(child) == 0);
    }
}

static void a_child_allocates_whatever_other_threads_were_doing(void) {
    beside_threads(fork_often);
}

static volatile sig_atomic_t handled;

static void map_in_a_handler(int signal) {
    unmap(map(2 * PAGE, signal), 2 * PAGE);
    handled++;
}

static void a_signal_handler_may_map_and_unmap(void) {
    struct sigaction action = {.sa_handler = map_in_a_handler};
    struct itimerval often = {{0, 200}, {0, 200}};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0 && setitimer(ITIMER_REAL, &often, NULL) == 0);
    while (handled < 1000) {
        unmap(map(PAGE, 1), PAGE);
        free(malloc(MIB));
    }
}

static void *allocate_and_end(void *unused) {
    for (size_t size = 16; size < MIB; size *= 2) {
        free(stamp(malloc(size), size));
    }
    return unused;
}

static void a_thread_that_ends_leaves_nothing_behind(void) {
    for (int round = 0; round < 300; round++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, allocate_and_end, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    CHECK(!preloaded() || counters().live_bytes < MIB);
}

static void the_edges_are_those_of_glibc(void) {
    volatile size_t huge = SIZE_MAX;
    volatile size_t nothing = 0;
    char *block = memset(stamp(malloc(MIB), MIB), 1, MIB);
    REFUSED(malloc(huge));
    REFUSED(malloc(huge / 4));
    REFUSED(calloc(huge / 2, 4));
    REFUSED(pvalloc(huge));
    REFUSED(realloc(block, huge));
    REFUSED(realloc(block, huge / 4));
    REFUSED(reallocarray(block, huge / 2, 4));
    CHECK(holds(block, MIB, 1) && realloc(block, nothing) == NULL);

    void *aligned = NULL;
    CHECK(posix_memalign(&aligned, 24, 1) == EINVAL && posix_memalign(&aligned, 4, 1) == EINVAL);
    CHECK(posix_memalign(&aligned, (huge / 2) + 1, 1) == ENOMEM && aligned == NULL);
    CHECK(posix_memalign(&aligned, 4 * MIB, nothing) == 0 && (uintptr_t)aligned % (4 * MIB) == 0);
    void *blocks[] = {aligned, malloc(nothing), malloc(nothing), valloc(1), pvalloc(1), NULL};
    CHECK(blocks[1] != NULL && blocks[1] != blocks[2] && (uintptr_t)blocks[3] % PAGE == 0);
    CHECK(malloc_usable_size(blocks[4]) >= PAGE && malloc_usable_size(NULL) == 0);
    errno = EDOM;
    for (size_t i = 0; i < COUNT(blocks); i++) {
        free(blocks[i]);
    }
    CHECK(errno == EDOM);
}

static void a_block_from_glibc_itself_can_be_freed(void) {
    void *(*theirs)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");
    CHECK(theirs != NULL);
    size_t *block = realloc(stamp(theirs(100), 100), MIB);
    CHECK(block != NULL && *block == 100);
    free(block);
}

static void a_second_free_stops_the_program(void) {
    void (*volatile release)(void *) = free;
    pid_t child = fork();
    if (child == 0) {
        void *blocks[] = {malloc(40), malloc(40)};
        for (size_t i = 0; i < 3; i++) {
            release(blocks[i % 2]);
        }
        _exit(0);
    }
    int status = status_of(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

// No trace of an earlier block may make a new one look as if it had been freed.
static void a_block_that_was_never_written_can_be_freed(void) {
    static void *blocks[2000];
    for (size_t size = 16; size < MIB; size += size / 2) {
        size_t count = size < 4096 ? COUNT(blocks) : 8 * MIB / size;
        for (size_t i = 0; i < count && i < COUNT(blocks); i++) {
            blocks[i] = malloc(size);
        }
        for (size_t i = 0; i < count && i < COUNT(blocks); i++) {
            free(blocks[i]);
        }
    }
}

static void a_large_block_does_not_pass_on_its_guard_page(void) {
    // glibc's does, once it has stopped mapping blocks of this size.
    if (!preloaded()) {
        return;
    }
    char *block = valloc(MIB / 2);
    CHECK(block != NULL && mprotect(block + PAGE, PAGE, PROT_NONE) == 0);
    free(block);
    free(stamp(malloc(MIB / 2), MIB / 2));
}

static void blocks_that_grow_in_small_steps_seldom_move(void) {
    char *blocks[2] = {NULL, NULL};
    int moves = 0;
    for (size_t size = MIB; size < 16 * MIB; size += PAGE / 2) {
        char **block = &blocks[size / (PAGE / 2) % 2];
        uintptr_t before = (uintptr_t)*block;
        char *grown = realloc(*block, size);
        CHECK(grown != NULL);
        moves += (uintptr_t)grown != before;
        *block = grown;
    }
    CHECK(!preloaded() || moves < 60);
    free(blocks[0]);
    free(blocks[1]);
}

CASES(CASE(random_blocks_keep_their_contents), CASE(threads_free_each_others_blocks),
      CASE(a_child_allocates_whatever_other_threads_were_doing),
      CASE(a_signal_handler_may_map_and_unmap), CASE(a_thread_that_ends_leaves_nothing_behind),
      CASE(the_edges_are_those_of_glibc), CASE(a_block_from_glibc_itself_can_be_freed),
      CASE(a_second_free_stops_the_program), CASE(a_large_block_does_not_pass_on_its_guard_page),
      CASE(a_block_that_was_never_written_can_be_freed),
      CASE(blocks_that_grow_in_small_steps_seldom_move))
