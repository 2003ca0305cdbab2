// What the hosts of pipeline and mapreduce have in common.

#ifndef HOSTING_H
#define HOSTING_H

#include <err.h>
#include <ringfort_host.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Where the virtual machine has it.
#define RUNTIME "/lib/ringfort/runtime.img"

struct contents {
    const void *bytes;
    size_t size;
};

static inline struct contents contents_of(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        err(2, "%s", path);
    size_t size = lseek(fileno(file), 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (bytes == MAP_FAILED)
        err(2, "%s", path);
    fclose(file);
    return (struct contents){bytes, size};
}

static inline void check(enum ringfort_host_result result) {
    if (result != RINGFORT_HOST_OK)
        errx(2, "%s", ringfort_host_message());
}

static inline struct ringfort_host_enclave *create(struct contents runtime,
                                                   struct contents program) {
    struct ringfort_host_enclave *enclave;
    check(
        ringfort_host_load(&enclave, runtime.bytes, runtime.size, program.bytes, program.size, 0));
    return enclave;
}

// Runs an enclave in a thread of its own, with no environment and with our standard error.
static inline void start(struct ringfort_host_enclave *enclave, char *const arguments[], int input,
                         int output) {
    char *environment[] = {NULL};
    int streams[] = {input, output, STDERR_FILENO};
    check(ringfort_host_start(enclave, arguments, environment, streams));
}

#endif
