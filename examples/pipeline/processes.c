// The pipeline on plain Linux: four processes around shared memory, in which nothing is copied.
// Each wakes the next with a futex, and the last wakes the first's caller.
//
//     plain < FRAMES > RESULTS

#include "pipeline.h"
#include <err.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct {
    sem_t turn[STAGES + 1];
    struct frame frame;
} *shared;

static void *share(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(2, "cannot share memory");
    return memory;
}

static _Noreturn void serve(enum stage stage, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
        while (sem_wait(&shared->turn[stage]) == 0) {
            run_stage(stage, &shared->frame);
            sem_post(&shared->turn[stage + 1]);
        }
    }
    _exit(1);
}

struct ends start_pipeline(char **arguments, size_t pixels) {
    if (arguments[0])
        errx(2, "usage: plain < FRAMES > RESULTS");
    uint8_t *input = share(INPUT_BYTES * pixels), *output = share(OUTPUT_BYTES * pixels);
    shared = share(sizeof *shared);
    shared->frame = (struct frame){0, 0, input, share(WORK_BYTES * pixels), output};
    for (int i = 0; i <= STAGES; i++)
        sem_init(&shared->turn[i], 1, 0);

    pid_t parent = getpid();
    for (enum stage stage = ENTRY; stage < STAGES; stage++) {
        pid_t child = fork();
        if (child < 0)
            err(2, "cannot start a stage");
        if (child == 0)
            serve(stage, parent);
    }
    return (struct ends){input, output};
}

void run_pipeline(size_t width, size_t height) {
    shared->frame.width = width;
    shared->frame.height = height;
    if (sem_post(&shared->turn[ENTRY]) != 0 || sem_wait(&shared->turn[STAGES]) != 0)
        err(2, "cannot run the stages");
}
