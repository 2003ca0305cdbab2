/* The malloc family under the rule `paged:1K-`, and the public calls. */
#include "check.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Keeps the optimiser from deciding an allocation's fate. */
static void *volatile kept;
static volatile size_t huge = SIZE_MAX / 2 + 1;

static void *keep(void *block) {
    kept = block;
    return kept;
}

static int in_store(const void *block) {
    return ringfort_store_of(block) != NULL;
}

static int failed(void *block) {
    int full = keep(block) == NULL && *(volatile int *)&errno == ENOMEM;
    errno = 0;
    return full;
}

static void moves(void) {
    size_t *block = keep(malloc(512));
    CHECK(!in_store(block));
    fill(block, 512, 5);
    block = keep(realloc(block, 3 * PAGE));
    CHECK(in_store(block) && is_filled(block, 512, 5) && malloc_usable_size(block) >= 3 * PAGE);
    fill(block, 3 * PAGE, 6);
    block = keep(reallocarray(block, 3, MIB));
    CHECK(in_store(block) && is_filled(block, 3 * PAGE, 6));
    block = keep(realloc(block, 64));
    CHECK(!in_store(block) && is_filled(block, 64, 6));
    free(block);
}

static void edges(void) {
    void *block = keep(malloc(PAGE));
    CHECK(failed(malloc(huge)) && failed(calloc(huge, 2)) && failed(pvalloc(2 * (huge - 1))));
    kept = block;
    CHECK(failed(realloc(block, huge)) && failed(reallocarray(kept, huge, 2)));
    void **result = keep(malloc(PAGE));
    CHECK(posix_memalign(result, 24, PAGE) == EINVAL && posix_memalign(result, 8, huge) == ENOMEM);
    for (size_t align = 8; align <= MIB; align *= 2) {
        CHECK(posix_memalign(result, align, 2000) == 0 && in_store(*result));
        CHECK((uintptr_t)*result % align == 0 &&
              (uintptr_t)keep(memalign(align, 2000)) % align == 0);
    }
    CHECK((uintptr_t)keep(valloc(2000)) % PAGE == 0 && malloc_usable_size(pvalloc(2000)) >= PAGE);
}

static void exhaust(void) {
    size_t count = 0;
    size_t *blocks[1000];
    while (count < 1000 && (blocks[count] = keep(malloc(MIB))) != NULL) {
        fill(blocks[count], MIB, count);
        count++;
    }
    CHECK(count > 0 && count < 32 && failed(malloc(MIB)));
    while (count-- > 0) {
        CHECK(is_filled(blocks[count], MIB, count));
        free(blocks[count]);
    }
    CHECK(keep(malloc(MIB)) != NULL);
}

static void full_disk(void) {
    struct rlimit limit = {32 * MIB, 32 * MIB};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    exhaust();
}

static void wild(void) {
    volatile char *block = keep(malloc(PAGE));
    block[huge >> 23] = 1;
}

static void misses(void) {
    size_t *block = keep(malloc(4 * MIB));
    fill(block, 4 * MIB, 1);
    CHECK(is_filled(keep(block), 4 * MIB, 1));
    char *text = keep(malloc(PAGE));
    memcpy(text, "paged\0misses", 13);
    CHECK(ringfort_stat(text, "none") == -1 && ringfort_stat("none", text + 6) == -1);
    CHECK(ringfort_stat(NULL, NULL) == -1);
    printf("%lld\n", ringfort_stat(text, text + 6));
    CHECK(ringfort_stats_json(text, 6) == ringfort_stats_json(NULL, 0) && !strcmp(text, "{\"for"));
    CHECK(chdir("/") == 0);
}

static void child_exits_alone(void) {
    if (fork() == 0) {
        exit(0);
    }
    wait(NULL);
    _exit(0);
}

int main(int argc, char **argv) {
    CASE(moves)
    CASE(edges)
    CASE(exhaust)
    CASE(full_disk)
    CASE(wild)
    CASE(misses)
    CASE(child_exits_alone)
    return 1;
}
