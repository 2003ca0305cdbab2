/* Counts the words of a 10 MB text in a hash table, whose entries point into the text. */
#include "kernel.h"

#include <ctype.h>
#include <string.h>

enum { VOCABULARY = 10000, SLOTS = 1 << 15 };

struct entry {
    const char *word;
    int size;
    int count;
};

static char *text;
static int length;

void prepare(void) {
    length = given(10000000);
    text = INPUT(length);
    for (int i = 0; i < length;) {
        /* Some words are much more common than others. */
        uint32_t letters = (draw() % (1 + draw() % VOCABULARY) + 1) * 2654435761U;
        for (uint32_t size = 2 + letters % 8; size > 0 && i < length; size--, letters /= 7) {
            text[i++] = (char)('a' + letters % 26);
        }
        if (i < length) {
            text[i++] = draw() % 12 == 0 ? '\n' : ' ';
        }
    }
}

static void count(struct entry *table, const char *word, int size) {
    unsigned slot = 5381;
    for (int i = 0; i < size; i++) {
        slot = slot * 33 + word[i];
    }
    for (slot %= SLOTS; table[slot].word != NULL; slot = (slot + 1) % SLOTS) {
        if (table[slot].size == size && memcmp(table[slot].word, word, size) == 0) {
            table[slot].count++;
            return;
        }
    }
    table[slot] = (struct entry){word, size, 1};
}

uint64_t compute(void) {
    struct entry *table = checked(calloc(SLOTS, sizeof *table));
    for (int at = 0; at < length;) {
        while (at < length && !isalpha(text[at])) {
            at++;
        }
        int start = at;
        while (at < length && isalpha(text[at])) {
            at++;
        }
        if (at > start) {
            count(table, text + start, at - start);
        }
    }
    uint64_t checksum = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        checksum = checksum * 31 + table[slot].count;
    }
    free(table);
    return checksum;
}
