/* The means and the covariance matrix of 400 rows of 1,500 numbers. */
#include "kernel.h"

static int **matrix;
static int **covariance;
static int *mean;
static int rows, columns;

void prepare(void) {
    rows = given(400);
    columns = given(1500);
    matrix = INPUT(rows * sizeof *matrix);
    covariance = checked(malloc(rows * sizeof *covariance));
    mean = checked(malloc(rows * sizeof *mean));
    for (int i = 0; i < rows; i++) {
        matrix[i] = INPUT(columns * sizeof(int));
        covariance[i] = checked(malloc(rows * sizeof(int)));
        for (int k = 0; k < columns; k++) {
            matrix[i][k] = (int)(draw() % 100);
        }
    }
}

uint64_t compute(void) {
    for (int i = 0; i < rows; i++) {
        int sum = 0;
        for (int k = 0; k < columns; k++) {
            sum += matrix[i][k];
        }
        mean[i] = sum / columns;
    }
    const int degrees = columns > 1 ? columns - 1 : 1;
    uint64_t checksum = 0;
    for (int i = 0; i < rows; i++) {
        for (int j = i; j < rows; j++) {
            int sum = 0;
            for (int k = 0; k < columns; k++) {
                sum += (matrix[i][k] - mean[i]) * (matrix[j][k] - mean[j]);
            }
            covariance[i][j] = covariance[j][i] = sum / degrees;
            checksum = checksum * 31 + covariance[i][j];
        }
    }
    return checksum;
}
