// Harmony's SVM workload: trains LIBSVM on 10,000 rows of 128 features, then tests the model.
//
// The rows take 20 MiB and LIBSVM's default kernel cache at most 100 MiB, far below the 688 MiB
// of Harmony's Table V. Even the whole kernel matrix would be only 381 MiB.

#include <libsvm/svm.h>

#include "workload.h"

enum { ROWS = 10000, FEATURES = 128, TEST_ROWS = 1000 };

// Draws a row from one of two overlapping clouds, and returns which: 1 or -1.
static double draw(struct random *random, struct svm_node row[FEATURES + 1]) {
    double label = random_below(random, 2) == 0 ? 1 : -1;
    for (int i = 0; i < FEATURES; i++) {
        double noise = (2 * random_unit(random)) - 1;
        row[i] = (struct svm_node){.index = i + 1, .value = noise + (0.1 * label)};
    }
    row[FEATURES] = (struct svm_node){.index = -1};
    return label;
}

static void stay_quiet(const char *progress) {
    (void)progress;
}

int main(int argc, char **argv) {
    size_t rows = scaled(ROWS, parse_percent(argc, argv, 1));
    struct random random = {1};
    struct svm_node *cells = allocate(rows * (FEATURES + 1), sizeof *cells);
    struct svm_problem problem = {
        .l = (int)rows,
        .y = allocate(rows, sizeof(double)),
        .x = (struct svm_node **)allocate(rows, sizeof(struct svm_node *)),
    };
    for (size_t i = 0; i < rows; i++) {
        problem.x[i] = &cells[i * (FEATURES + 1)];
        problem.y[i] = draw(&random, problem.x[i]);
    }

    // The defaults of svm-train.
    const struct svm_parameter parameter = {
        .svm_type = C_SVC,
        .kernel_type = RBF,
        .gamma = 1.0 / FEATURES,
        .cache_size = 100,
        .eps = 1e-3,
        .C = 1,
        .shrinking = 1,
    };
    const char *complaint = svm_check_parameter(&problem, &parameter);
    require(complaint == NULL, complaint);
    svm_set_print_string_function(stay_quiet);
    struct svm_model *model = svm_train(&problem, &parameter);

    int right = 0;
    for (int i = 0; i < TEST_ROWS; i++) {
        struct svm_node row[FEATURES + 1];
        double label = draw(&random, row);
        right += svm_predict(model, row) == label;
    }
    require(right > TEST_ROWS * 3 / 4, "the model has not learnt the two classes");
    printf("svm: %d support vectors, %d of %d right\n", svm_get_nr_sv(model), right, TEST_ROWS);
    svm_free_and_destroy_model(&model);
    free((void *)problem.x);
    free(problem.y);
    free(cells);
    return 0;
}
