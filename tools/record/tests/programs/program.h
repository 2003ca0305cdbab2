// What the test programs share. Each takes the name of a scene to play. Tests know a mapping by
// its length, so scenes use lengths that the loader and libc do not.
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define RW (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define CHECK(condition) check((condition), #condition)

// A failed check ends the program with status 99.
static inline void check(int holds, const char *text) {
    if (!holds) {
        perror(text);
        _exit(99);
    }
}

static inline char *map_as(size_t pages, int prot, int flags) {
    char *start = mmap(NULL, pages * PAGE, prot, flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static inline char *map(size_t pages) {
    return map_as(pages, RW, PRIVATE);
}

static inline void unmap(char *start, size_t pages) {
    CHECK(munmap(start, pages * PAGE) == 0);
}

static inline char *touch(char *start, size_t pages) {
    for (size_t page = 0; page < pages; page++) {
        ((volatile char *)start)[page * PAGE] = 1;
    }
    return start;
}

static inline pthread_t start_thread(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    return thread;
}

static inline void await_success(pid_t child) {
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

struct scene {
    const char *name;
    void (*play)(void);
};

// Plays the scene that the command names. The list ends with an empty scene.
static inline int play(int argc, char **argv, const struct scene *scenes) {
    for (; scenes->name != NULL; scenes++) {
        if (argc > 1 && strcmp(argv[1], scenes->name) == 0) {
            scenes->play();
            return 0;
        }
    }
    return 98;
}
