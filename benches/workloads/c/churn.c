// A statically linked program with three habits: it churns through allocations of mixed sizes,
// appends to a buffer that grows by realloc, and uses a small part of a large table.
//
// It models a server's sessions. Each batch opens and closes sessions at random, logs every one,
// counts the traffic of each client, and then audits the log against those counts.

#include <inttypes.h>
#include <string.h>

#include "workload.h"

enum { BATCHES = 4, SESSIONS = 20000, REQUESTS = 1000000, CLIENTS = 5000, ADDRESSES = 1 << 25 };

struct session {
    size_t size;
    unsigned char *data;
};

struct request {
    uint32_t address;
    uint64_t size;
};

struct log {
    struct request *requests;
    size_t count;
    size_t capacity;
};

static void append(struct log *log, struct request request) {
    if (log->count == log->capacity) {
        log->capacity = log->capacity > 0 ? 2 * log->capacity : 16;
        log->requests = reallocate(log->requests, log->capacity, sizeof request);
    }
    log->requests[log->count++] = request;
}

// Mostly small, now and then large.
static size_t draw_size(struct random *random) {
    size_t most = random_below(random, 200) == 0 ? MIB / 2 : 2048;
    return 1 + random_below(random, most);
}

static void session_open(struct session *session, size_t size) {
    *session = (struct session){.size = size, .data = allocate(size, 1)};
    memset(session->data, (unsigned char)size, size);
}

static void session_close(struct session *session) {
    if (session->data != NULL) {
        unsigned char mark = (unsigned char)session->size;
        require(session->data[0] == mark && session->data[session->size - 1] == mark,
                "a session was overwritten");
        free(session->data);
    }
}

static struct log serve(struct random *random, uint64_t *traffic, size_t percent) {
    size_t count = scaled(SESSIONS, percent);
    struct session *sessions = allocate_zeroed(count, sizeof *sessions);
    struct log log = {0};
    for (size_t i = 0; i < scaled(REQUESTS, percent); i++) {
        struct session *session = &sessions[random_below(random, count)];
        session_close(session);
        session_open(session, draw_size(random));
        uint32_t client = random_below(random, scaled(CLIENTS, percent));
        uint32_t address = (uint32_t)(scatter(client) >> 32) % ADDRESSES;
        traffic[address] += session->size;
        append(&log, (struct request){.address = address, .size = session->size});
    }
    for (size_t i = 0; i < count; i++) {
        session_close(&sessions[i]);
    }
    free(sessions);
    return log;
}

// Takes the logged traffic back out of the table, and returns its total.
static uint64_t audit(const struct log *log, uint64_t *traffic) {
    uint64_t total = 0;
    for (size_t i = 0; i < log->count; i++) {
        traffic[log->requests[i].address] -= log->requests[i].size;
        total += log->requests[i].size;
    }
    for (size_t i = 0; i < log->count; i++) {
        require(traffic[log->requests[i].address] == 0, "the log and the table disagree");
    }
    return total;
}

int main(int argc, char **argv) {
    size_t percent = parse_percent(argc, argv, 1);
    struct random random = {1};
    uint64_t *traffic = allocate_zeroed(ADDRESSES, sizeof *traffic);
    uint64_t total = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        struct log log = serve(&random, traffic, percent);
        total += audit(&log, traffic);
        free(log.requests);
    }
    free(traffic);
    printf("churn: %" PRIu64 " MiB allocated and freed\n", total / MIB);
    return 0;
}
