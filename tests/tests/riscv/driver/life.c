// The scenarios of an enclave's life and end, for a small machine.

#include "host.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../../../../host/linux/driver/uapi.h"
#include "churn.h"

static void use_once(void) {
    struct line line = open_line();
    struct tenant tenant = {.line = &line, .job = "hold"};
    release(&line);
    live(&tenant);
    MUST(tenant.status == 0);
    for (int end = 0; end < 2; end++)
        MUST(close(line.orders[end]) == 0 && close(line.answers[end]) == 0);
}

static long unload(void) {
    return syscall(SYS_delete_module, "ringfort", O_NONBLOCK) == 0 ? 0 : errno;
}

static void reloads(void) {
    struct file driver = map_file("/ringfort.ko");
    struct ringfort_host_enclave *enclave;
    check(load(&enclave, 0));
    fact("unload_in_use", unload());
    ringfort_host_free(enclave);

    // The first use grows this process's heap.
    use_once();
    int64_t before = free_bytes(), clean = 0;
    for (int round = 0; round < 100; round++) {
        use_once();
        uint64_t peak = figures().peak_secure_bytes;
        MUST(unload() == 0);
        MUST(ringfort_host_get_figures(&(struct ringfort_host_figures){0}) ==
             RINGFORT_HOST_NO_DRIVER);
        MUST(syscall(SYS_init_module, driver.bytes, driver.size, "") == 0);
        clean += peak > 0 && figures().secure_bytes == 0 && figures().peak_secure_bytes == 0;
    }
    fact("clean_rounds", clean);
    fact("lost", before - free_bytes());
}

static void pin(pid_t thread, int hart) {
    cpu_set_t harts;
    CPU_ZERO(&harts);
    CPU_SET(hart, &harts);
    MUST(sched_setaffinity(thread, sizeof harts, &harts) == 0 || errno == ESRCH);
}

// The hart that a thread last ran on, or -1 if it is gone.
static int hart_of(pid_t thread) {
    char path[64], text[512] = "", *field = text;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return -1;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    for (int number = 1; number < 39 && field; number++)
        field = strchr(field + 1, ' ');
    return length > 0 && field ? (int)strtol(field, NULL, 10) : -1;
}

// Counts only moves between the tenant's two answers, when it is in the midst of its work.
static void moves(void) {
    int64_t moves = 0, wrong = 0;
    uint64_t expected = churn();
    for (int run = 0; run < 20 && moves < 20; run++) {
        struct line line = open_line();
        struct tenant tenant = {.line = &line, .job = "churn", .number = expected};
        struct pollfd done = {line.answers[0], POLLIN, 0};
        start(&tenant);
        await(&line);
        for (int hart = 0;; hart = !hart) {
            int before = hart_of(tenant.id);
            pin(tenant.id, hart);
            int moved = before == !hart && hart_of(tenant.id) == hart;
            if (poll(&done, 1, 5) != 0)
                break;
            moves += moved;
        }
        wrong += finish(&tenant) != 0;
    }
    fact("moves", moves);
    fact("wrong", wrong);
}

static int signal_answers;

static void answer_signal(int signal) {
    if (write(signal_answers, &signal, 1) != 1)
        _exit(1);
}

// The parent shares the child's hart, so it gets on only if the enclave is preempted.
static void kills(void) {
    char *jobs[] = {"spin", "take", "loading"};
    int64_t before = free_bytes(), clean = 0;
    pin(0, 0);
    for (int index = 0; index < 3; index++) {
        struct line line = open_line();
        struct tenant tenant = {.line = &line, .job = jobs[index % 2], .number = 16};
        signal_answers = line.answers[1];
        MUST(signal(SIGUSR1, answer_signal) != SIG_ERR);
        pid_t child = fork();
        MUST(child >= 0);
        if (child == 0) {
            live(&tenant);
            _exit(1);
        }

        if (index < 2) {
            await(&line);
            MUST(kill(child, SIGUSR1) == 0);
            await(&line);
        }
        while (figures().enclaves == 0)
            sched_yield();
        fact(jobs[index], (int64_t)figures().secure_bytes);
        int status;
        MUST(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
        clean += WIFSIGNALED(status) && figures().secure_bytes == 0;
    }
    fact("clean_kills", clean);
    fact("lost", before - free_bytes());
}

static void exhaustion(void) {
    struct line calm = open_line(), wild = open_line();
    struct tenant bystander = {.line = &calm, .job = "hold"};
    struct tenant limited = {.line = &wild, .job = "take", .number = 16, .limit = 8 << 20};
    struct tenant hog = {.line = &wild, .job = "take", .number = 1024};
    start(&bystander);
    await(&calm);
    MUST(close(wild.orders[1]) == 0);
    live(&limited);
    fact("limited_result", limited.result);
    live(&hog);
    fact("hog_result", hog.result);
    fact("hog_status", hog.status);
    fact("peak", (int64_t)figures().peak_secure_bytes);

    size_t size, count = 0;
    take_memory(10 << 20, &size);
    struct ringfort_host_enclave *enclaves[100];
    enum ringfort_host_result result = RINGFORT_HOST_OK;
    while (count < 100 && result == RINGFORT_HOST_OK)
        result = load(&enclaves[count++], 0);
    fact("load_result", result);
    while (count > 0)
        ringfort_host_free(enclaves[--count]);

    release(&calm);
    fact("bystander_status", finish(&bystander));
}

// The monitor's refusal, or an errno negated.
static int ask(int device, unsigned long request, void *argument) {
    int result = ioctl(device, request, argument);
    return result < 0 ? -errno : result;
}

static void bad_ioctls(void) {
    int device = open("/dev/ringfort", O_RDWR);
    MUST(device >= 0);
    struct ringfort_run run;
    struct ringfort_page page = {.address = PAGE + 1, .source = (uintptr_t)program.bytes};
    struct ringfort_add add = {(uintptr_t)&page, 1};
    fact("run_nothing", ask(device, RINGFORT_RUN, &run));
    fact("create_unreadable", ask(device, RINGFORT_CREATE, NULL));
    fact("create_tiny", ask(device, RINGFORT_CREATE, &(struct ringfort_create){1}));
    fact("secure_after_refusal", (int64_t)figures().secure_bytes);
    MUST(ask(device, RINGFORT_CREATE, &(struct ringfort_create){100}) == 0);
    fact("create_again", ask(device, RINGFORT_CREATE, &(struct ringfort_create){100}));
    fact("unknown", ask(device, _IO(RINGFORT_MAGIC, 99), NULL));
    fact("add_misaligned", ask(device, RINGFORT_ADD, &add));
    page = (struct ringfort_page){.address = PAGE};
    fact("add_unreadable", ask(device, RINGFORT_ADD, &add));
    fact("share_early", ask(device, RINGFORT_SHARE, &(struct ringfort_share){3UL << 36, 1}));
    fact("run_early", ask(device, RINGFORT_RUN, &run));
    fact("finish_unsigned", ask(device, RINGFORT_FINISH, &(struct ringfort_finish){0}));
    MUST(close(device) == 0);
}

static void bad_calls(void) {
    struct ringfort_host_enclave *enclave;
    const char *bytes = program.bytes;
    fact("null", ringfort_host_load(&enclave, NULL, 0, bytes, program.size, 0));
    fact("runtime", ringfort_host_load(&enclave, bytes, 4096, bytes, program.size, 0));
    fact("program", ringfort_host_load(&enclave, runtime.bytes, runtime.size, bytes, 100, 0));
    fact("limit", load(&enclave, 64 << 10));
    MUST(enclave == NULL);

    check(load(&enclave, 0));
    uint8_t nonce[RINGFORT_HOST_NONCE_SIZE] = {0}, report[8];
    fact("room", ringfort_host_report(enclave, nonce, report, &(size_t){sizeof report}));
    char *none[] = {NULL}, *name[] = {"tenant", NULL};
    int status;
    fact("closed_stream", ringfort_host_run(enclave, name, none, (int[]){0, 1, 99}, &status));
    fact("nameless", ringfort_host_run(enclave, none, none, (int[]){0, 1, 2}, &status));
    check(ringfort_host_run(enclave, name, none, (int[]){0, 1, 2}, &status));
    fact("status", status);
    fact("again", ringfort_host_run(enclave, name, none, (int[]){0, 1, 2}, &status));
    ringfort_host_free(enclave);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        {"reloads", reloads},       {"moves", moves},           {"kills", kills},
        {"exhaustion", exhaustion}, {"bad_ioctls", bad_ioctls}, {"bad_calls", bad_calls}};
    return argc == 2 ? play(scenarios, argv[1]) : 2;
}
