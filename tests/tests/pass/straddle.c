#include "common.h"

#include <pthread.h>
#include <stdarg.h>

typedef unsigned char vector16 __attribute__((vector_size(16)));
typedef unsigned char vector512 __attribute__((vector_size(512)));

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define UNALIGNED(name, type)                                                                      \
    struct __attribute__((packed, may_alias)) name {                                               \
        type value;                                                                                \
    };                                                                                             \
    APART static void add_##name(void *to, const void *from) {                                     \
        ((struct name *)to)->value += ((const struct name *)from)->value;                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

UNALIGNED(u16, uint16_t)
UNALIGNED(u32, uint32_t)
UNALIGNED(u64, uint64_t)
UNALIGNED(u128, unsigned __int128)
UNALIGNED(f32, float)
UNALIGNED(f64, double)
UNALIGNED(v16, vector16)
UNALIGNED(v512, vector512)

struct __attribute__((packed)) fields {
    unsigned a : 3, b : 21;
    uint64_t c;
    void *link;
};

struct large {
    long words[9];
};

APART static void mix(struct fields *fields, const struct fields *alias) {
    fields->a++;
    fields->b += alias->a;
    fields->c += alias->b;
    fields->link = fields;
    see(alias->link == fields);
    fields->link = NULL;
}

APART static struct large by_value(struct large large) {
    large.words[0] += large.words[8];
    return large;
}

/* NOLINTBEGIN(clang-analyzer-valist.Unterminated): it loses track of lists in an array. */
APART static long variadic(va_list *lists, ...) {
    va_start(lists[0], lists);
    va_copy(lists[1], lists[0]);
    long sum = va_arg(lists[0], long) + va_arg(lists[1], long) + *va_arg(lists[1], long *);
    sum += va_arg(lists[1], struct large).words[3];
    va_end(lists[0]);
    va_end(lists[1]);
    memset(lists, 0, 2 * sizeof *lists);
    return sum;
}
/* NOLINTEND(clang-analyzer-valist.Unterminated) */

static void *count(void *counters) {
    for (int i = 0; i < 20000; i++) {
        __atomic_fetch_add((long *)counters, 1, __ATOMIC_RELAXED);
        long *other = (long *)counters + 1;
        long seen = __atomic_load_n(other, __ATOMIC_ACQUIRE);
        while (!__atomic_compare_exchange_n(other, &seen, seen + 2, 1, __ATOMIC_SEQ_CST,
                                            __ATOMIC_RELAXED)) {
        }
    }
    return NULL;
}

int main(void) {
    unsigned char *block = pages(4);
    unsigned char *edge = block + PAGE;
    unsigned char *other = block + 3 * PAGE;

    void (*const adders[])(void *, const void *) = {add_u16, add_u32, add_u64, add_u128,
                                                    add_f32, add_f64, add_v16, add_v512};
    for (size_t i = 0; i < sizeof adders / sizeof *adders; i++) {
        for (int back = 0; back <= 17; back++) {
            adders[i](edge - back, other - (17 - back));
        }
        see_bytes(block, 4 * PAGE);
    }
    show("scalars");

    for (int back = 0; back <= 20; back++) {
        mix((struct fields *)(edge - back), (struct fields *)(edge - hide(back)));
        see_bytes(edge - 32, 64);
    }
    show("fields");

    for (int back = 0; back <= 80; back += 8) {
        *(struct large *)(other - back) = by_value(*(struct large *)(edge - back));
        memcpy(edge - back, other - 24, 48);
        memmove(edge - back, edge - 40, 56);
        memset(other - back, back, 24);
        memmove(edge - back, edge - 40, hide(PAGE + back));
        see_bytes(block, 4 * PAGE);
        see(variadic((va_list *)(edge - back), 5L, (long *)other, *(struct large *)(other - back)));
    }
    show("copies");

#ifdef __x86_64__
    for (int back = 0; back <= 8; back++) {
        __asm__("addq $3, %0" : "+m"(((struct u64 *)(edge - back))->value));
        __asm__ volatile("" : : "r"(edge) : "memory");
        __builtin_prefetch(edge);
        uint64_t first = 1;
        uint64_t second = 2;
        __asm__("crc32q (%2), %0\n\tcrc32b -4000(%2), %1; addq 0x8(%2), %0"
                : "+&r"(first), "+&r"(second)
                : "r"(edge - back)
                : "memory");
        see(first ^ second);
    }
    see_bytes(edge - 16, 32);
    show("assembly");
#endif

    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        pthread_create(&threads[i], NULL, count, edge - 8);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
    }
#ifdef __x86_64__
    /* The CPU allows a locked instruction to straddle pages, though slowly. */
    see(__atomic_exchange_n((int *)(other - hide(2)), 0x01020304, __ATOMIC_SEQ_CST));
#endif
    see_bytes(block, 4 * PAGE);
    show("atomics");
    free(block);
    return 0;
}
