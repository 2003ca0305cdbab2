/* Loops and runs of fields that a buffer would get wrong if it were used carelessly. */
#include "../pass/common.h"

#include <ringfort.h>

enum { ROW = 96, WORDS = 24 * ROW };

struct pair {
    uint32_t key, value;
};

/* It is the first object of its store, so some pointers below lie before every object. */
static uint32_t table[24][ROW] RINGFORT_STORE(oram);

APART static void overlapping(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] = b[i] * 3 + 1;
    }
}

APART static void recurrence(uint32_t *a, uint32_t *b, int n) {
    (void)b;
    for (int i = 0; i < n; i++) {
        a[i + 100] = a[i] + 7;
    }
    for (int i = 3; i < n; i++) {
        a[i] += a[i - 3] ^ a[i + 2];
    }
}

APART static void downward(uint32_t *a, uint32_t *b, int n) {
    (void)b;
    for (int i = n; i > 0; i--) {
        a[i + 1] = a[i] + a[i + 3] + (uint32_t)i;
    }
    for (int i = n; i > 0; i--) {
        a[i] += a[i + 70];
    }
}

APART static void rows(uint32_t *a, uint32_t *b, int n) {
    const size_t to = draw() % 3;
    const size_t from = draw() % 3;
    (void)b;
    for (int i = 0; i < n; i++) {
        a[to * 64 + i] += a[from * 64 + i] + 1;
    }
    for (int i = 0; i < n; i++) {
        a[to * 64 + i] = (uint32_t)i * 5;
        see(a[from * 64 + i]);
    }
}

APART static void swap(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        const uint32_t kept = a[i];
        a[i] = b[n - i] + 1;
        b[n - i] = kept;
    }
}

APART static void gaps(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n / 2; i++) {
        ((struct pair *)a)[i].value = (uint32_t)i;
    }
    for (int i = 0; i < n; i++) {
        if (draw() % 3 == 0) {
            b[i] = (uint32_t)i;
        }
    }
}

APART static void leaves_early(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] = (uint32_t)i;
        if (draw() % 50 == 0) {
            break;
        }
    }
    b[n] = 0;
    while (*b != 0) {
        see(*b++);
    }
}

APART static void scatters(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        b[a[i] % 64] += 3;
    }
}

APART static void bump(uint32_t *word) {
    *word += 11;
}

APART static void calls(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        see(a[i]);
        bump(&b[i]);
    }
}

/* The first rounds would be before the store's start, if they read at all. */
APART static void starts_before(uint32_t *a, uint32_t *b, int n) {
    const int skipped = (int)(draw() % 300);
    (void)a, (void)b;
    for (int i = 0; i < n; i++) {
        if (i >= skipped) {
            see(((uint32_t *)table)[i - skipped]);
        }
    }
}

APART static void walk_down(const uint32_t *first, const uint32_t *last) {
    for (; last >= first; last--) {
        see(*last);
    }
}

APART static void steps_back(uint32_t *a, uint32_t *b, int n) {
    (void)a, (void)b;
    walk_down(table[0], table[0] + n % 3 - 1);
}

APART static void fields(uint32_t *a, uint32_t *b, int n) {
    a[0] = (uint32_t)n;
    const uint32_t first = b[0];
    a[1] = first + 1;
    const uint32_t second = b[1];
    a[2] = second + a[3];
    b[4] = b[2] + 5;
    a[4] = b[3] ^ a[5];
    a[6] = a[0] * b[4];
    b[5] = 9;
    see(a[5] + a[7] + b[6]);
}

static void (*const shapes[])(uint32_t *, uint32_t *, int) = {
    overlapping,  recurrence, downward, rows,          swap,       gaps,
    leaves_early, scatters,   calls,    starts_before, steps_back, fields,
};

int main(void) {
    static uint32_t plain[WORDS];
    uint32_t *const arrays[] = {(uint32_t *)table, RINGFORT_IN(oram, calloc(WORDS, 4)),
                                RINGFORT_IN(paged, calloc(WORDS, 4)), plain};
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        for (size_t turn = 0; turn < 32; turn++) {
            /* Most turns have both pointers close together in one ORAM. */
            uint32_t *a = arrays[turn < 16 ? turn / 4 : turn % 2];
            uint32_t *b = arrays[turn < 16 ? turn % 4 : turn % 2];
            for (int i = 0; i < WORDS; i++) {
                a[i] = draw();
            }
            shapes[shape](a + draw() % 5, b + draw() % 5, (int)(draw() % (turn % 4 ? 40 : 600)));
            for (int i = 0; i < WORDS; i++) {
                see(a[i] + 3 * (uint64_t)b[i]);
            }
        }
        show("shape");
    }
    return 0;
}
