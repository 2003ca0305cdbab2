/* Uses an array at secret places, in each way that is promised to be hidden. For each way it prints
 * the accesses that it took and what Valgrind had to say, and then a digest of the results. */
#include <ringfort.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

#ifndef STORE
#define STORE oram
#endif
#ifndef BLOCK
#define BLOCK 4096
#endif

#define APART __attribute__((noinline)) static
#define TEXT(name) QUOTED(name)
#define QUOTED(name) #name

enum { ROWS = 32, WORDS = BLOCK / 8, RAGGED = 17501 };

struct row {
    uint64_t words[WORDS];
};

struct record {
    uint64_t key, a, b, c, d, e, f, g;
};

/* Half of these start in the middle of a word. */
struct triple {
    uint32_t x, y, z;
};

static struct row rows[ROWS] RINGFORT_STORE(STORE);
static struct record records[ROWS] RINGFORT_STORE(STORE);
static struct triple triples[ROWS] RINGFORT_STORE(STORE);
static uint32_t ragged[2][RAGGED] RINGFORT_STORE(STORE);
static struct row *heap;

/* Both are secret. */
static struct row data;
static uint32_t wide[RAGGED];

APART uint64_t write_word(size_t i, size_t j) {
    return rows[i].words[j % WORDS] = data.words[1];
}

APART uint64_t read_word(size_t i, size_t j) {
    return rows[i].words[j % WORDS];
}

APART uint64_t read_byte(size_t i, size_t j) {
    return ((unsigned char *)heap)[i * 3 + j];
}

APART uint64_t follow(size_t i, size_t j) {
    return rows[heap[i].words[0] % ROWS].words[j % WORDS];
}

APART uint64_t copy_in(size_t i, size_t j) {
    heap[i] = data;
    return j;
}

APART uint64_t copy_out(size_t i, size_t j) {
    memcpy(&data, &heap[i], sizeof data);
    return j;
}

APART uint64_t copy_across(size_t i, size_t j) {
    rows[j] = rows[i];
    return 0;
}

APART uint64_t copy_unaligned(size_t i, size_t j) {
    memcpy(wide, (char *)rows + i + j, 50);
    return wide[3];
}

APART uint64_t copy_ragged(size_t i, size_t j) {
    memmove(ragged[i % 2], ragged[j % 2], sizeof ragged[0]);
    return 0;
}

APART uint64_t clear(size_t i, size_t j) {
    memset(&rows[i], (int)j, sizeof rows[i]);
    return 0;
}

APART uint64_t clear_ragged(size_t i, size_t j) {
    memset(ragged[i % 2], (int)j, sizeof ragged[0]);
    return 0;
}

APART uint64_t copy_record(size_t i, size_t j) {
    const struct record one = records[i];
    return one.key * j + one.a * one.b + one.c * one.d + one.e * one.f + one.g;
}

APART uint64_t fill_record(size_t i, size_t j) {
    records[i] = (struct record){j, i, j * 3, j * j, i * j, data.words[0], j ^ i, j + 7};
    return 0;
}

APART uint64_t write_fields(size_t i, size_t j) {
    triples[i].x = (uint32_t)j;
    triples[i].y = (uint32_t)data.words[2];
    return 0;
}

APART uint64_t read_fields(size_t i, size_t j) {
    return triples[i].x * j + triples[i].y;
}

APART uint64_t total(const uint64_t *words, size_t count) {
    uint64_t sum = 0;
    for (size_t k = 0; k < count; k++) {
        sum += words[k];
    }
    return sum;
}

APART uint64_t loop_read(size_t i, size_t j) {
    uint64_t sum = j;
    for (int k = 0; k < WORDS; k++) {
        sum = sum * 3 + rows[i].words[k];
    }
    return sum;
}

APART uint64_t loop_in_callee(size_t i, size_t j) {
    return total(heap[i].words, WORDS) + total(data.words, WORDS - 1) + j;
}

APART uint64_t loop_backward(size_t i, size_t j) {
    for (int k = WORDS - 1; k >= 0; k--) {
        j = j * 5 + heap[i].words[k];
    }
    return j;
}

APART uint64_t loop_write(size_t i, size_t j) {
    for (int k = 0; k < WORDS; k++) {
        rows[i].words[k] = data.words[k] + j;
    }
    return 0;
}

APART uint64_t loop_update(size_t i, size_t j) {
    for (int k = 0; k < WORDS; k++) {
        rows[i].words[k] ^= j;
    }
    return 0;
}

APART uint64_t loop_across(size_t i, size_t j) {
    for (int k = 0; k < WORDS; k++) {
        rows[i].words[k] += rows[j].words[k];
    }
    return 0;
}

APART uint64_t loop_of_blocks(size_t i, size_t j) {
    for (size_t row = 0; row < 20; row++) {
        for (int k = 0; k < WORDS; k++) {
            j = j * 3 + rows[i % 8 + row].words[k];
        }
    }
    return j;
}

APART uint64_t loop_ragged(size_t i, size_t j) {
    for (int k = 0; k < RAGGED; k++) {
        ragged[i % 2][k] += wide[k] + (uint32_t)j;
    }
    return ragged[j % 2][7];
}

APART uint64_t loop_sparse(size_t i, size_t j) {
    for (size_t k = 0; k < 4; k++) {
        rows[i].words[2 * k] = j * k;
    }
    return 0;
}

#define WAY(name) {#name, name}
static const struct {
    const char *name;
    uint64_t (*use)(size_t, size_t);
} ways[] = {
    WAY(loop_write),     WAY(write_word),     WAY(read_word),     WAY(copy_in),
    WAY(read_byte),      WAY(follow),         WAY(copy_out),      WAY(copy_across),
    WAY(copy_unaligned), WAY(fill_record),    WAY(copy_record),   WAY(write_fields),
    WAY(read_fields),    WAY(loop_update),    WAY(loop_across),   WAY(loop_sparse),
    WAY(loop_read),      WAY(loop_in_callee), WAY(loop_backward), WAY(loop_of_blocks),
    WAY(clear_ragged),   WAY(copy_ragged),    WAY(loop_ragged),   WAY(clear),
};

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    size_t secrets[2] = {strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10)};
    heap = RINGFORT_IN(STORE, calloc(ROWS, sizeof *heap));
    for (size_t k = 0; k < RAGGED; k++) {
        data.words[k % WORDS] = wide[k] = (uint32_t)k * 2654435761U;
    }
    VALGRIND_MAKE_MEM_UNDEFINED(secrets, sizeof secrets);
    VALGRIND_MAKE_MEM_UNDEFINED(&data, sizeof data);
    VALGRIND_MAKE_MEM_UNDEFINED(wide, sizeof wide);

    uint64_t digest = 0;
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        const long long accesses = ringfort_stat(TEXT(STORE), "accesses");
        const unsigned reports = VALGRIND_COUNT_ERRORS;
        digest = digest * 31 + ways[way].use(secrets[0], secrets[1]);
        printf("%s %lld %u\n", ways[way].name, ringfort_stat(TEXT(STORE), "accesses") - accesses,
               VALGRIND_COUNT_ERRORS - reports);
    }
    /* Without this, the test could pass because the secrets had lost their marks on the way. */
    uint64_t stored = heap[secrets[0]].words[1];
    uint64_t marks = 0;
    (void)VALGRIND_GET_VBITS(&stored, &marks, sizeof marks);
    VALGRIND_MAKE_MEM_DEFINED(&digest, sizeof digest);
    printf("digest %llu %d\n", (unsigned long long)digest >> 1, RUNNING_ON_VALGRIND && marks == 0);
    return 0;
}
