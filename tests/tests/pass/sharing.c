/* Each function keeps one translation while other accesses evict its page. */
#include "common.h"

enum { PAGES = 2048, WORDS = PAGES * PAGE / 4 };

struct node {
    uint32_t a, b, c, d;
};

static uint32_t *whole;

APART static void sweep(void) {
    for (size_t i = 0; i < WORDS; i += PAGE / 4) {
        whole[i]++;
    }
}

APART static void across_a_loop(volatile struct node *node, uint32_t seed) {
    node->a = seed;
    for (int i = 0; i < 3000; i++) {
        seed = seed * 1664525 + whole[seed % WORDS]++;
        if (seed % 1024 == 0) {
            node->b += seed;
        }
    }
    node->c += node->b;
}

APART static void across_a_call(volatile struct node *node, int call) {
    node->a++;
    if (call) {
        sweep();
    }
    node->d += node->a;
}

APART static void across_a_copy(volatile struct node *node, size_t size) {
    node->a++;
    memmove(whole + 5000, whole + 5001, size);
    node->d += node->a;
}

/* More groups than are kept open, so the first is dropped in the middle of the loop. */
APART static void crowded(volatile struct node *node, uint32_t seed) {
    node->a = seed;
    for (int i = 0; i < 300; i++) {
        if (i % 100 == 99) {
            node->b += seed;
        }
#pragma clang loop unroll(full)
        for (int j = 0; j < 10; j++) {
            volatile struct node *other = (struct node *)&whole[seed % (WORDS - 4)];
            seed = seed * 1664525 + other->a;
            other->b++;
        }
    }
}

int main(void) {
    whole = pages(PAGES);
    char *nodes = pages(2);
    for (int back = 0; back <= 16; back += 4) {
        struct node *node = (struct node *)(nodes + PAGE - back);
        across_a_loop(node, back + 1);
        across_a_call(node, (int)hide(0));
        across_a_call(node, (int)hide(1));
        across_a_copy(node, hide(PAGES * PAGE / 2));
        crowded(node, back + 1);
        see_bytes(node, sizeof *node);
    }
    see_bytes(whole, PAGES * PAGE);
    show("sharing");
    return 0;
}
