// Counting words, which is the same machine code in enclaves and in processes.
//
// A word is a run of ASCII letters. Its case is ignored, and so is all after its 24th letter.

#ifndef WORDS_H
#define WORDS_H

#include <stddef.h>
#include <stdint.h>

enum { WORD_MAX = 24, MAX_REDUCERS = 64 };

struct entry {
    char word[WORD_MAX]; // filled up with zeros
    uint64_t count;
};

// A hash table, which starts as zeros.
struct table {
    struct entry *slots;
    size_t capacity, used;
};

// Map: adds the words of standard input.
void count_input(struct table *table);

// Shuffle: copies the entries that belong to one of the reducers, and gives their number.
size_t select_part(const struct table *table, size_t reducer, size_t reducers, struct entry *part);

// Reduce: adds entries, and at the end prints the words in order, which spoils the table.
void add_entries(struct table *table, const struct entry *entries, size_t count);
void print_counts(struct table *table);

// Removes the files part-N that a job with more reducers has left.
void remove_parts_from(size_t first);

// Reads a number from 1 to `most`, or ends the program.
size_t parse_count(const char *text, size_t most);

#endif
