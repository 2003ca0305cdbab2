/* Threads and signals over a cache far smaller than their data. */
#include "check.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

enum { MOST_THREADS = 16, ROUNDS = 6 };

static pthread_barrier_t all_started;
static pthread_mutex_t *straddling;
static size_t *total;

static void run_threads(size_t count, void *(*work)(void *)) {
    pthread_t *ids = paged(MOST_THREADS * sizeof *ids);
    pthread_attr_t *attributes = paged(sizeof *attributes);
    size_t size = 0;
    pthread_attr_t plain;
    CHECK(pthread_attr_init(&plain) == 0);
    memcpy(attributes, &plain, sizeof plain);
    CHECK(pthread_attr_setstacksize(attributes, 16 * PAGE) == 0);
    CHECK(pthread_attr_getstacksize(attributes, &size) == 0 && size == 16 * PAGE);
    CHECK(pthread_barrier_init(&all_started, NULL, count) == 0);
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_create(&ids[i], attributes, work, (void *)i) == 0);
    }
    void **result = paged(sizeof *result);
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_join(ids[i], result) == 0 && *result == (void *)i);
    }
}

static void *churn(void *number) {
    size_t *own = paged(2 * MIB);
    own[0] = 1;
    pthread_barrier_wait(&all_started);
    for (size_t round = 0; round < ROUNDS; round++) {
        fill(own, 2 * MIB, (size_t)number + round);
        memmove(own + 3, own, 2 * MIB - 24);
        CHECK(is_filled(own + 3, 2 * MIB - 24, (size_t)number + round));
    }
    free(own);
    return number;
}

static void eight_threads(void) {
    run_threads(8, churn);
}

static void sixteen_threads(void) {
    run_threads(16, churn);
}

static void *count_under_lock(void *number) {
    for (size_t i = 0; i < 5000; i++) {
        CHECK(pthread_mutex_lock(straddling) == 0);
        total[WORDS(PAGE) * (i % 500)]++;
        CHECK(pthread_mutex_unlock(straddling) == 0);
    }
    return number;
}

static void straddling_mutex(void) {
    char *pages = RINGFORT_IN(paged, aligned_alloc(PAGE, 2 * PAGE));
    straddling = (pthread_mutex_t *)(pages + PAGE - 8);
    CHECK(pthread_mutex_init(straddling, NULL) == 0);
    total = paged(500 * PAGE);
    run_threads(4, count_under_lock);
    for (size_t i = 0; i < 500; i++) {
        CHECK(total[WORDS(PAGE) * i] == 40);
    }
}

static pthread_key_t key;

static void late_destructor(void *counter) {
    ++*(size_t *)counter;
}

static void *leave_early(void *number) {
    size_t local[4] RINGFORT_STORE(paged);
    fill(local, sizeof local, 1);
    CHECK(pthread_setspecific(key, total) == 0);
    pthread_exit(number);
}

static void generations(void) {
    total = paged(sizeof *total);
    CHECK(pthread_key_create(&key, late_destructor) == 0);
    for (size_t i = 0; i < 50; i++) {
        run_threads(1, leave_early);
    }
    CHECK(*total == 50);
}

static atomic_size_t ticks;
static _Atomic size_t *tally;
static sigjmp_buf landing;

static void count_tick(int signal, siginfo_t *info, void *context) {
    CHECK(info->si_signo == signal && info->si_code == SI_KERNEL && context != NULL);
    tally[WORDS(PAGE) * (ticks++ % 1024)]++;
}

static void set_timer(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static void storm(void) {
    tally = paged(1024 * PAGE);
    struct sigaction action = {.sa_sigaction = count_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    set_timer(200);
    while (ticks < 3000) {
        run_threads(4, churn);
    }
    CHECK(signal(SIGALRM, SIG_IGN) != SIG_ERR);
    size_t sum = 0;
    for (size_t i = 0; i < 1024; i++) {
        sum += tally[WORDS(PAGE) * i];
    }
    CHECK(sum == ticks);
}

static void jump_out(int signal) {
    size_t local[4] RINGFORT_STORE(paged);
    fill(local, sizeof local, (size_t)signal);
    tally[WORDS(PAGE) * (ticks++ % 1024)] += local[0];
    siglongjmp(landing, 1);
}

/* Each handler may run once, so one that is deferred must not be lost. */
static void jumps(void) {
    tally = paged(1024 * PAGE);
    total = paged(4 * MIB);
    fill(total, 4 * MIB, 7);
    sigsetjmp(landing, 1);
    if (ticks < 500) {
        struct sigaction action = {.sa_handler = jump_out, .sa_flags = SA_RESETHAND};
        struct itimerval once = {{0, 0}, {0, 100}};
        CHECK(sigaction(SIGALRM, &action, NULL) == 0 && setitimer(ITIMER_REAL, &once, NULL) == 0);
        for (;;) {
            CHECK(is_filled(total, 4 * MIB, 7));
        }
    }
    CHECK(is_filled(total, 4 * MIB, 7));
}

/* NOLINTBEGIN(bugprone-signal-handler, cert-msc54-cpp, cert-sig30-c): as crash handlers do. */
static void report_and_exit(int signal) {
    printf("%d %d\n", signal == SIGSEGV, is_filled(total, 4 * MIB, 7));
    exit(3);
}
/* NOLINTEND(bugprone-signal-handler, cert-msc54-cpp, cert-sig30-c) */

static void crash(void) {
    total = paged(4 * MIB);
    fill(total, 4 * MIB, 7);
    CHECK(signal(SIGSEGV, report_and_exit) == SIG_DFL);
    char *volatile nowhere = (char *)PAGE;
    memcpy(nowhere, total, 2 * PAGE);
}

static void old_handlers(void) {
    struct sigaction *old = paged(sizeof *old);
    CHECK(signal(SIGUSR1, jump_out) == SIG_DFL && signal(SIGUSR1, report_and_exit) == jump_out);
    CHECK(sigaction(SIGUSR1, NULL, old) == 0 && old->sa_handler == report_and_exit);
    CHECK((old->sa_flags & (SA_SIGINFO | SA_RESTART)) == SA_RESTART);
    CHECK(signal(SIGKILL, jump_out) == SIG_ERR && errno == EINVAL);
    CHECK(sigaction(1000, old, NULL) == -1 && errno == EINVAL);
}

static void *volatile outermost;

static void find_outermost(int signal) {
    void *frames[64];
    int depth =
        backtrace(frames, 64); /* NOLINT(bugprone-signal-handler, cert-msc54-cpp, cert-sig30-c) */
    outermost = signal == SIGUSR1 ? frames[depth - 1] : NULL;
}

static void backtraces(void) {
    fill(paged(PAGE), PAGE, 1);
    find_outermost(SIGUSR1);
    void *expected = outermost;
    find_outermost(0);
    CHECK(signal(SIGUSR1, find_outermost) == SIG_DFL && raise(SIGUSR1) == 0);
    CHECK(outermost == expected);
}

int main(int argc, char **argv) {
    CASE(eight_threads)
    CASE(sixteen_threads)
    CASE(straddling_mutex)
    CASE(generations)
    CASE(storm)
    CASE(jumps)
    CASE(crash)
    CASE(old_handlers)
    CASE(backtraces)
    return 1;
}
