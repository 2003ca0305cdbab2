/* Fills so many MiB, says so, waits for the end of its input, and checks every word. */
#include <ringfort.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t word(size_t index) {
    uint64_t marker;
    memcpy(&marker, "unsealed", sizeof marker);
    return index % 8 == 0 ? marker : index * 0x9e3779b97f4a7c15U;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        return 2;
    }
    const size_t count = (strtoul(argv[1], NULL, 10) << 20) / sizeof(uint64_t);
    uint64_t *words = RINGFORT_IN(paged, malloc(count * sizeof *words));
    if (words == NULL) {
        puts("no memory");
        return 3;
    }
    for (size_t i = 0; i < count; i++) {
        words[i] = word(i);
    }
    puts("filled");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    /* Or the compiler could tell that nothing has changed. */
    __asm__ volatile("" : "+r"(words) : : "memory");
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong += words[i] != word(i);
    }
    printf("%zu wrong\n", wrong);
    free(words);
    return 0;
}
