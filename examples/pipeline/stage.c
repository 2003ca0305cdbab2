// An enclave that does the stages from FIRST to LAST, and relays the frame to the next enclave.
//
//     stage NAME [NEXT]
//
// The next must have the measurement NEXT_MEASUREMENT, which is part of this program. So a report
// on the first enclave vouches for them all. The Makefile defines the three.

#include "filters.h"
#include <err.h>
#include <ringfort_services.h>

#ifndef FIRST
#define FIRST ENTRY
#define LAST ERODE
#endif
#ifndef NEXT_MEASUREMENT
#define NEXT_MEASUREMENT 0
#endif

static const uint8_t next_measurement[RINGFORT_MEASUREMENT_SIZE] = {NEXT_MEASUREMENT};
static const enum stage first = FIRST, last = LAST;

static uint64_t next;
static uint8_t *host_memory;
static size_t host_size;

// Anyone may call, so the sizes are checked. Nobody else can touch a relay while it is here.
static int fits(const struct ringfort_message *message) {
    size_t width = message->words[WIDTH], height = message->words[HEIGHT], pixels = width * height;
    return is_side(width) && is_side(height) && WORK_BYTES * pixels <= message->relay_size &&
           (first != ENTRY || INPUT_BYTES * pixels <= host_size) &&
           (last != ERODE || OUTPUT_BYTES * pixels <= host_size);
}

// Turns a call into its reply, in which the relay comes back.
static void process(struct ringfort_message *message) {
    message->words[ERROR] = fits(message) ? 0 : EINVAL;
    if (message->words[ERROR] != 0)
        return;
    struct frame frame = {message->words[WIDTH], message->words[HEIGHT], host_memory,
                          message->relay, host_memory};
    for (enum stage stage = first; stage <= last; stage++)
        run_stage(stage, &frame);
    if (last != ERODE && ringfort_call(next, message) != 0)
        err(1, "cannot call the next stage");
}

// The first enclave has one relay for every frame. It holds half-made images, and so is never in a
// reply of this one's.
static void enter(struct ringfort_message *call) {
    static struct ringfort_message own;
    if (!own.relay) {
        own.relay_size = host_size / INPUT_BYTES * WORK_BYTES;
        own.relay = ringfort_new_region(own.relay_size);
        if (!own.relay)
            err(1, "cannot make a relay");
    }
    own.words[WIDTH] = call->words[WIDTH];
    own.words[HEIGHT] = call->words[HEIGHT];
    process(&own);
    call->words[ERROR] = own.words[ERROR];
}

int main(int argc, char **argv) {
    if (argc != (last == ERODE ? 2 : 3))
        errx(2, "this stage must %s", last == ERODE ? "be the last" : "have a next");
    if (last != ERODE && ringfort_find(argv[2], next_measurement, NULL, &next) != 0)
        err(1, "cannot trust the next stage");
    if (first == ENTRY || last == ERODE) {
        host_memory = ringfort_untrusted_memory(&host_size);
        if (!host_memory)
            err(1, "the host shares no memory");
    }

    struct ringfort_message message;
    if (ringfort_serve(argv[1]) != 0 || ringfort_receive(&message, 0) != 0)
        err(1, "cannot serve");
    do {
        if (first == ENTRY)
            enter(&message);
        else
            process(&message);
    } while (ringfort_reply_and_receive(&message) == 0);
    err(1, "cannot reply");
}
