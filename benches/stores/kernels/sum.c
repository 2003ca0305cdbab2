/* Adds up 16 MB of numbers. No loop does less for each byte. */
#include "kernel.h"

static uint32_t *numbers;
static size_t count;

void prepare(void) {
    count = given(4000000);
    numbers = INPUT(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = draw();
    }
}

uint64_t compute(void) {
    uint64_t total = 0;
    for (uint32_t pass = 0; pass < 8; pass++) {
        for (size_t i = 0; i < count; i++) {
            total += numbers[i] ^ pass;
        }
    }
    return total;
}
