/* A program to be forked. Its argument names what each copy does. */
#include <ringfort_enclave.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define WORDS (PAGE / sizeof(uint64_t))
#define CHECK(condition) check(condition, #condition)

/* When large, the middle page is under a leaf table that copies borrow whole. */
#ifdef LARGE
#define CONSTANT_PAGES 1100
#else
#define CONSTANT_PAGES 8
#endif
#define MIDDLE (CONSTANT_PAGES / 2 * WORDS)

static const _Alignas(4096) uint64_t constants[CONSTANT_PAGES * WORDS] = {
    [MIDDLE] = 7, [MIDDLE + WORDS] = 7, [MIDDLE + (2 * WORDS)] = 7, [MIDDLE + (3 * WORDS)] = 7};
static volatile uint64_t data = 7;
static volatile uint64_t written[16][WORDS];

static void check(int holds, const char *condition) {
    if (!holds) {
        (void)fprintf(stderr, "failed: %s\n", condition);
        _exit(1);
    }
}

static void say(const char *text) {
    CHECK(write(1, text, strlen(text)) == (ssize_t)strlen(text));
}

/* Holds every copy until the test, having seen them all, ends their input. */
static void meet(void) {
    char byte = 0;
    say("ready\n");
    CHECK(read(0, &byte, 1) == 0);
}

static void hold(uint64_t mine) {
    for (size_t word = 0; word < 16 * WORDS; word++) {
        written[word / WORDS][word % WORDS] = mine;
    }
    meet();
    for (size_t page = 0; page < 16; page++) {
        CHECK(written[page][page] == mine);
    }
}

/* Writes `mine` over data and constants, in each way that a program can. */
static void scribble(uint64_t mine) {
    volatile uint64_t *first = (volatile uint64_t *)&constants[MIDDLE];
    char *page = (char *)&constants[MIDDLE];
    CHECK(data == 7);
    for (size_t index = 0; index < 4; index++) {
        CHECK(first[index * WORDS] == 7);
    }
    int both = PROT_READ | PROT_WRITE;
    CHECK(munmap(page + PAGE, PAGE) == 0);
    CHECK(mprotect(page, PAGE, both) == 0 && *first == 7);
    CHECK(mmap(page + PAGE, 2 * PAGE, both, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
          page + PAGE);
    CHECK(first[WORDS] == 0 && first[2 * WORDS] == 0);
    CHECK(mprotect(page + (3 * PAGE), PAGE, PROT_READ) == 0);
    CHECK(ringfort_pin_mapping(page + (3 * PAGE), PAGE, PROT_READ) == 0);
    data = first[0] = first[WORDS] = first[2 * WORDS] = mine;
    meet();
    CHECK(data == mine && first[0] == mine && first[WORDS] == mine && first[2 * WORDS] == mine);
    CHECK(first[3 * WORDS] == 7);
}

/* Prints a line in pieces, and lets the other copies run between them. */
static void stutter(uint64_t mine) {
    char word[20];
    (void)snprintf(word, sizeof word, "%016lx ", mine);
    for (int piece = 0; piece < 3; piece++) {
        say(word);
        usleep(100000);
    }
}

int main(int count, char **arguments) {
    uint64_t mine = 0;
    CHECK(count == 2 && getrandom(&mine, sizeof mine, 0) == sizeof mine);
    if (strcmp(arguments[1], "hold") == 0) {
        hold(mine);
    } else if (strcmp(arguments[1], "scribble") == 0) {
        scribble(mine);
    } else if (strcmp(arguments[1], "inherit") == 0) {
        /* The control: the second is like a copy that has the writes of the first. */
        scribble(mine);
        scribble(~mine);
    } else if (strcmp(arguments[1], "stutter") == 0) {
        stutter(mine);
    } else {
        *(volatile uint64_t *)&constants[MIDDLE] = mine;
    }
    return 0;
}
