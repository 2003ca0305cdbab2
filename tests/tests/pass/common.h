#ifndef COMMON_H
#define COMMON_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, unused))

enum { PAGE = 4096 };

static uint64_t digest;

/* Folds a result into the digest. */
static inline void see(uint64_t value) {
    digest = (digest ^ value) * 0x100000001b3U + (digest >> 29);
}

APART static void see_bytes(const void *start, size_t size) {
    const volatile unsigned char *bytes = start;
    for (size_t i = 0; i < size; i++) {
        see(bytes[i]);
    }
}

/* Ends a part of the test, so that a difference can be traced to it. */
APART static void show(const char *part) {
    printf("%s %016llx\n", part, (unsigned long long)digest);
    digest = 0;
}

APART static size_t hide(size_t value) {
    volatile size_t hidden = value;
    return hidden;
}

APART static uint32_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

/* Whole pages of small random bytes. */
APART static void *pages(size_t count) {
    unsigned char *block = aligned_alloc(PAGE, hide(count * PAGE));
    for (size_t i = 0; i < count * PAGE; i++) {
        block[i] = draw() % 61;
    }
    return block;
}

#endif
