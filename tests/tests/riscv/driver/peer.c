// What runs in the enclaves of services.c:
//
//     peer serve NAME     obeys calls; its status is errno if it cannot have the name
//     peer call NAME N    sends order N with some pages until the server ends, and gives status 0
//     peer mirror         adds one to the first word of the host's memory, as the host does
//     peer hold           writes a byte, and waits to read one

#include <errno.h>
#include <ringfort_services.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "peer.h"

enum { PAGE = 4096, WORDS = PAGE / sizeof(uint64_t), WRONG = 200 };

static int hold(void) {
    char byte;
    return write(STDOUT_FILENO, "r", 1) == 1 && read(STDIN_FILENO, &byte, 1) >= 0 ? 0 : WRONG;
}

static void obey(struct ringfort_message *message) {
    uint64_t *words = message->relay;
    switch (message->words[0]) {
    case COUNT:
        for (size_t page = 0; page < message->relay_size / PAGE; page++)
            words[page * WORDS]++;
        message->words[1]++;
        message->words[2] = message->sender;
        break;
    case REPLACE:
        ringfort_free_region(words);
        message->relay = words = ringfort_new_region(message->words[1]);
        for (size_t page = 0; words && page < message->words[1] / PAGE; page++)
            words[page * WORDS] = page;
        break;
    case SHARE:
        ringfort_share_region(words);
        break;
    case ASK:
        message->words[1] = hold();
        break;
    case SPIN:
        for (volatile ssize_t said = write(STDOUT_FILENO, "r", 1); said == 1;) {
        }
        break;
    default:
        __builtin_trap();
    }
}

static int serve(const char *name) {
    struct ringfort_message message;
    if (ringfort_serve(name) != 0 || ringfort_receive(&message, 0) != 0)
        return errno;
    do
        obey(&message);
    while (ringfort_reply_and_receive(&message) == 0);
    return WRONG;
}

static int call(const char *name, uint64_t order) {
    uint64_t server, calls = 0;
    struct ringfort_message message = {.words = {order}, .relay = ringfort_new_region(PAGE * 8UL)};
    if (ringfort_find(name, NULL, NULL, &server) != 0)
        return errno == ENOENT || errno == ESRCH ? 0 : WRONG;
    while (ringfort_call(server, &message) == 0) {
        if (order == COUNT && *(uint64_t *)message.relay != ++calls)
            return WRONG;
    }
    return errno == EPIPE ? 0 : WRONG;
}

// The host makes the word odd, and this makes it even.
static int mirror(void) {
    size_t size = 0;
    _Atomic uint64_t *words = ringfort_untrusted_memory(&size);
    if (!words)
        return errno;
    words[(size / sizeof *words) - 1] = size;
    for (uint64_t next = 1; next < 10; next += 2) {
        while (words[0] != next)
            usleep(1000);
        words[0]++;
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "serve") == 0)
        return serve(argv[2]);
    if (argc == 4 && strcmp(argv[1], "call") == 0)
        return call(argv[2], strtoull(argv[3], NULL, 10));
    return argc == 2 && strcmp(argv[1], "mirror") == 0 ? mirror() : hold();
}
