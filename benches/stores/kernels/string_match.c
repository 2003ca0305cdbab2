/* Scrambles each line of a 10 MB list of words, and compares it with four scrambled keys. */
#include "kernel.h"

#include <string.h>

enum { LONGEST = 64, KEYS = 4 };

static char *text;
static int length;

void prepare(void) {
    length = given(10000000);
    text = INPUT(length);
    for (int i = 0, left = 0; i < length; i++, left--) {
        if (left == 0) {
            text[i] = '\n';
            left = 4 + (int)(draw() % 10);
        } else {
            text[i] = (char)('a' + draw() % 8);
        }
    }
}

static void scramble(const char *word, char *scrambled) {
    int i = 0;
    for (; word[i] != '\0'; i++) {
        scrambled[i] = (char)(word[i] + 5);
    }
    scrambled[i] = '\0';
}

uint64_t compute(void) {
    static const char *const keys[KEYS] = {"bead", "faced", "cabbage", "hedge"};
    char wanted[KEYS][LONGEST];
    for (int k = 0; k < KEYS; k++) {
        scramble(keys[k], wanted[k]);
    }
    uint64_t matches = 0;
    for (int at = 0; at < length; at++) {
        char word[LONGEST];
        char scrambled[LONGEST];
        int size = 0;
        while (at < length && text[at] != '\n' && size < LONGEST - 1) {
            word[size++] = text[at++];
        }
        word[size] = '\0';
        scramble(word, scrambled);
        for (int k = 0; k < KEYS; k++) {
            matches += strcmp(scrambled, wanted[k]) == 0 ? k + 1 : 0;
        }
    }
    return matches;
}
