// A program records what libc does, and prints a digest for each line that recorded something. So
// where two builds differ, the output names the line.
#ifndef COMMON_H
#define COMMON_H

#include <errno.h>
#include <ringfort.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, unused))

/// Records a number.
#define SEE(value) see(__LINE__, (uint64_t)(value))
/// Records the result of a call, and `errno` if that is negative.
#define SEE_CALL(call) see_call(__LINE__, (call))
/// Records a pointer, which may be null, by its distance from another.
#define SEE_AT(pointer, start) see_at(__LINE__, (pointer), (start))
/// Records a buffer from `place` with its margins, which show an overrun.
#define SEE_BYTES(start, size) see_bytes(__LINE__, (const char *)(start) - MARGIN, (size) + MARGINS)
#define SEE_TEXT(text) see_text(__LINE__, (text))
#define SEE_SIGN(order) see_sign(__LINE__, (order))
/// Ends the program if a step that the test builds on has failed.
#define MUST(condition) must(__FILE__, __LINE__, (condition))
/// A new object of this type, as from `place`.
#define NEW(type) ((type *)place_aligned(sizeof(type), _Alignof(type)))
#define ARRAY(type, count) ((type *)place_aligned((count) * sizeof(type), _Alignof(type)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { PAGE = 4096, ARENA = 4 << 20, MARGIN = 8, MARGINS = 2 * MARGIN, MOST_LINES = 400 };

static uint64_t digests[MOST_LINES];
static uint64_t random_state;

APART static void must(const char *file, int line, int condition) {
    if (!condition) {
        fprintf(stderr, "%s:%d failed, with errno %d\n", file, line, errno);
        exit(1);
    }
}

APART static void see(int line, uint64_t value) {
    digests[line] = (digests[line] ^ value) * 0x100000001b3U + (digests[line] >> 29) + 1;
}

APART static void see_call(int line, long result) {
    see(line, result < 0 ? -1000L * errno : result);
}

APART static void see_at(int line, const void *pointer, const void *start) {
    see(line, pointer ? (uintptr_t)pointer - (uintptr_t)start : UINT64_MAX / 3);
}

APART static void see_sign(int line, int order) {
    see(line, (order > 0) - (order < 0));
}

APART static void see_bytes(int line, const char *start, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        sum = sum * 31 + (unsigned char)start[i];
    }
    see(line, sum);
}

APART static void see_text(int line, const char *text) {
    see(line, text != NULL);
    for (; text && *text; text++) {
        see(line, *text);
    }
}

APART static size_t below(size_t limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 33) % limit;
}

/// Mostly short, and now and then a few pages.
APART static size_t any_length(void) {
    static const size_t limits[] = {3, 20, 20, 150, 700, 3 * PAGE};
    return below(limits[below(COUNT(limits))]);
}

/// Bytes that start at, end at or lie across the edge of a page, and last until 4 MiB more have
/// been placed. Most are on the heap. The rest are not, so that calls get both kinds of pointer at
/// once.
APART static void *place_aligned(size_t size, size_t alignment) {
    static _Alignas(PAGE) char plain[ARENA];
    static char *heap;
    static size_t used;
    heap = heap ? heap : aligned_alloc(PAGE, ARENA);
#ifdef __RINGFORT__
    MUST(ringfort_store_of(heap) != NULL);
#endif
    if (used + size + 2 * PAGE > ARENA) {
        used = 0;
    }
    const size_t before[] = {0, size % PAGE, below(size + 1) % PAGE, below(size + 1) % PAGE};
    const size_t back = before[below(COUNT(before))] / alignment * alignment;
    const size_t offset = (used + MARGINS + back + PAGE - 1) / PAGE * PAGE - back;
    char *start = (size < PAGE * 16 && below(6) == 0 ? plain : heap) + offset;
    used = offset + size + MARGIN;
    for (char *byte = start - MARGIN; byte < start + size + MARGIN; byte++) {
        *byte = '#';
    }
    return start;
}

APART static char *place(size_t size) {
    return place_aligned(size, 1);
}

/// A placed string of `length` random characters from `alphabet`.
APART static char *text_of(const char *alphabet, size_t length) {
    char *text = place(length + 1);
    const size_t letters = strlen(alphabet);
    for (size_t i = 0; i < length; i++) {
        text[i] = alphabet[below(letters)];
    }
    text[length] = 0;
    return text;
}

/// A placed copy of a string.
APART static char *placed(const char *text) {
    return strcpy(place(strlen(text) + 1), text);
}

/// The body of `main`, whose argument is the seed.
APART static int repeat(char **arguments, int rounds, void (*round)(void)) {
    random_state = strtoull(arguments[1], NULL, 10);
    while (rounds-- > 0) {
        round();
    }
    for (int line = 0; line < MOST_LINES; line++) {
        if (digests[line]) {
            printf("line %d: %016llx\n", line, (unsigned long long)digests[line]);
        }
    }
    return 0;
}

#endif
