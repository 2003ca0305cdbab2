/* The five sums of a least-squares line through 12 million points. */
#include "kernel.h"

struct point {
    signed char x, y;
};

static struct point *points;
static int count;

void prepare(void) {
    count = given(12000000);
    points = INPUT(count * sizeof *points);
    for (int i = 0; i < count; i++) {
        points[i].x = (signed char)draw();
        points[i].y = (signed char)draw();
    }
}

uint64_t compute(void) {
    long long x = 0;
    long long y = 0;
    long long xx = 0;
    long long yy = 0;
    long long xy = 0;
    for (int i = 0; i < count; i++) {
        x += points[i].x;
        y += points[i].y;
        xx += points[i].x * points[i].x;
        yy += points[i].y * points[i].y;
        xy += points[i].x * points[i].y;
    }
    return (uint64_t)(x + 3 * y + 5 * xx + 7 * yy + 11 * xy);
}
