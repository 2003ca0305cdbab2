/* Smooths a grid of 1,000 by 1,000 numbers, from each cell's four neighbours. */
#include "kernel.h"

static double *grid, *next;
static int side;

void prepare(void) {
    side = given(1000);
    grid = INPUT(sizeof(double) * side * side);
    next = INPUT(sizeof(double) * side * side);
    for (int i = 0; i < side * side; i++) {
        grid[i] = next[i] = draw() % 1000;
    }
}

static void smooth(const double *from, double *to, int n) {
    for (int y = 1; y < n - 1; y++) {
        for (int x = 1; x < n - 1; x++) {
            to[y * n + x] = 0.25 * (from[(y - 1) * n + x] + from[(y + 1) * n + x] +
                                    from[y * n + x - 1] + from[y * n + x + 1]);
        }
    }
}

uint64_t compute(void) {
    for (int step = 0; step < 8; step++) {
        smooth(grid, next, side);
        smooth(next, grid, side);
    }
    return (uint64_t)(grid[side * side / 2 + side / 2] * 1e6);
}
