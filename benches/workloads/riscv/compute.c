// Small programs that only compute, of the kinds in RV8's benchmarks and in CoreMark. The argument
// names one, and it prints a checksum. With no argument it does nothing.

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t next(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void *zeros(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block) {
        err(1, "calloc");
    }
    return block;
}

// A sieve of Eratosthenes, in bits.
static uint64_t primes(void) {
    const uint64_t limit = 12000000;
    uint8_t *composite = zeros(limit / 8 + 1, 1);
    uint64_t sum = 0;
    for (uint64_t n = 2; n < limit; n++) {
        if (!(composite[n / 8] >> n % 8 & 1)) {
            sum += n;
            for (uint64_t multiple = n * n; multiple < limit; multiple += n) {
                composite[multiple / 8] |= 1 << multiple % 8;
            }
        }
    }
    free(composite);
    return sum;
}

static int compare(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static uint64_t sort(void) {
    const size_t count = 800000;
    uint32_t *numbers = zeros(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = next();
    }
    qsort(numbers, count, sizeof *numbers, compare);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum = sum * 3 + numbers[i];
    }
    free(numbers);
    return sum;
}

// A factorial, in digits of base 10^9.
static uint64_t bigint(void) {
    static uint32_t digits[16000] = {1};
    size_t length = 1;
    for (uint64_t factor = 2; factor <= 14000; factor++) {
        uint64_t carry = 0;
        for (size_t i = 0; i < length; i++) {
            carry += digits[i] * factor;
            digits[i] = carry % 1000000000;
            carry /= 1000000000;
        }
        if (carry) {
            digits[length++] = carry;
        }
    }
    return length * 1000000000 + digits[length - 1];
}

// Copies and compares short strings and records, as Dhrystone does.
static uint64_t records(void) {
    struct record {
        char name[32];
        uint32_t uses;
    } table[16] = {0};
    uint64_t sum = 0;
    for (int round = 0; round < 1500000; round++) {
        struct record fresh = {"a record that has a long name", next()};
        fresh.name[fresh.uses % 29] = (char)('a' + round % 26);
        struct record *old = &table[fresh.uses >> 28];
        sum += strcmp(old->name, fresh.name) < 0 ? strlen(old->name) : old->uses % 7;
        *old = fresh;
    }
    return sum;
}

struct node {
    struct node *next;
    int16_t value;
};

static struct node *reversed(struct node *list) {
    struct node *done = NULL;
    while (list) {
        struct node *rest = list->next;
        list->next = done;
        done = list;
        list = rest;
    }
    return done;
}

// The state after reading `text` as a number: 1 an integer, 2 a fraction, 3 an exponent, 4 invalid.
static int classify(const char *text) {
    int state = 0;
    for (; *text && state != 4; text++) {
        if (*text >= '0' && *text <= '9') {
            state += state == 0;
        } else if (*text == '.') {
            state = state < 2 ? 2 : 4;
        } else {
            state = *text == 'e' && (state == 1 || state == 2) ? 3 : 4;
        }
    }
    return state;
}

// A linked list, a small matrix and a state machine in turn, as CoreMark has.
static uint64_t mixed(void) {
    enum { SIDE = 12, NODES = SIDE * SIDE };
    static struct node nodes[NODES];
    struct node *list = nodes;
    int16_t matrix[NODES];
    char text[9] = {0};
    uint64_t sum = 0;
    for (int i = 0; i + 1 < NODES; i++) {
        nodes[i].next = &nodes[i + 1];
    }
    for (int round = 0; round < 15000; round++) {
        nodes[round % NODES].value = (int16_t)(next() >> 20);
        list = reversed(list);
        struct node *node = list;
        for (int i = 0; i < NODES; i++, node = node->next) {
            matrix[i] = node->value;
        }
        for (int cell = 0; cell < NODES; cell++) {
            int product = 0;
            for (int k = 0; k < SIDE; k++) {
                product += matrix[cell / SIDE * SIDE + k] * matrix[k * SIDE + cell % SIDE];
            }
            text[cell % 8] = "0123456789.e0123"[product & 15];
            sum = sum * 5 + (uint64_t)classify(text);
        }
    }
    return sum;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        uint64_t (*run)(void);
    } programs[] = {
        {"primes", primes},   {"qsort", sort},  {"bigint", bigint},
        {"records", records}, {"mixed", mixed},
    };
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            return printf("%llu\n", (unsigned long long)programs[i].run()) < 0;
        }
    }
    return argc != 1;
}
