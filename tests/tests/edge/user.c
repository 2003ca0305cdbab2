// Calls a library through a user's summaries.
#include "common.h"
#include "library.h"

APART static void buffers(void) {
    const size_t count = 1 + any_length() / 8;
    struct point *points = ARRAY(struct point, count);
    points[count - 1].x = (long)below(1000);
    SEE(sum(points, (int)count));
    mirror(&points[count - 1]), SEE_BYTES(points, count * sizeof *points);

    int *cells = ARRAY(int, count);
    SEE(fill_half(cells, count)), SEE_BYTES(cells, count * sizeof *cells);
    char *bytes = place(count);
    size_t *size = NEW(size_t);
    *size = count;
    halve(bytes, size), SEE(*size), SEE_BYTES(bytes, count);
}

static void strings(void) {
    static int (*volatile const indirect)(char *, size_t, const char *, ...) = say;
    const size_t length = any_length();
    char *text = text_of("abcdefg,", length), *to = place(length), **texts = ARRAY(char *, 3);
    SEE(say(to, length, placed("%d %s"), 1, text)), SEE_BYTES(to, length);
    SEE(indirect(to, length, "%.3s %f", text, 2.0)), SEE_BYTES(to, length);

    struct iovec *parts = ARRAY(struct iovec, 2);
    parts[0] = (struct iovec){text, length}, parts[1] = (struct iovec){to, length};
    SEE(count_commas(parts, 2));
    texts[0] = split(text, &texts[1]), texts[2] = NULL;
    SEE_AT(texts[0], text), SEE_AT(texts[1], text), SEE_BYTES(text, length + 1);
    SEE(measure(texts));
    remember(text), SEE_TEXT(recall());
}

static void everything(void) {
    buffers();
    strings();
}

int main(int count, char **arguments) {
    MUST(count == 2);
    return repeat(arguments, 200, everything);
}
