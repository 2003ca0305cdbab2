// The work of the four stages, which is the same machine code in enclaves and in processes.

#ifndef FILTERS_H
#define FILTERS_H

#include <stddef.h>
#include <stdint.h>

enum stage { ENTRY, RESIZE, ROTATE, ERODE, STAGES };

enum { MIN_SIDE = 2, MAX_SIDE = 8192 };

// The bytes that each buffer of a frame needs, for each pixel of its input.
enum { INPUT_BYTES = 3, WORK_BYTES = 2, OUTPUT_BYTES = 1 };

// The words of a call to an enclave, and of its reply. The error is 0 or an errno.
enum { WIDTH, HEIGHT, ERROR };

struct frame {
    size_t width, height; // of the input
    const uint8_t *input; // in colour; only ENTRY reads it, and each byte once
    uint8_t *work;        // passes from stage to stage
    uint8_t *output;      // in grey; only ERODE writes it, and never reads it
};

static inline int is_side(size_t side) {
    return side >= MIN_SIDE && side <= MAX_SIDE;
}

static inline size_t resized(size_t side) {
    return side * 3 / 4;
}

void run_stage(enum stage stage, const struct frame *frame);

#endif
