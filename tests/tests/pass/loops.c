/* Loops of each shape that is split, from random starts and for random lengths. */
#include "common.h"

enum { PAGES = 512, WORDS = PAGES * PAGE / 4 };

struct __attribute__((packed)) odd {
    uint32_t key;
    uint8_t flag;
    uint16_t size;
};

struct triple {
    uint32_t words[3];
};

APART static void forward(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] += b[i] * 3;
    }
}

APART static void backward(uint32_t *a, uint32_t *b, int n) {
    for (int i = n - 1; i >= 0; i--) {
        a[i + 1] = a[i] ^ b[n - i];
    }
}

APART static void stencil(uint32_t *a, uint32_t *b, int n) {
    for (int i = 1; i < n; i++) {
        a[i] = b[i - 1] + b[i] + b[i + 1] + b[i + 500];
    }
}

APART static void unsigned_index(uint32_t *a, uint32_t *b, int n) {
    for (unsigned i = 0, j = -7U; i < (unsigned)n; i++, j++) {
        a[n - 1 - i] += b[j + 7U] + b[(uint8_t)j];
    }
}

/* The index wraps round in mid-loop, from 16 GiB past the base to the base itself. */
APART static void wrapping_index(uint32_t *a, uint32_t *b, int n) {
    unsigned first = -(unsigned)hide(5);
    for (int i = 0; i < n; i++) {
        if (i >= (int)hide(5)) {
            a[i] += b[first + i];
        }
    }
}

APART static void odd_stride(uint32_t *a, uint32_t *b, int n) {
    struct odd *to = (struct odd *)a;
    for (int i = 0; i < n; i++) {
        to[i].key += to[i].flag + ((uint8_t *)b)[3 * i];
        to[i].size++;
    }
}

APART static void early_exit(uint32_t *a, uint32_t *b, int n) {
    int i = 0;
    while (i < n && a[i] % 1021 != 0) {
        if (b[i] % 2039 == 0) {
            see(b[i]);
            return;
        }
        i++;
    }
    see(i);
}

APART static void uncounted(uint32_t *a, uint32_t *b, int n) {
    a[n] = 0;
    uint32_t *at = a;
    for (uint32_t sum = 0; *at != 0; at++) {
        *at = sum += *b | 1;
    }
    see(at - a);
}

APART static void short_inner(uint32_t *a, uint32_t *b, int n) {
    int width = n % 7;
    for (int i = 0; i < n / 8; i++) {
        for (int j = 0; j < 5; j++) {
            for (int d = 0; d < width; d++) {
                a[i * width + d] += b[j * width + d];
            }
        }
    }
}

APART static void backward_inner(uint32_t *a, uint32_t *b, int n) {
    int width = n % 40;
    for (int i = n / 40; i > 0; i--) {
        uint32_t sum = 0;
        for (int d = width; d > 0; d--) {
            sum = sum * 3 + b[i * 40 + d];
        }
        a[i] = sum;
    }
}

APART static void columns(uint32_t *a, uint32_t *b, int n) {
    int side = n % 90;
    for (int i = 0; i < side; i++) {
        for (int j = 0; j < i; j++) {
            a[i * side + j] += b[j * 1100 + i] + b[j * side];
        }
    }
}

APART static void rows_upward(uint32_t *a, uint32_t *b, int n) {
    long step = -(long)hide(n % 30);
    for (int i = 0; i < n / 30; i++) {
        for (int d = 0; d < n % 5; d++) {
            a[n + i * step + d] += b[d];
        }
    }
}

/* The scattered accesses push every other page out of the cache, while two are held. */
static uint32_t *whole;
APART static void scattered(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] += whole[(b[i] * 2654435761U + i * 1031U) % WORDS]++;
    }
}

APART static uint32_t peek(uint32_t where) {
    return whole[where * 2654435761U % WORDS];
}

/* Between columns, the matrix loses pages, and gets some of them back in other frames. */
APART static void tall_columns(uint32_t *a, uint32_t *b, int n) {
    long width = 130 + n % 200;
    for (long j = 0; j < n % 50; j++) {
        for (long k = 0; k < 20 + n % 40; k++) {
            a[k * width + j] += b[k * (width + 1) + j] * 5;
        }
        for (long evicted = 0; j % 8 == 7 && evicted < n % 300; evicted++) {
            see(peek(draw()));
        }
    }
}

APART static void calling(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] += peek(b[i] + i) + (memcmp(&whole[i * 257], b, hide(8)) > 0);
    }
}

APART static void many_streams(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        a[i] = b[i] + b[i + 1000] + b[i + 2100] + b[i + 3300] + b[i + 4600] + b[i + 6000] +
               b[i + 7500] + b[i + 9100] + b[i + 10800] + b[i + 12600];
    }
}

APART static void structures(uint32_t *a, uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        ((struct triple *)a)[i] = ((struct triple *)b)[2 * i];
    }
}

/* The loop asks ahead for memory that it never touches. */
APART static void never_taken(uint32_t *a, uint32_t *b, int n) {
    uint32_t *wild = (uint32_t *)((uintptr_t)b + hide(1UL << 44));
    uint32_t *none = (uint32_t *)hide(0);
    size_t never = hide(WORDS);
    for (int i = 0; i < n; i++) {
        a[i] += (size_t)i == never ? wild[i] + none[i] : 1;
    }
}

int main(void) {
#define LOOP(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(uint32_t *, uint32_t *, int);
    } loops[] = {
        LOOP(forward),        LOOP(backward),     LOOP(stencil),     LOOP(unsigned_index),
        LOOP(odd_stride),     LOOP(early_exit),   LOOP(uncounted),   LOOP(short_inner),
        LOOP(backward_inner), LOOP(columns),      LOOP(rows_upward), LOOP(scattered),
        LOOP(calling),        LOOP(many_streams), LOOP(structures),  LOOP(never_taken),
        LOOP(wrapping_index), LOOP(tall_columns),
    };
    static uint32_t plain[WORDS / 2];
    whole = pages(PAGES);
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        for (int round = 0; round < 40; round++) {
            uint32_t *a = whole + draw() % 3000;
            uint32_t *b = (round % 5 == 4 ? plain : whole + 20000) + draw() % 3000;
            int overlap = round % 5 == 3 && loops[i].run != structures;
            loops[i].run(round % 7 == 6 ? plain + 150000 : a, overlap ? a + draw() % 9 : b,
                         round < 3 ? round : (int)(draw() % 2000));
        }
        see_bytes(whole, 80000);
        see_bytes(plain + 150000, 30000);
        show(loops[i].name);
    }
    return 0;
}
