/* What the runtime's test programs share. Each runs the case that its first argument names. */
#ifndef CHECK_H
#define CHECK_H

#include <ringfort.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

#define CASE(name)                                                                                 \
    if (argc > 1 && strcmp(argv[1], #name) == 0) {                                                 \
        name();                                                                                    \
        return 0;                                                                                  \
    }

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define WORDS(bytes) ((bytes) / sizeof(size_t))

/* Zeros in `paged`. */
static inline void *paged(size_t size) {
    void *block = RINGFORT_IN(paged, calloc(1, size));
    CHECK(block != NULL && ringfort_store_of(block) != NULL);
    return block;
}

static inline void fill(size_t *words, size_t bytes, size_t seed) {
    for (size_t i = 0; i < WORDS(bytes); i++) {
        words[i] = seed + i;
    }
}

static inline int is_filled(const size_t *words, size_t bytes, size_t seed) {
    size_t wrong = 0;
    for (size_t i = 0; i < WORDS(bytes); i++) {
        wrong |= words[i] ^ (seed + i);
    }
    return wrong == 0;
}

#endif
