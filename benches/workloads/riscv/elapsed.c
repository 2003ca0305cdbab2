// Runs a command, and prints on standard error the nanoseconds from before its start to after its
// end. On a machine that counts and is never idle, those are its instructions in every mode.

#include <err.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct timespec start, end;
    int status = 0;
    if (argc < 2) {
        errx(2, "no command is named");
    }
    clock_gettime(CLOCK_MONOTONIC, &start);
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], argv + 1);
        err(1, "%s", argv[1]);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        errx(1, "%s failed, with wait status %d", argv[1], status);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    fprintf(stderr, "%ld\n",
            (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    return 0;
}
