/* Threads own alternate words of the same blocks, and a child process has a copy of its own. */
#include <pthread.h>
#include <ringfort.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef STORE
#define STORE oram
#endif

enum { THREADS = 4, LENGTH = 25, ROUNDS = 20 };

static struct {
    long columns[LENGTH][THREADS];
    long rows[THREADS][LENGTH];
    atomic_long turns;
    pthread_mutex_t lock;
    long guarded;
} shared RINGFORT_STORE(STORE);

static void *work(void *argument) {
    const long own = (long)argument;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LENGTH; i++) {
            shared.columns[i][own] += i + own;
        }
        for (int i = 0; i < LENGTH; i++) {
            shared.rows[own][i] += i * own;
        }
        shared.turns++;
        pthread_mutex_lock(&shared.lock);
        shared.guarded += own;
        pthread_mutex_unlock(&shared.lock);
    }
    return NULL;
}

static void run(const char *who) {
    pthread_t threads[THREADS];
    for (long own = 0; own < THREADS; own++) {
        pthread_create(&threads[own], NULL, work, (void *)own);
    }
    for (int own = 0; own < THREADS; own++) {
        pthread_join(threads[own], NULL);
    }
    unsigned long sum = 0;
    for (int i = 0; i < LENGTH * THREADS; i++) {
        sum = sum * 3 + shared.columns[i / THREADS][i % THREADS] +
              shared.rows[i / LENGTH][i % LENGTH];
    }
    printf("%s %lu %ld %ld\n", who, sum, (long)shared.turns, shared.guarded);
    fflush(stdout);
}

int main(void) {
    run("first");
    if (fork() == 0) {
        run("child");
        return 0;
    }
    int status = 1;
    wait(&status);
    run("parent");
    return status != 0;
}
