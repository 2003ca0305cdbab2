// What the scenarios share. Each prints facts, and the tests judge them.

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <ringfort_host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s:%d", __FILE__, __LINE__))

enum { PAGE = 4096 };

struct file {
    const char *bytes;
    size_t size;
};

static struct file runtime, program;

static inline struct file map_file(const char *path) {
    int file = open(path, O_RDONLY);
    MUST(file >= 0);
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    MUST(bytes != MAP_FAILED && close(file) == 0);
    return (struct file){bytes, size};
}

static inline void fact(const char *name, int64_t value) {
    dprintf(STDOUT_FILENO, "%s=%" PRId64 "\n", name, value);
}

static inline void check(enum ringfort_host_result result) {
    if (result != RINGFORT_HOST_OK)
        errx(1, "%s", ringfort_host_message());
}

static inline struct ringfort_host_figures figures(void) {
    struct ringfort_host_figures now;
    check(ringfort_host_get_figures(&now));
    return now;
}

// The sum of the numbers that follow `label` in a file of /proc.
static inline int64_t sum_of(const char *path, const char *label) {
    FILE *file = fopen(path, "r");
    MUST(file);
    int64_t sum = 0, found = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        const char *at = strstr(line, label);
        if (at) {
            sum += strtoll(at + strlen(label), NULL, 10);
            found++;
        }
    }
    MUST(fclose(file) == 0 && found);
    return sum;
}

// Linux's free memory, with what each hart keeps at hand.
static inline int64_t free_bytes(void) {
    return sum_of("/proc/meminfo", "MemFree:") * 1024 + sum_of("/proc/zoneinfo", " count:") * PAGE;
}

// Takes and locks all of Linux's memory but about `spared` bytes.
static inline char *take_memory(size_t spared, size_t *size) {
    *size = (sum_of("/proc/meminfo", "MemAvailable:") * 1024 - spared) / PAGE * PAGE;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED;
    char *memory = mmap(NULL, *size, PROT_READ | PROT_WRITE, flags, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

// The pipes of one or more tenants.
struct line {
    int orders[2], answers[2];
};

static inline struct line open_line(void) {
    struct line line;
    MUST(pipe(line.orders) == 0 && pipe(line.answers) == 0);
    return line;
}

static inline void await(const struct line *line) {
    char byte;
    MUST(read(line->answers[0], &byte, 1) == 1);
}

static inline void release(const struct line *line) {
    MUST(write(line->orders[1], "g", 1) == 1);
}

static inline enum ringfort_host_result load(struct ringfort_host_enclave **enclave,
                                             uint64_t limit) {
    return ringfort_host_load(enclave, runtime.bytes, runtime.size, program.bytes, program.size,
                              limit);
}

struct tenant {
    const struct line *line;
    char *job;
    uint64_t number, limit;
    pthread_t thread;
    _Atomic pid_t id;
    enum ringfort_host_result result;
    int status;
};

// A tenant that fails answers too, so that nobody waits for it.
static inline void *live(void *argument) {
    struct tenant *tenant = argument;
    const struct line *line = tenant->line;
    char number[24], *arguments[] = {"tenant", tenant->job, number, NULL}, *environment[] = {NULL};
    int streams[] = {line->orders[0], line->answers[1], STDERR_FILENO};
    snprintf(number, sizeof number, "%" PRIu64, tenant->number);
    tenant->id = gettid();

    struct ringfort_host_enclave *enclave;
    check(load(&enclave, tenant->limit));
    tenant->result = ringfort_host_run(enclave, arguments, environment, streams, &tenant->status);
    ringfort_host_free(enclave);
    if (tenant->result != RINGFORT_HOST_OK)
        warnx("%s %s: %s", tenant->job, number, ringfort_host_message());
    if (tenant->status != 0)
        MUST(write(line->answers[1], "ff", 2) == 2);
    return NULL;
}

static inline void start(struct tenant *tenant) {
    pthread_attr_t attributes;
    MUST(pthread_attr_init(&attributes) == 0);
    MUST(pthread_attr_setstacksize(&attributes, 256 << 10) == 0);
    MUST(pthread_create(&tenant->thread, &attributes, live, tenant) == 0);
}

static inline int finish(struct tenant *tenant) {
    MUST(pthread_join(tenant->thread, NULL) == 0);
    return tenant->status;
}

struct scenario {
    const char *name;
    void (*play)(void);
};

// Plays the scenario of this name, and says what it left behind.
static inline int play(const struct scenario *scenario, const char *name) {
    runtime = map_file("/runtime.img");
    program = map_file("/tenant");
    while (strcmp(scenario->name, name) != 0)
        scenario++;
    fact("secure_before", (int64_t)figures().secure_bytes);
    scenario->play();
    fact("secure_after", (int64_t)figures().secure_bytes);
    fact("enclaves_after", (int64_t)figures().enclaves);
    fact("oom_kills", sum_of("/proc/vmstat", "oom_kill"));
    return 0;
}
