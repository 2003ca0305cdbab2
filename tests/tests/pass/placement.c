#include <ringfort.h>

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static long zeros[100000] RINGFORT_STORE(paged);
static struct entry {
    int number;
    const char *text;
    struct entry *self;
} entry RINGFORT_STORE(other) = {7, "text", &entry};
static const char constant[] RINGFORT_STORE(paged) = "constant";
static long *pointer = &zeros[99999];

static const char *where(const void *address) {
    const char *store = ringfort_store_of(address);
    return store != NULL ? store : "plain";
}

APART static void *wrapper(size_t size) {
    void *block = malloc(size);
    if (block == NULL) {
        abort();
    }
    return block;
}

APART static int recurse(int depth) {
    volatile int own[2000] RINGFORT_STORE(paged);
    own[1999] = depth;
    return (depth > 0 ? recurse(depth - 1) : 0) + own[1999];
}

APART static void leave_by_jump(jmp_buf back, int size) {
    for (int i = 0; i < 100; i++) {
        volatile char varying[size + i] RINGFORT_STORE(paged);
        varying[size] = 1;
        (void)varying[size];
    }
    (void)RINGFORT_IN(paged, (longjmp(back, 1), 0));
}

static void *inner;

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): only the blocks' places matter. */
int main(int argc, char **argv) {
    *pointer = 1;
    printf("globals: %s %s %s %s %d %s %d\n", where(zeros), where(&entry), where(constant),
           where(&pointer), entry.self->number, entry.text,
           zeros[99999] == 1 && zeros[5] == 0 && strcmp(constant, "constant") == 0);

    char local[10] RINGFORT_STORE(paged);
    static char kept[10] RINGFORT_STORE(other);
    printf("locals: %s %s %s %d\n", where(local), where(kept), where(&argv), recurse(10));

    char *direct = RINGFORT_IN(paged, malloc(10));
    char *wrapped = RINGFORT_IN(other, wrapper(10));
    char *bare = wrapper(10);
    void *aligned = NULL;
    (void)RINGFORT_IN(paged, posix_memalign(&aligned, 256, 10));
    wrapped[0] = bare[0] = *(char *)aligned = 0;
    printf("allocations: %s %s %s %s", where(direct), where(wrapped), where(bare), where(aligned));
    printf(" %s %s %s\n", where(malloc(10)), where(realloc(direct, 100000)),
           where(RINGFORT_IN(paged, strdup(argv[0]))));

    void *outer = RINGFORT_IN(paged, (inner = RINGFORT_IN(other, malloc(1)), malloc(1)));
    printf("nested: %s %s\n", where(inner), where(outer));

    /* A leak would be of 1 GB, and an annotation left open would take the last block. */
    static jmp_buf back;
    static int jumps;
    if (setjmp(back) == 0 || ++jumps < 1000) {
        leave_by_jump(back, argc << 20);
    }
    printf("left behind: %d\n", ringfort_stat("paged", "backing_bytes") > 200 << 20 ||
                                    ringfort_store_of(wrapper(1)) != NULL);
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
