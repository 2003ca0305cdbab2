// Work that keeps integer and floating-point state in registers, and makes no system call.

#include <stdint.h>

static inline uint64_t churn(void) {
    uint64_t bits = 1;
    double sum = 0;
    for (int round = 0; round < 5000000; round++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        sum += (double)(bits >> 40);
    }
    return bits ^ (uint64_t)sum;
}
