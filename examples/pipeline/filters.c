#include "filters.h"

// The luma of ITU-R BT.601.
static void to_grey(const uint8_t *from, uint8_t *to, size_t pixels) {
    for (size_t i = 0; i < pixels; i++, from += 3)
        to[i] = (77 * from[0] + 150 * from[1] + 29 * from[2] + 128) >> 8;
}

// To three quarters. A new pixel is the mean of the area that it covers, in four old ones.
static void resize(const uint8_t *from, uint8_t *to, size_t width, size_t height) {
    for (size_t y = 0; y < resized(height); y++) {
        const uint8_t *upper = from + y * 4 / 3 * width, *lower = upper + width;
        size_t down = y % 3 + 1;
        for (size_t x = 0; x < resized(width); x++) {
            size_t at = x * 4 / 3, right = x % 3 + 1;
            size_t top = upper[at] * (4 - right) + upper[at + 1] * right;
            size_t bottom = lower[at] * (4 - right) + lower[at + 1] * right;
            *to++ = (top * (4 - down) + bottom * down + 8) / 16;
        }
    }
}

// A quarter turn, clockwise.
static void rotate(const uint8_t *from, uint8_t *to, size_t width, size_t height) {
    for (size_t x = 0; x < width; x++)
        for (size_t y = height; y > 0; y--)
            *to++ = from[(y - 1) * width + x];
}

static uint8_t darkest(uint8_t a, uint8_t b, uint8_t c) {
    uint8_t darker = a < b ? a : b;
    return darker < c ? darker : c;
}

// Each pixel becomes the darkest of the 3 x 3 around it.
static void erode(const uint8_t *from, uint8_t *to, size_t width, size_t height) {
    for (size_t y = 0; y < height; y++) {
        const uint8_t *row = from + y * width;
        const uint8_t *above = y > 0 ? row - width : row;
        const uint8_t *below = y + 1 < height ? row + width : row;
        uint8_t middle = darkest(above[0], row[0], below[0]), left = middle;
        for (size_t x = 1; x < width; x++) {
            uint8_t right = darkest(above[x], row[x], below[x]);
            *to++ = darkest(left, middle, right);
            left = middle;
            middle = right;
        }
        *to++ = darkest(left, middle, middle);
    }
}

void run_stage(enum stage stage, const struct frame *frame) {
    size_t width = frame->width, height = frame->height;
    uint8_t *front = frame->work, *back = front + width * height;
    if (stage == ENTRY)
        to_grey(frame->input, front, width * height);
    else if (stage == RESIZE)
        resize(front, back, width, height);
    else if (stage == ROTATE)
        rotate(back, front, resized(width), resized(height));
    else
        erode(front, frame->output, resized(height), resized(width));
}
