// Ways to start and end threads and processes.
#include "program.h"

#include <signal.h>
#include <spawn.h>

#define SELF "/proc/thread-self/exe"

static pthread_barrier_t all_started;
static pthread_t first_thread;

static void *meet(void *unused) {
    pthread_barrier_wait(&all_started);
    return unused;
}

static void *meet_and_stay(void *unused) {
    touch(map(1002), 100);
    meet(unused);
    for (;;) {
        pause();
    }
}

static void start_eight(void *(*body)(void *), pthread_t *threads) {
    pthread_barrier_init(&all_started, NULL, 9);
    for (int i = 0; i < 8; i++) {
        threads[i] = start_thread(body);
    }
}

static void run_eight(void *(*body)(void *)) {
    pthread_t threads[8];
    start_eight(body, threads);
    meet(NULL);
    for (int i = 0; i < 8; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void threads(void) {
    run_eight(meet);
}

// Each thread is soon given addresses that another has just freed or moved out of.
static void *churn(void *unused) {
    meet(unused);
    for (int round = 0; round < 300; round++) {
        char *moved = mremap(touch(map(17), 17), 17 * PAGE, 41 * PAGE, MREMAP_MAYMOVE);
        CHECK(moved != MAP_FAILED);
        unmap(moved, 41);
    }
    return unused;
}

static void race(void) {
    run_eight(churn);
}

static void leave_threads(void) {
    pthread_t threads[8];
    start_eight(meet_and_stay, threads);
    meet(NULL);
}

static void crash(void) {
    leave_threads();
    raise(SIGKILL);
}

static void leaf(void) {
    touch(map(1003), 700);
}

static void *outlive(void *unused) {
    pthread_join(first_thread, NULL);
    char *old = touch(map(4001), 4001);
    leaf();
    unmap(old, 4001);
    return unused;
}

static void first_thread_leaves(void) {
    first_thread = pthread_self();
    start_thread(outlive);
    pthread_exit(NULL);
}

static void *exec_leaf(void *unused) {
    touch(map(1001), 900);
    execl(SELF, "family", "leaf", NULL);
    return unused;
}

static void thread_execs(void) {
    leave_threads();
    pthread_join(start_thread(exec_leaf), NULL);
}

static void forks(void) {
    char *inherited = touch(map(1001), 200);
    pid_t child = fork();
    if (child == 0) {
        touch(inherited, 500);
        _exit(0);
    }
    await_success(child);
}

static void spawns(void) {
    pid_t child = 0;
    CHECK(posix_spawn(&child, SELF, NULL, NULL, (char *[]){"family", "leaf", NULL}, environ) == 0);
    await_success(child);
    touch(map(1001), 200);
}

static void *fork_often(void *unused) {
    meet(unused);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) {
            _exit(0);
        }
        await_success(child);
    }
    return unused;
}

static void fork_storm(void) {
    run_eight(fork_often);
}

// The children wait until their parent has gone.
static void daemons(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            char byte = 0;
            CHECK(setsid() > 0 && close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
            touch(map(1001), 20);
            _exit(0);
        }
    }
}

static void job_control(void) {
    pid_t child = fork();
    if (child == 0) {
        _exit(raise(SIGSTOP));
    }
    int status = 0;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(50000);
    CHECK(waitpid(child, &status, WNOHANG) == 0 && kill(child, SIGCONT) == 0);
    await_success(child);
}

static void real_time_signal(void) {
    raise(40);
}

int main(int argc, char **argv) {
    return play(argc, argv,
                (struct scene[]){{"threads", threads},
                                 {"race", race},
                                 {"leave-threads", leave_threads},
                                 {"crash", crash},
                                 {"leaf", leaf},
                                 {"first-thread-leaves", first_thread_leaves},
                                 {"thread-execs", thread_execs},
                                 {"forks", forks},
                                 {"spawns", spawns},
                                 {"fork-storm", fork_storm},
                                 {"daemons", daemons},
                                 {"job-control", job_control},
                                 {"real-time-signal", real_time_signal},
                                 {0}});
}
