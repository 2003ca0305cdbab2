// Threads that share locks on the heap, and calls that are left without returning.
#include "common.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <unistd.h>

enum { THREADS = 4, TURNS = 30, CHURN = 2 << 20, LARGE = 600 << 10 };

struct table {
    pthread_mutex_t *mutex;
    pthread_cond_t *changed;
    pthread_rwlock_t *lock;
    pthread_barrier_t *start;
    sem_t *done;
    int seated, turn;
    long total;
};

static volatile char *churn;

/// Pushes other pages out of the cache, while threads sleep on the locks in them.
static void evict(void) {
    for (size_t i = 0; i < CHURN; i += PAGE) {
        (void)churn[i];
    }
}

static void *take_turns(void *argument) {
    struct table *table = argument;
    pthread_barrier_wait(table->start);
    pthread_mutex_lock(table->mutex);
    const int seat = table->seated++;
    for (int i = 0; i < TURNS; i++) {
        while (table->turn % THREADS != seat) {
            pthread_cond_wait(table->changed, table->mutex);
        }
        if (table->turn++ % 25 == 0) {
            evict();
        }
        pthread_cond_broadcast(table->changed);
    }
    pthread_mutex_unlock(table->mutex);
    for (int i = 0; i < 500; i++) {
        pthread_rwlock_wrlock(table->lock);
        table->total++;
        pthread_rwlock_unlock(table->lock);
    }
    sem_post(table->done);
    return table;
}

static void locks(void) {
    struct table *table = NEW(struct table);
    *table = (struct table){0};
    MUST(pthread_mutex_init(table->mutex = NEW(pthread_mutex_t), NULL) == 0);
    MUST(pthread_cond_init(table->changed = NEW(pthread_cond_t), NULL) == 0);
    MUST(pthread_rwlock_init(table->lock = NEW(pthread_rwlock_t), NULL) == 0);
    MUST(pthread_barrier_init(table->start = NEW(pthread_barrier_t), NULL, THREADS) == 0);
    MUST(sem_init(table->done = NEW(sem_t), 0, 0) == 0);
    pthread_t *threads = ARRAY(pthread_t, THREADS);
    void **result = NEW(void *);
    for (int i = 0; i < THREADS; i++) {
        MUST(pthread_create(&threads[i], NULL, take_turns, table) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        SEE_CALL(sem_wait(table->done));
    }
    SEE(table->turn), SEE(table->total);
    for (int i = 0; i < THREADS; i++) {
        SEE(pthread_join(threads[i], result)), SEE_AT(*result, table);
    }
    const struct timespec *past = memset(NEW(struct timespec), 0, sizeof *past);
    SEE(pthread_mutex_trylock(table->mutex)), SEE(pthread_mutex_trylock(table->mutex));
    SEE(pthread_cond_timedwait(table->changed, table->mutex, past));
    SEE(pthread_mutex_unlock(table->mutex)), SEE(pthread_mutex_destroy(table->mutex));
}

static FILE *silent;

static void *read_descriptor(void *to) {
    return read(fileno(silent), to, LARGE) ? to : NULL;
}

static void *read_line(void *to) {
    return fgets(to, LARGE, silent);
}

static void *read_items(void *to) {
    return fread(to, 1, LARGE, silent) ? to : NULL;
}

/// A thread that is cancelled inside a wrapper leaves no lock behind.
static void cancellation(void) {
    static void *(*const readers[])(void *) = {read_descriptor, read_line, read_items};
    int ends[2];
    MUST(pipe(ends) == 0);
    silent = fdopen(ends[0], "r");
    pthread_t thread;
    void *result;
    MUST(pthread_create(&thread, NULL, readers[below(COUNT(readers))], place(LARGE)) == 0);
    SEE(pthread_cancel(thread)), SEE(pthread_join(thread, &result)),
        SEE(result == PTHREAD_CANCELED);
    MUST(ftrylockfile(silent) == 0);
    funlockfile(silent);
    fclose(silent);
    close(ends[1]);
}

static jmp_buf *way_out;

static int give_up(const void *left, const void *right) {
    longjmp(*way_out, 1 + (*(const char *)left < *(const char *)right));
}

static ssize_t refuse(void *cookie, const char *bytes, size_t size) {
    longjmp(*(jmp_buf *)cookie, size > 0 && *bytes == 'a' ? 1 : 2);
}

/// Together these jumps abandon more loans than the cache has pages.
static void jumps(void) {
    way_out = NEW(jmp_buf);
    for (int i = 0; i < 40; i++) {
        char *text = text_of("ab", 20);
        if (setjmp(*way_out) == 0) {
            qsort(text, 20, 1, give_up);
        }
        FILE *stream = fopencookie(way_out, "w", (cookie_io_functions_t){.write = refuse});
        setbuf(stream, NULL);
        switch (setjmp(*way_out)) {
        case 0:
            fputs(text, stream);
            break;
        case 1:
            SEE_TEXT(text);
            break;
        default:
            SEE(i);
        }
    }
}

static void everything(void) {
    locks();
    cancellation();
    jumps();
}

int main(int count, char **arguments) {
    churn = calloc(CHURN, 1);
    MUST(count == 2 && churn);
    return repeat(arguments, 20, everything);
}
