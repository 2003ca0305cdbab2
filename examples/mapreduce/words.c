#include "words.h"
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// FNV-1a. Its low half chooses a slot, and its high half a reducer.
static uint64_t hash(const char *word) {
    uint64_t value = 0xcbf29ce484222325;
    for (size_t i = 0; i < WORD_MAX && word[i]; i++)
        value = (value ^ (uint8_t)word[i]) * 0x100000001b3;
    return value;
}

static struct entry *find_slot(const struct table *table, const char *word) {
    for (size_t i = hash(word);; i++) {
        struct entry *slot = &table->slots[i & (table->capacity - 1)];
        if (slot->count == 0 || strncmp(slot->word, word, WORD_MAX) == 0)
            return slot;
    }
}

static void grow(struct table *table) {
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 1024;
    table->slots = calloc(table->capacity, sizeof *table->slots);
    if (!table->slots)
        err(1, "cannot hold the words");
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].count)
            *find_slot(table, old.slots[i].word) = old.slots[i];
    free(old.slots);
}

void add_entries(struct table *table, const struct entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (2 * table->used >= table->capacity)
            grow(table);
        struct entry *slot = find_slot(table, entries[i].word);
        if (slot->count) {
            slot->count += entries[i].count;
        } else {
            *slot = entries[i];
            table->used++;
        }
    }
}

void count_input(struct table *table) {
    static uint8_t text[16 << 10];
    struct entry next = {.count = 1};
    size_t length = 0;
    for (ssize_t size; (size = read(STDIN_FILENO, text, sizeof text)) != 0;) {
        if (size < 0)
            err(1, "cannot read the text");
        for (ssize_t i = 0; i < size; i++) {
            int lower = text[i] | 0x20;
            if (lower >= 'a' && lower <= 'z') {
                if (length < WORD_MAX)
                    next.word[length++] = (char)lower;
            } else if (length > 0) {
                add_entries(table, &next, 1);
                next = (struct entry){.count = 1};
                length = 0;
            }
        }
    }
    if (length > 0)
        add_entries(table, &next, 1);
}

size_t select_part(const struct table *table, size_t reducer, size_t reducers, struct entry *part) {
    size_t count = 0;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].count && (hash(table->slots[i].word) >> 32) % reducers == reducer)
            part[count++] = table->slots[i];
    return count;
}

static int by_word(const void *a, const void *b) {
    return strncmp(a, b, WORD_MAX);
}

void print_counts(struct table *table) {
    size_t count = select_part(table, 0, 1, table->slots);
    if (count > 0)
        qsort(table->slots, count, sizeof *table->slots, by_word);
    for (size_t i = 0; i < count; i++)
        printf("%.*s %" PRIu64 "\n", WORD_MAX, table->slots[i].word, table->slots[i].count);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(1, "cannot write the counts");
}

void remove_parts_from(size_t first) {
    char path[32];
    do
        snprintf(path, sizeof path, "part-%zu", first++);
    while (unlink(path) == 0);
}

size_t parse_count(const char *text, size_t most) {
    char *end;
    size_t count = strtoul(text, &end, 10);
    if (*end || count < 1 || count > most)
        errx(2, "%s is not a number from 1 to %zu", text, most);
    return count;
}
