/* What a kernel gives `main.c`, and gets from it. */
#ifndef KERNEL_H
#define KERNEL_H

#include <ringfort.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Allocates an input. With -DUNANNOTATED, only the heap rules can put it in a store. */
#ifdef UNANNOTATED
#define INPUT(size) checked(malloc(size))
#else
#define INPUT(size) checked(RINGFORT_IN(paged, malloc(size)))
#endif

static inline __attribute__((always_inline)) void *checked(void *block) {
    if (block == NULL) {
        abort();
    }
    return block;
}

/* Returns `value`, which the compiler then cannot know, as if it had come from the input. */
int given(int value);
uint32_t draw(void);

/* Makes the inputs. This is not timed. */
void prepare(void);
/* Does the work once, and returns a checksum of the result. */
uint64_t compute(void);

#endif
