// What the C workloads share: checks, allocation, arguments and random numbers.
//
// Every workload takes an optional last argument, PERCENT (1 to 100), that shrinks its input.

#ifndef RINGFORT_WORKLOAD_H
#define RINGFORT_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

// Ends the program with a failing status unless `holds`.
static inline void require(bool holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "error: %s\n", complaint);
        exit(EXIT_FAILURE);
    }
}

// Resizes an array, keeping its contents. Never returns null.
static inline void *reallocate(void *array, size_t count, size_t size) {
    require(count > 0 && count <= SIZE_MAX / size, "impossible array size");
    void *resized = realloc(array, count * size);
    require(resized != NULL, "out of memory");
    return resized;
}

// An uninitialised array. Never returns null.
static inline void *allocate(size_t count, size_t size) {
    return reallocate(NULL, count, size);
}

// A zeroed array. Never returns null.
static inline void *allocate_zeroed(size_t count, size_t size) {
    require(count > 0, "impossible array size");
    void *array = calloc(count, size);
    require(array != NULL, "out of memory");
    return array;
}

static inline size_t parse_number(const char *text, size_t least, size_t most) {
    char *end = NULL;
    size_t number = strtoul(text, &end, 10);
    require(end != text && *end == '\0', "an argument is not a number");
    require(least <= number && number <= most, "an argument is out of range");
    return number;
}

// The PERCENT argument, which comes at `position` if at all.
static inline size_t parse_percent(int argc, char **argv, int position) {
    require(argc <= position + 1, "too many arguments");
    return argc > position ? parse_number(argv[position], 1, 100) : 100;
}

static inline size_t scaled(size_t full, size_t percent) {
    return full * percent / 100;
}

// Spreads a key over the high bits. The factor is odd, so distinct keys stay distinct.
static inline uint64_t scatter(uint64_t key) {
    return key * 0x9e3779b97f4a7c15U;
}

// A linear congruential generator. Equal states give equal sequences on every machine.
struct random {
    uint64_t state;
};

static inline uint32_t random_next(struct random *random) {
    random->state = (random->state * 6364136223846793005U) + 1442695040888963407U;
    return (uint32_t)(random->state >> 32);
}

// Uniform in [0, bound), for a bound of at most 2^32.
static inline uint32_t random_below(struct random *random, size_t bound) {
    return (uint32_t)((random_next(random) * (uint64_t)bound) >> 32);
}

// Uniform in [0, 1).
static inline double random_unit(struct random *random) {
    return random_next(random) * 0x1p-32;
}

#endif
