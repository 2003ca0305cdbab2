// Reads frames in colour from standard input (binary PPM, one after another), and writes them grey,
// resized, rotated and eroded to standard output (binary PGM). None may be larger than the first.

#include "pipeline.h"
#include <ctype.h>
#include <err.h>
#include <stdio.h>

// Reads a number of a header, and the one space after it. Gives 0 if there is none.
static size_t read_number(void) {
    size_t number = 0;
    int next = getchar();
    for (int in_comment = 0; next != EOF && (in_comment || next == '#' || isspace(next));) {
        in_comment = next == '#' || (in_comment && next != '\n');
        next = getchar();
    }
    for (; isdigit(next) && number <= MAX_SIDE; next = getchar())
        number = number * 10 + (next - '0');
    return isspace(next) ? number : 0;
}

int main(int argc, char **argv) {
    (void)argc;
    struct ends ends = {0};
    size_t room = 0;
    for (int first; (first = getchar()) != EOF;) {
        if (first != 'P' || getchar() != '6')
            errx(2, "the input is not binary PPM");
        size_t width = read_number(), height = read_number(), pixels = width * height;
        if (!is_side(width) || !is_side(height) || read_number() != 255)
            errx(2, "a frame needs %d to %d pixels a side, and 255 levels", MIN_SIDE, MAX_SIDE);
        if (room == 0) {
            room = pixels;
            ends = start_pipeline(argv + 1, room);
        }
        if (pixels > room)
            errx(2, "a frame is larger than the first");
        if (fread(ends.input, INPUT_BYTES, pixels, stdin) != pixels)
            errx(2, "a frame is cut short");

        run_pipeline(width, height);

        printf("P5\n%zu %zu\n255\n", resized(height), resized(width));
        fwrite(ends.output, resized(height), resized(width), stdout);
        if (fflush(stdout) != 0 || ferror(stdout))
            err(2, "cannot write a frame");
    }
    if (room == 0)
        errx(2, "standard input has no frame");
    return 0;
}
