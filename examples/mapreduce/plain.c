// Word count on plain Linux, in forked processes, with a pipe to each reducer.
//
//     plain REDUCERS FILE...
//
// Each file has a mapper. Reducer N writes the file part-N.

#include "words.h"
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// A pipe never splits a write of this many entries.
enum { BATCH = PIPE_BUF / sizeof(struct entry) };

static struct table table;
static int pipes[MAX_REDUCERS];

static _Noreturn void map(const char *path, size_t reducers) {
    if (!freopen(path, "r", stdin))
        err(1, "%s", path);
    count_input(&table);
    struct entry *part = calloc(table.used + 1, sizeof *part);
    if (!part)
        err(1, "cannot hold a part");
    for (size_t i = 0; i < reducers; i++) {
        size_t count = select_part(&table, i, reducers, part);
        for (size_t sent = 0; sent < count; sent += BATCH) {
            size_t batch = count - sent < BATCH ? count - sent : BATCH;
            if (write(pipes[i], part + sent, batch * sizeof *part) < 0)
                err(1, "cannot send a part");
        }
    }
    exit(0);
}

static _Noreturn void reduce(size_t number, int source) {
    char path[32];
    snprintf(path, sizeof path, "part-%zu", number);
    if (!freopen(path, "w", stdout))
        err(1, "%s", path);
    for (size_t i = 0; i <= number; i++)
        close(pipes[i]);
    struct entry batch[BATCH];
    for (ssize_t size; (size = read(source, batch, sizeof batch)) > 0;)
        add_entries(&table, batch, size / sizeof *batch);
    print_counts(&table);
    exit(0);
}

static int is_new_child(void) {
    pid_t child = fork();
    if (child < 0)
        err(2, "cannot start a worker");
    return child == 0;
}

int main(int argc, char **argv) {
    if (argc < 3)
        errx(2, "usage: plain REDUCERS FILE...");
    size_t reducers = parse_count(argv[1], MAX_REDUCERS);
    remove_parts_from(reducers);
    for (size_t i = 0; i < reducers; i++) {
        int ends[2];
        if (pipe(ends) != 0)
            err(2, "cannot make a pipe");
        pipes[i] = ends[1];
        if (is_new_child())
            reduce(i, ends[0]);
        close(ends[0]);
    }
    for (int i = 2; i < argc; i++)
        if (is_new_child())
            map(argv[i], reducers);
    for (size_t i = 0; i < reducers; i++)
        close(pipes[i]);

    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed ? 2 : 0;
}
