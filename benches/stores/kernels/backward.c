/* Walks one array backwards and another forwards, with an unsigned index. */
#include "kernel.h"

static float *from, *to;
static unsigned count;

void prepare(void) {
    count = given(2000003);
    from = INPUT(count * sizeof *from);
    to = INPUT(count * sizeof *to);
    for (unsigned i = 0; i < count; i++) {
        from[i] = (float)(draw() % 100);
        to[i] = 0;
    }
}

uint64_t compute(void) {
    for (int pass = 0; pass < 10; pass++) {
        for (unsigned i = 0; i < count; i++) {
            to[i] = 0.5F * to[i] + from[count - 1 - i];
        }
    }
    return (uint64_t)(to[count / 3] * 1000);
}
