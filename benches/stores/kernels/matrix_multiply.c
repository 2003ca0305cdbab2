/* Multiplies two 500 by 500 matrices in the plainest order, which walks one down its columns. */
#include "kernel.h"

static int *a, *b, *product;
static int n;

void prepare(void) {
    n = given(500);
    a = INPUT(sizeof(int) * n * n);
    b = INPUT(sizeof(int) * n * n);
    product = INPUT(sizeof(int) * n * n);
    for (int i = 0; i < n * n; i++) {
        a[i] = (int)(draw() % 100);
        b[i] = (int)(draw() % 100);
    }
}

static void multiply(const int *left, const int *right, int *out, int size) {
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++) {
            int sum = 0;
            for (int k = 0; k < size; k++) {
                sum += left[i * size + k] * right[k * size + j];
            }
            out[i * size + j] = sum;
        }
    }
}

uint64_t compute(void) {
    multiply(a, b, product, n);
    uint64_t checksum = 0;
    for (int i = 0; i < n * n; i++) {
        checksum = checksum * 31 + product[i];
    }
    return checksum;
}
