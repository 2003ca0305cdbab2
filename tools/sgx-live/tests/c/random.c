// Random requests, beside an array that says what each page should be.

#include "harness.h"

#include <ringfort/mm.h>

#include <stdlib.h>

enum { PAGES = 48, STEPS = 600 };

static struct page {
    int mode, prot, value;
    bool committed, tcs;
} pages[PAGES];

static unsigned seed;
static bool lazy_free;
static char *data;

static int below(int limit) {
    return rand_r(&seed) % limit;
}

static char *address(int page) {
    return user + page * PAGE;
}

#define EACH for (struct page *page = pages + first; page < pages + first + count; page++)

// The error for a range that must be allocated, and whose pages must all have `prot`.
static int refusal(int first, int count, int prot) {
    int error = 0;
    EACH {
        if (!page->mode) {
            return EINVAL;
        }
        error = page->mode == RESERVE || (page->prot & prot) != prot ? EACCES : error;
    }
    return error;
}

static void try_alloc(int first, int count) {
    const int mode = (int[]){RESERVE, NOW, NOW, ON_DEMAND, ON_DEMAND}[below(5)];
    int error = 0;
    EACH error = page->mode > RESERVE ? EEXIST : error;
    EQUAL(sgx_mm_alloc(address(first), count * PAGE, mode | FIXED, NULL, NULL, NULL), error);
    if (!error) {
        EACH *page = (struct page){mode, mode == RESERVE ? NONE : RW, 0, mode == NOW, false};
    }
}

static void try_dealloc(int first, int count) {
    int error = EINVAL;
    EACH error = page->mode ? 0 : error;
    EQUAL(sgx_mm_dealloc(address(first), count * PAGE), error);
    EACH *page = (struct page){0};
}

static void try_commit(int first, int count) {
    const int error = refusal(first, count, W);
    EQUAL(sgx_mm_commit(address(first), count * PAGE), error);
    EACH page->committed |= !error;
}

static void try_uncommit(int first, int count) {
    const int error = refusal(first, count, NONE);
    EQUAL(sgx_mm_uncommit(address(first), count * PAGE), error);
    if (!error) {
        EACH page->committed = page->value = 0;
    }
}

static void try_protect(int first, int count) {
    const int prot = (int[]){NONE, R, RW, RW, RW, RX, RW | X}[below(7)];
    int error = refusal(first, count, NONE);
    EACH error = !error && page->tcs ? EACCES : error;
    bool whole = true;
    EACH whole &= page->committed;
    if (!error && !whole && lazy_free) {
        return;
    }
    error = !error && !whole ? EINVAL : error;
    EQUAL(sgx_mm_modify_permissions(address(first), count * PAGE, prot), error);
    EACH page->prot = error ? page->prot : prot;
}

static void try_commit_data(int first, int count) {
    const int prot = (int[]){R, RW, RX}[below(3)];
    int error = refusal(first, count, W);
    EACH error = !error && page->mode != ON_DEMAND ? EINVAL : error;
    EACH {
        // A kept page that has only been read is indistinguishable from an unused one.
        if (lazy_free && page->committed && page->value == 0) {
            return;
        }
        error = !error && page->committed ? EACCES : error;
    }
    EQUAL(sgx_mm_commit_data(address(first), count * PAGE, (uint8_t *)data, prot), error);
    if (!error) {
        EACH *page = (struct page){ON_DEMAND, prot, 0x55, true, false};
    }
}

static void try_tcs(int first, int count) {
    struct page *page = pages + first;
    if (count == 1 && page->committed && page->prot == RW) {
        OK(sgx_mm_modify_type(address(first), PAGE, TCS));
        page->tcs = true;
        page->prot = NONE;
    }
}

static void use(int first, int count) {
    EACH {
        char *start = address((int)(page - pages));
        if (!page->mode && !lazy_free) {
            CHECK(read_faults(start));
        } else if (page->committed || page->mode == ON_DEMAND) {
            EQUAL(read_faults(start), page->prot == NONE);
            CHECK(page->prot == NONE || holds(start, 1, page->value));
            page->committed |= page->prot != NONE;
            EQUAL(write_faults(start), !(page->prot & W));
            if (page->prot & W && below(2)) {
                memset(start, page->value = 1 + below(100), PAGE);
            }
        }
    }
}

static void play(void) {
    static void (*const moves[])(int, int) = {
        try_alloc,   try_alloc,       try_alloc, try_dealloc, try_commit, try_uncommit,
        try_protect, try_commit_data, try_tcs,   use,         use};
    data = memset(allocate_at(end - 8 * PAGE, 8, NOW), 0x55, 8 * PAGE);
    for (int step = 0; step < STEPS; step++) {
        const int count = 1 + below(1 + below(8));
        moves[below(sizeof moves / sizeof *moves)](below(PAGES - count + 1), count);

        uint64_t committed = 8;
        for (int page = 0; page < PAGES; page++) {
            committed += pages[page].committed;
        }
        struct ringfort_mm_counters counters;
        OK(ringfort_mm_read_counters(&counters, sizeof counters));
        CHECK(lazy_free ? counters.live_pages <= committed : counters.live_pages == committed);
        CHECK(counters.kept_pages <= (lazy_free ? 6 : 0));
    }
    use(0, PAGES);
}

__attribute__((constructor)) static void play_every_seed(void) {
    static const char *const policies[] = {"edmm", "edmm+batch", "edmm+lf=24K",
                                           "edmm+batch+lf=24K"};
    const unsigned seeds = getenv("RINGFORT_FULL_TESTS") ? 2000 : 60;
    for (seed = 0; seed < seeds; seed++) {
        lazy_free = seed & 2;
        expect_outcome("random requests", play, policies[seed % 4], NULL);
    }
}
