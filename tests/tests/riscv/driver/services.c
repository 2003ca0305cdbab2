// The scenarios of templates, servers and ports. Every enclave is a copy of peer.c.

#include "host.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../../../../host/linux/driver/uapi.h"
#include "peer.h"

// A relay of this many pages takes several of the monitor's batches.
enum { WORDS = PAGE / sizeof(uint64_t), MANY = 1100 };

static struct ringfort_host_template *template;
static struct line line;

static enum ringfort_host_result load_template(const void *manifest, size_t size) {
    return ringfort_host_load_template(&template, runtime.bytes, runtime.size, program.bytes,
                                       program.size, manifest, size, 0);
}

static struct ringfort_host_enclave *copy(void) {
    struct ringfort_host_enclave *enclave;
    if (!template) {
        check(load_template(NULL, 0));
        line = open_line();
    }
    check(ringfort_host_fork(&enclave, template));
    return enclave;
}

static struct ringfort_host_enclave *launch(struct ringfort_host_enclave *enclave, char *job,
                                            char *name, char *order) {
    char *arguments[] = {"peer", job, name, order, NULL}, *environment[] = {NULL};
    int streams[] = {line.orders[0], line.answers[1], STDERR_FILENO};
    check(ringfort_host_start(enclave, arguments, environment, streams));
    return enclave;
}

static struct ringfort_host_enclave *serve(uint64_t *id) {
    struct ringfort_host_enclave *server = launch(copy(), "serve", "peer", NULL);
    check(ringfort_host_await_server(server));
    check(ringfort_host_find("peer", id));
    return server;
}

static struct ringfort_host_enclave *caller(enum order order) {
    return launch(copy(), "call", "peer", (char[]){(char)('0' + order), '\0'});
}

static int status_of(struct ringfort_host_enclave *enclave) {
    int status;
    ringfort_host_wait(enclave, &status);
    ringfort_host_free(enclave);
    return status;
}

static struct ringfort_host_port *port_with(size_t pages) {
    struct ringfort_host_port *port;
    check(ringfort_host_open_port(&port));
    check(ringfort_host_make_relay(port, pages * PAGE));
    return port;
}

static uint64_t *relay_of(struct ringfort_host_port *port, size_t *pages) {
    void *relay;
    check(ringfort_host_get_relay(port, &relay, pages));
    *pages /= PAGE;
    return relay;
}

static void number_pages(struct ringfort_host_port *port) {
    size_t pages;
    uint64_t *words = relay_of(port, &pages);
    for (size_t page = 0; page < pages; page++)
        words[page * WORDS] += page;
}

// The port's pages, if each starts with its number plus `added`, and otherwise -1.
static int64_t numbered(struct ringfort_host_port *port, uint64_t added) {
    size_t pages;
    const uint64_t *words = relay_of(port, &pages);
    for (size_t page = 0; page < pages; page++)
        if (words[page * WORDS] != page + added)
            return -1;
    return (int64_t)pages;
}

static enum ringfort_host_result order(struct ringfort_host_port *port, uint64_t id,
                                       enum order what, uint64_t number) {
    return ringfort_host_call(port, id, (uint64_t[4]){what, number});
}

static void templates(void) {
    struct file other = map_file("/other"), unsigned_one = map_file("/unsigned");
    fact("other", load_template(other.bytes, other.size));
    fact("unsigned", load_template(unsigned_one.bytes, unsigned_one.size));
    fact("short", load_template(other.bytes, other.size - 1));
    fact("null", load_template(NULL, other.size));
    fact("secure_after_refusals", (int64_t)figures().secure_bytes);

    struct ringfort_host_enclave *first = launch(copy(), "hold", NULL, NULL), *second = copy();
    await(&line);
    static struct ringfort_host_enclave *crowd[4000];
    size_t count = 0;
    enum ringfort_host_result result = RINGFORT_HOST_OK;
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4096, 4096}) == 0);
    while (count < 4000 && result == RINGFORT_HOST_OK)
        result = ringfort_host_fork(&crowd[count++], template);
    fact("limit", result);
    fact("at_the_limit", (int64_t)figures().secure_bytes);
    fact("left_by_the_failure", (int64_t)(figures().enclaves - (count - 1) - 3));
    while (count > 0)
        ringfort_host_free(crowd[--count]);

    ringfort_host_free_template(template);
    fact("without_template", (int64_t)figures().enclaves);
    launch(second, "hold", NULL, NULL);
    MUST(close(line.orders[1]) == 0);
    fact("statuses", status_of(first) | status_of(second));
}

static void calls(void) {
    uint64_t id, words[4] = {COUNT, 41, 7, 9};
    fact("unknown", ringfort_host_find("peer", &id));
    fact("empty", ringfort_host_find("", &id));
    struct ringfort_host_enclave *server = serve(&id);
    struct ringfort_host_enclave *rival = launch(copy(), "serve", "peer", NULL);
    fact("rival", ringfort_host_await_server(rival));
    fact("rival_status", status_of(rival));

    struct ringfort_host_port *port = port_with(0);
    check(ringfort_host_call(port, id, words));
    fact("words", words[1] == 42 && words[2] == 0 && words[3] == 9);
    check(ringfort_host_make_relay(port, (MANY * PAGE) - 1));
    number_pages(port);
    fact("too_large", ringfort_host_make_relay(port, (1 << 30) + 1));
    check(order(port, id, COUNT, 0));
    check(order(port, id, COUNT, 0));
    fact("relayed", numbered(port, 2));
    fact("nobody", order(port, id + 1, COUNT, 0));
    fact("kept", numbered(port, 2));
    check(order(port, id, REPLACE, 2UL * MANY * PAGE));
    fact("replaced", numbered(port, 0));
    release(&line);
    fact("asked", order(port, id, ASK, 0));
    fact("shared", order(port, id, SHARE, 0));
    fact("after_shared", numbered(port, 0));
    fact("beyond_memory", ringfort_host_make_relay(port, 1 << 30));

    check(ringfort_host_make_relay(port, PAGE));
    fact("died", order(port, id, DIE, 0));
    fact("after_death", numbered(port, 0));
    fact("server_status", status_of(server));
    fact("name_after_death", ringfort_host_find("peer", &id));
    server = serve(&id);
    fact("successor", order(port, id, COUNT, 0));
    ringfort_host_close_port(port);
    ringfort_host_free(server);
    ringfort_host_free_template(template);
}

// One if a new process can load from its relay page, or else the signal that ends it, negated.
static int survives(int sends) {
    int status;
    pid_t child = fork();
    MUST(child >= 0);
    if (child == 0) {
        uint64_t id;
        size_t pages;
        struct ringfort_host_port *port = port_with(1);
        volatile uint64_t *page = relay_of(port, &pages);
        check(ringfort_host_find("peer", &id));
        *page = 1;
        MUST(!sends || order(port, id, REPLACE, 0) == RINGFORT_HOST_OK);
        _exit(*page != 1);
    }
    MUST(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status) == 0;
}

// A host that keeps its mapping cannot send the pages.
static void mappings(void) {
    uint64_t id;
    struct ringfort_host_enclave *server = serve(&id);
    fact("unsent", survives(0));
    fact("sent", survives(1));

    int port = open("/dev/ringfort", O_RDWR);
    struct ringfort_exchange exchange = {.server = id, .words = {COUNT}};
    MUST(ioctl(port, RINGFORT_OPEN_PORT) == 0);
    MUST(ioctl(port, RINGFORT_MAKE_RELAY, &(struct ringfort_relay){2}) == 0);
    char *pages = mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, port, 0);
    MUST(pages != MAP_FAILED && read(open("/dev/zero", O_RDONLY), pages + PAGE, 8) == 8);
    // Linux would read this through its own mapping, and there is none.
    int memory = open("/proc/self/mem", O_RDONLY);
    fact("by_proc", pread(memory, &id, 8, (off_t)pages + PAGE) < 0 ? errno : 0);
    MUST(munmap(pages, PAGE) == 0);
    fact("half_mapped", ioctl(port, RINGFORT_EXCHANGE, &exchange) ? errno : 0);
    fact("freed_mapped", ioctl(port, RINGFORT_MAKE_RELAY, &(struct ringfort_relay){0}) ? errno : 0);
    fact("port_runs", ioctl(port, RINGFORT_RUN, &(struct ringfort_run){0}) ? errno : 0);
    MUST(munmap(pages + PAGE, PAGE) == 0);
    fact("unmapped", ioctl(port, RINGFORT_EXCHANGE, &exchange));
    MUST(close(port) == 0);
    ringfort_host_free(server);
    ringfort_host_free_template(template);
}

static void sharing(void) {
    void *memory;
    struct ringfort_host_enclave *enclave = copy();
    fact("without", status_of(launch(copy(), "mirror", NULL, NULL)));
    fact("nothing", ringfort_host_share(enclave, 0, &memory));
    check(ringfort_host_share(enclave, (MANY * PAGE) - 1, &memory));
    fact("twice", ringfort_host_share(enclave, PAGE, &(void *){0}));
    launch(enclave, "mirror", NULL, NULL);
    _Atomic uint64_t *words = memory;
    for (uint64_t next = 0; next < 10; next += 2) {
        while (words[0] != next)
            usleep(1000);
        words[0]++;
    }
    int status;
    check(ringfort_host_wait(enclave, &status));
    ringfort_host_free_template(template);
    fact("secure_once_ended", (int64_t)figures().secure_bytes);
    fact("turns", (int64_t)words[0]);
    fact("size", (int64_t)words[(MANY * WORDS) - 1]);
    ringfort_host_free(enclave);
}

// The microseconds of processor time that this process uses while it sleeps for a fifth of a
// second.
static int64_t load_now(void) {
    clock_t before = clock();
    usleep(200000);
    return clock() - before;
}

static void waits(void) {
    uint64_t id;
    struct ringfort_host_enclave *server = serve(&id), *first = caller(ASK), *second = caller(ASK);
    await(&line);
    load_now();
    fact("waiting", load_now());
    // The first caller ends in mid-call, and the server goes on to the second.
    ringfort_host_free(first);
    release(&line);
    await(&line);
    ringfort_host_free(second);
    release(&line);
    fact("callers_gone", (int64_t)figures().enclaves);

    first = caller(SPIN);
    await(&line);
    second = caller(COUNT);
    fact("spinning", load_now());
    ringfort_host_free(server);
    fact("statuses", status_of(first) | status_of(second));
    ringfort_host_free_template(template);
}

// A server's process, or one whose enclave and port both call until the server has gone.
static pid_t party(int is_server) {
    pid_t child = fork();
    uint64_t id;
    MUST(child >= 0);
    if (child > 0)
        return child;
    if (is_server) {
        struct ringfort_host_enclave *server = serve(&id);
        MUST(write(line.answers[1], "r", 1) == 1);
        _exit(status_of(server));
    }
    struct ringfort_host_enclave *enclave = caller(COUNT);
    struct ringfort_host_port *port = port_with(MANY);
    number_pages(port);
    if (ringfort_host_find("peer", &id) == RINGFORT_HOST_OK)
        for (uint64_t calls = 1; order(port, id, COUNT, 0) == RINGFORT_HOST_OK; calls++)
            MUST(numbered(port, calls) == MANY);
    _exit(status_of(enclave));
}

static int ending_of(pid_t child, int signal) {
    int status;
    MUST(kill(child, signal) == 0 && waitpid(child, &status, 0) == child);
    return status;
}

// One caller is killed, at a later moment in each round, and then the server, under another.
static void kills(void) {
    int64_t clean = 0, before = 0;
    ringfort_host_free(copy());
    for (int round = 0; round < 30; round++) {
        before = round == 5 ? free_bytes() + (int64_t)figures().secure_bytes : before;
        pid_t server = party(1);
        await(&line);
        pid_t doomed = party(0), survivor = party(0);
        usleep(round * round * 200);
        int killed = ending_of(doomed, SIGKILL) == SIGKILL;
        usleep(round * 500);
        killed += ending_of(server, SIGKILL) == SIGKILL;
        clean += killed == 2 && ending_of(survivor, 0) == 0 && figures().enclaves == 1;
    }
    fact("clean_rounds", clean);
    fact("lost", before - free_bytes() - (int64_t)figures().secure_bytes);
    ringfort_host_free_template(template);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {{"templates", templates}, {"calls", calls},
                                                {"mappings", mappings},   {"sharing", sharing},
                                                {"waits", waits},         {"kills", kills}};
    return argc == 2 ? play(scenarios, argv[1]) : 2;
}
