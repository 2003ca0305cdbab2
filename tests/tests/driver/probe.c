/* Prints where a block of each size went: the number of its store, or `plain`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void probe(size_t size) {
    char *volatile block = malloc(size);
    if (block == NULL) {
        abort();
    }
    block[size - 1] = 1;
    const uintptr_t address = (uintptr_t)block;
    if (address >> 63) {
        printf("store%d\n", (int)(address >> 48 & 15));
    } else {
        puts("plain");
    }
    free(block);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        probe(100);
    }
    for (int i = 1; i < argc; i++) {
        probe(strtoul(argv[i], NULL, 10));
    }
    return 0;
}
