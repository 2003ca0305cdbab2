// The scheduler of a word count in enclaves, which it forks from one template.
//
//     wordcount [--create] WORKER REDUCERS FILE...
//
// Each file has a mapper. Reducer N writes the file part-N. With --create there is no template, and
// each worker is loaded and measured by itself. The time that it prints leaves out the template's.

#include "../hosting.h"
#include "words.h"
#include <fcntl.h>
#include <string.h>
#include <time.h>

enum { MAX_MAPPERS = 256, NAME_ROOM = 48 };

static struct contents runtime, program;
static struct ringfort_host_template *template;

static struct ringfort_host_enclave *start_worker(char *command[], int input, int output) {
    struct ringfort_host_enclave *worker;
    if (template)
        check(ringfort_host_fork(&worker, template));
    else
        worker = create(runtime, program);
    start(worker, command, input, output);
    return worker;
}

static void finish_worker(struct ringfort_host_enclave *worker) {
    int status;
    check(ringfort_host_wait(worker, &status));
    if (status != 0)
        errx(2, "a worker failed");
    ringfort_host_free(worker);
}

static int open_file(const char *path, int flags) {
    int file = open(path, flags, 0666);
    if (file < 0)
        err(2, "%s", path);
    return file;
}

static void run_job(char **paths, size_t mappers, size_t reducers) {
    struct ringfort_host_enclave *mapper[MAX_MAPPERS], *reducer[MAX_REDUCERS];
    int texts[MAX_MAPPERS];
    for (size_t i = 0; i < mappers; i++)
        texts[i] = open_file(paths[i], O_RDONLY);

    char names[MAX_REDUCERS][NAME_ROOM], part[NAME_ROOM], parts[NAME_ROOM];
    char *map[2 + MAX_REDUCERS + 1] = {"worker", "map"};
    snprintf(parts, sizeof parts, "%zu", mappers);
    for (size_t i = 0; i < reducers; i++) {
        // A name is the whole machine's, so it has this host's number in it.
        snprintf(names[i], NAME_ROOM, "reducer-%d-%zu", getpid(), i);
        snprintf(part, sizeof part, "part-%zu", i);
        char *reduce[] = {"worker", "reduce", names[i], parts, NULL};
        int counts = open_file(part, O_WRONLY | O_CREAT | O_TRUNC);
        reducer[i] = start_worker(reduce, STDIN_FILENO, counts);
        check(ringfort_host_await_server(reducer[i]));
        map[2 + i] = names[i];
    }
    for (size_t i = 0; i < mappers; i++)
        mapper[i] = start_worker(map, texts[i], STDOUT_FILENO);

    for (size_t i = 0; i < mappers; i++)
        finish_worker(mapper[i]);
    for (size_t i = 0; i < reducers; i++)
        finish_worker(reducer[i]);
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    int creates = argc > 1 && strcmp(argv[1], "--create") == 0;
    argc -= creates, argv += creates;
    if (argc < 4 || argc - 3 > MAX_MAPPERS)
        errx(2, "usage: wordcount [--create] WORKER REDUCERS FILE... (up to %d)", MAX_MAPPERS);
    size_t reducers = parse_count(argv[2], MAX_REDUCERS);
    remove_parts_from(reducers);
    runtime = contents_of(RUNTIME);
    program = contents_of(argv[1]);
    // A development key signs the manifest. A service would pass its owner's.
    if (!creates)
        check(ringfort_host_load_template(&template, runtime.bytes, runtime.size, program.bytes,
                                          program.size, NULL, 0, 0));

    double started = milliseconds();
    run_job(argv + 3, argc - 3, reducers);
    printf("%.3f ms\n", milliseconds() - started);
    return 0;
}
