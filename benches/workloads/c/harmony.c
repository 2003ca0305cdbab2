// Harmony's microbenchmarks (its Table I). Usage: harmony FIXED_MIB SCRATCH_MIB [PERCENT]
//
// The fixed region lasts for the whole run. Each call allocates the scratch region, writes and
// reads both in order, and frees the scratch region. SGXMain is 1024 and 0, SGXPartial 512 and 512,
// SGXFree 0 and 1024. The paper does not give the number of calls; its Table II implies two.

#include "workload.h"

enum { CALLS = 2, MOST_MIB = 1 << 20 };

struct region {
    // Volatile, or the compiler could prove the sweep right and drop the memory.
    volatile uint64_t *words;
    size_t count;
};

static struct region region_allocate(size_t bytes) {
    size_t count = bytes / sizeof(uint64_t);
    return (struct region){count > 0 ? allocate(count, sizeof(uint64_t)) : NULL, count};
}

static void region_free(struct region region) {
    free((void *)region.words);
}

static void sweep(struct region region, uint64_t call) {
    for (size_t i = 0; i < region.count; i++) {
        region.words[i] = call + i;
    }
    for (size_t i = 0; i < region.count; i++) {
        require(region.words[i] == call + i, "a word changed after it was written");
    }
}

int main(int argc, char **argv) {
    require(argc >= 3, "usage: harmony FIXED_MIB SCRATCH_MIB [PERCENT]");
    size_t percent = parse_percent(argc, argv, 3);
    size_t fixed_bytes = scaled(parse_number(argv[1], 0, MOST_MIB) * MIB, percent);
    size_t scratch_bytes = scaled(parse_number(argv[2], 0, MOST_MIB) * MIB, percent);

    struct region fixed = region_allocate(fixed_bytes);
    for (uint64_t call = 0; call < CALLS; call++) {
        struct region scratch = region_allocate(scratch_bytes);
        sweep(fixed, call);
        sweep(scratch, call);
        region_free(scratch);
    }
    region_free(fixed);
    printf("harmony: swept %zu MiB fixed and %zu MiB scratch\n", fixed_bytes / MIB,
           scratch_bytes / MIB);
    return 0;
}
