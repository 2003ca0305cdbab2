// Servers that send their own requests to stop, to their parent (the recorder) or to its group.
#include "program.h"

#include <signal.h>

static volatile sig_atomic_t received;

static void count(int signal) {
    received += signal == SIGTERM;
}

static void serve_forever(void) {
    for (;;) {
        pause();
    }
}

// Exits with 0 only if the signal comes once, however long a second might take to be passed on.
static void ask_and_count(pid_t target) {
    signal(SIGTERM, count);
    kill(target, SIGTERM);
    while (received == 0) {
        usleep(1000);
    }
    usleep(400000);
    CHECK(received == 1);
}

static void counts_recorder(void) {
    ask_and_count(getppid());
}

static void counts_group(void) {
    ask_and_count(0);
}

static void dies(void) {
    touch(map(1001), 1001);
    kill(0, SIGINT);
    serve_forever();
}

static void crashes(void) {
    ask_and_count(getppid());
    _exit(3);
}

static void ignores(void) {
    signal(SIGINT, SIG_IGN);
    for (;;) {
        kill(getppid(), SIGINT);
        usleep(200000);
    }
}

static void leaves_daemon(void) {
    pid_t recorder = getppid();
    if (fork() == 0) {
        CHECK(setsid() > 0 && kill(recorder, SIGHUP) == 0);
    }
    serve_forever();
}

int main(int argc, char **argv) {
    return play(argc, argv,
                (struct scene[]){{"counts-recorder", counts_recorder},
                                 {"counts-group", counts_group},
                                 {"dies", dies},
                                 {"crashes", crashes},
                                 {"ignores", ignores},
                                 {"leaves-daemon", leaves_daemon},
                                 {0}});
}
