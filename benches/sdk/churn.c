// Replaces ranges of 256 KiB to 4 MiB at random, through libsgx_mm.a on the live model.
//
// Usage: churn POLICY. Prints the exits that Intel's protocol would make, then those that were
// made, the pages that were added, and the most pages that the enclave had.

#include "../../tools/sgx-live/model.h"

#include <ringfort/sgx/emm_private.h>

#include <stdio.h>
#include <stdlib.h>

enum { PAGE = 4096, LEAST = 64, MOST = 1024, LIVE = 16, ROUNDS = 1000 };

char ringfort_mm_policy[64];

static void require(bool condition) {
    if (!condition) {
        abort();
    }
}

int main(int count, char **arguments) {
    require(count == 2);
    snprintf(ringfort_mm_policy, sizeof ringfort_mm_policy, "%s", arguments[1]);
    const size_t size = (size_t)512 << 20, base = (size_t)model_create(size, 0);
    require(sgx_mm_init(base, base + size) == 0);

    struct {
        void *start;
        size_t pages;
    } live[LIVE] = {0};
    uint64_t intel = 0, peak = 0;
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const int slot = round < LIVE ? round : rand_r(&seed) % LIVE;
        if (live[slot].start) {
            require(sgx_mm_dealloc(live[slot].start, live[slot].pages * PAGE) == 0);
            intel += 2;
        }
        const size_t pages = live[slot].pages = LEAST + rand_r(&seed) % (MOST - LEAST + 1);
        require(sgx_mm_alloc(NULL, pages * PAGE, SGX_EMA_COMMIT_NOW, NULL, NULL,
                             &live[slot].start) == 0);
        // One ocall, and a fault on each EACCEPT.
        intel += 1 + pages;

        char *bytes = live[slot].start;
        for (size_t page = 0; page < pages; page++) {
            require(bytes[page * PAGE]++ == 0);
        }
        const uint64_t resident = model_counts().resident;
        peak = resident > peak ? resident : peak;
    }
    const struct model_counts counts = model_counts();
    printf("%lu %lu %lu %lu\n", intel, counts.exits, counts.eaug, peak);
}
