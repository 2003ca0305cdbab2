/* Carries a store pointer by the road that ROAD names, and then uses it. */
#include <ringfort.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ROAD
#define ROAD 0
#endif
#define APART __attribute__((noinline, unused))

void keep(long cookie);
long back(void);

struct large {
    long padding[4];
    int *pointer;
};

APART static int *variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    int *pointer = count == 1 ? va_arg(list, int *) : va_arg(list, struct large).pointer;
    va_end(list);
    return pointer;
}

APART static int *by_value(struct large large) {
    return large.pointer;
}

APART static void copy_bytes(volatile char *to, const char *from) {
    for (size_t i = 0; i < sizeof(int *); i++) {
        to[i] = from[i];
    }
}

APART static void *identity(void *pointer) {
    return pointer;
}

APART static int *join_halves(const volatile uint32_t *halves) {
    return (int *)((uintptr_t)halves[1] << 32 | halves[0]);
}

APART static int **boxed(int *pointer) {
    int **box = malloc(sizeof *box);
    *box = pointer;
    return box;
}

static int *compared;
APART static int compare(const void *a, const void *b) {
    compared = *(int *const *)a;
    return a == b;
}

APART static int *travel(int *pointer) {
    static int *volatile slots[200];
    static void *(*volatile function)(void *) = identity;
    int *arrived = NULL;
    int ends[2];
    pthread_t thread;
    switch (ROAD) {
    case 0:
        return variadic(1, pointer);
    case 1:
        return variadic(2, (struct large){.pointer = pointer});
    case 2:
        return by_value((struct large){.pointer = pointer});
    case 3:
        copy_bytes((char *)&arrived, (char *)&pointer);
        return arrived;
    case 4:
        return function(pointer);
    case 5:
        return (int *)((uintptr_t)identity((void *)((uintptr_t)pointer | 1)) & ~(uintptr_t)1);
    case 6:
        return join_halves((uint32_t[]){(uintptr_t)pointer, (uintptr_t)pointer >> 32});
    case 7:
        return *boxed(pointer);
    case 8:
        qsort((int *[]){pointer, pointer}, 2, sizeof pointer, compare);
        return compared;
    case 9:
        if (pipe(ends) != 0 || write(ends[1], &pointer, sizeof pointer) < 0 ||
            read(ends[0], &arrived, sizeof arrived) < 0) {
            abort();
        }
        return arrived;
    case 10:
        pthread_create(&thread, NULL, identity, pointer);
        pthread_join(thread, (void **)&arrived);
        return arrived;
    case 11:
        keep((long)pointer);
        return (int *)back();
    case 12:
        __atomic_store_n(&slots[0], pointer, __ATOMIC_RELEASE);
        return __atomic_exchange_n(&slots[0], NULL, __ATOMIC_ACQUIRE);
    case 13:
        return *(int **)realloc(boxed(pointer), 100000);
    default: {
        /* More objects than one node tells apart. */
#define TEN(each) each each each each each each each each each each
        size_t used = 0;
        /* NOLINTNEXTLINE(bugprone-macro-repeated-side-effects, clang-analyzer-unix.MallocSizeof) */
        TEN(TEN(slots[used++] = malloc(sizeof(int *));))
        *(int **)slots[50] = pointer;
        return *(int **)slots[50];
    }
    }
}

int main(void) {
    int *pointer = RINGFORT_IN(paged, malloc(sizeof *pointer));
    *pointer = 41;
    printf("%d\n", ++*(volatile int *)travel(pointer));
    return 0;
}
