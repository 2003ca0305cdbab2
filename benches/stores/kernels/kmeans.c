/* Three rounds of k-means: 20,000 points in three dimensions, each allocated alone, and 100 means.
 */
#include "kernel.h"

#include <limits.h>

static int **points;
static int **means;
static int *clusters;
static int point_count, mean_count, dimensions;

void prepare(void) {
    point_count = given(20000);
    mean_count = given(100);
    dimensions = given(3);
    points = INPUT(point_count * sizeof *points);
    for (int i = 0; i < point_count; i++) {
        points[i] = INPUT(dimensions * sizeof(int));
        for (int d = 0; d < dimensions; d++) {
            points[i][d] = (int)(draw() % 1000);
        }
    }
    means = checked(malloc(mean_count * sizeof *means));
    for (int m = 0; m < mean_count; m++) {
        means[m] = checked(malloc(dimensions * sizeof(int)));
    }
    clusters = checked(malloc(point_count * sizeof *clusters));
}

static int distance(const int *a, const int *b) {
    int sum = 0;
    for (int d = 0; d < dimensions; d++) {
        sum += (a[d] - b[d]) * (a[d] - b[d]);
    }
    return sum;
}

static void assign(void) {
    for (int i = 0; i < point_count; i++) {
        int least = INT_MAX;
        int nearest = 0;
        for (int m = 0; m < mean_count; m++) {
            int apart = distance(points[i], means[m]);
            if (apart < least) {
                least = apart;
                nearest = m;
            }
        }
        clusters[i] = nearest;
    }
}

static void move_means(void) {
    int *sum = checked(malloc(dimensions * sizeof *sum));
    for (int m = 0; m < mean_count; m++) {
        int members = 0;
        for (int d = 0; d < dimensions; d++) {
            sum[d] = 0;
        }
        for (int i = 0; i < point_count; i++) {
            if (clusters[i] == m) {
                for (int d = 0; d < dimensions; d++) {
                    sum[d] += points[i][d];
                }
                members++;
            }
        }
        for (int d = 0; members > 0 && d < dimensions; d++) {
            means[m][d] = sum[d] / members;
        }
    }
    free(sum);
}

uint64_t compute(void) {
    for (int m = 0; m < mean_count; m++) {
        for (int d = 0; d < dimensions; d++) {
            means[m][d] = points[m][d];
        }
    }
    for (int round = 0; round < 3; round++) {
        assign();
        move_means();
    }
    uint64_t checksum = 0;
    for (int i = 0; i < point_count; i++) {
        checksum = checksum * 31 + clusters[i];
    }
    return checksum;
}
