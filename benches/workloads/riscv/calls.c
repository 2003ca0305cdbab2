// Prints the nanoseconds that one exchange takes, of the kind that the first argument names. On a
// machine that counts and is never idle, those are its instructions in every mode.

#include <err.h>
#include <ringfort_services.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "line %d", __LINE__))

static struct ringfort_message message;
static uint64_t server;
static int orders[2], answers[2];
static char *source, *target;
static size_t size;

// The work of every server: it counts the exchange, and marks the end of any pages.
static void work(void) {
    message.words[0]++;
    if (message.relay) {
        ((uint64_t *)message.relay)[(message.relay_size / 8) - 1] = message.words[0];
    }
}

static void serve(void) {
    MUST(ringfort_serve("counter") == 0 && ringfort_receive(&message, 0) == 0);
    for (;;) {
        work();
        MUST(ringfort_reply_and_receive(&message) == 0);
    }
}

static void call(void) {
    MUST(ringfort_call(server, &message) == 0);
}

static void begin_and_collect(void) {
    MUST(ringfort_collect(ringfort_begin_call(server, &message), &message, 0) == 0);
}

static void through_pipes(void) {
    MUST(write(orders[1], message.words, sizeof message.words) == sizeof message.words);
    MUST(read(answers[0], message.words, sizeof message.words) == sizeof message.words);
}

static void start_process(void) {
    MUST(pipe(orders) == 0 && pipe(answers) == 0);
    if (fork() == 0) {
        MUST(close(orders[1]) == 0);
        while (read(orders[0], message.words, sizeof message.words) == sizeof message.words) {
            work();
            MUST(write(answers[1], message.words, sizeof message.words) == sizeof message.words);
        }
        _exit(0);
    }
}

static void copy(void) {
    memcpy(target, source, size);
    __asm__ volatile("" : : : "memory");
    work();
}

static int64_t now(void) {
    struct timespec time;
    MUST(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return (time.tv_sec * 1000000000) + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        serve();
    }
    uint64_t rounds = strtoul(argv[2], NULL, 10);
    void (*exchange)(void) = strcmp(argv[1], "call") == 0 ? call : begin_and_collect;
    size = strtoul(argv[3], NULL, 10);
    if (strcmp(argv[1], "pipe") == 0) {
        start_process();
        exchange = through_pipes;
    } else if (strcmp(argv[1], "copy") == 0) {
        MUST((source = ringfort_new_region(size)) && (target = ringfort_new_region(size)));
        exchange = copy;
    } else {
        MUST(ringfort_find("counter", NULL, NULL, &server) == 0);
        MUST(size == 0 || (message.relay = ringfort_new_region(size)));
    }
    exchange();
    int64_t start = now();
    for (uint64_t round = 0; round < rounds; round++) {
        exchange();
    }
    int64_t elapsed = now() - start;
    MUST(rounds > 0 && message.words[0] == rounds + 1);
    MUST(!message.relay || ((uint64_t *)message.relay)[(size / 8) - 1] == rounds + 1);
    printf("%lu\n", (uint64_t)elapsed / rounds);
    return 0;
}
