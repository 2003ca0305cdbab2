/* A server, and its callers. The first argument names the part. Callers print what they see. */
#include <err.h>
#include <fcntl.h>
#include <ringfort_services.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "line %d", __LINE__))
#define PAGE ((size_t)4096)

/* A false server differs from the true one in this alone. */
#ifndef BIAS
#define BIAS 0
#endif

enum order { ADD, WHO, FORWARD, CALL_BACK, INVERT, KEEP, SWAP, DIE, OUTLIVE };

static struct ringfort_identity self;

static const char *outcome(long result) {
    return result < 0 ? strerrorname_np(errno) : "ok";
}

static void show(const char *what, long result) {
    printf("%s: %s\n", what, outcome(result));
}

/* A server in another process may not have started yet. */
static uint64_t find(const char *name) {
    uint64_t server = 0;
    while (ringfort_find(name, self.measurement, NULL, &server) < 0) {
        MUST(errno == ENOENT);
        usleep(10000);
    }
    return server;
}

static uint64_t *filled(size_t size) {
    uint64_t *words = ringfort_new_region(size);
    MUST(words);
    for (size_t index = 0; index < size / 8; index++) {
        words[index] = index + 1;
    }
    return words;
}

static bool holds(const struct ringfort_message *message, size_t size, uint64_t mask) {
    const uint64_t *words = message->relay;
    bool same = message->relay_size == size;
    for (size_t index = 0; same && index < size / 8; index++) {
        same = words[index] == ((index + 1) ^ mask);
    }
    return same;
}

/* Word 1 is a route: the servers' names, a hexadecimal digit each, from the lowest. Word 2 counts
 * the servers that were reached, and word 3 becomes the error that stopped the call. */
static void forward(struct ringfort_message *message) {
    char name[2] = {(char)('0' + (message->words[1] & 15))};
    message->words[1] >>= 4;
    if (name[0] != '0' && ringfort_call(find(name), message) < 0) {
        message->words[3] = errno;
    }
}

static void obey(struct ringfort_message *message) {
    static volatile uint64_t *kept;
    uint64_t *words = message->words, *relay = message->relay;
    struct ringfort_identity caller;
    switch (words[0]) {
    case ADD:
        words[1] += words[2] + BIAS;
        break;
    case WHO:
        MUST(ringfort_identify(message->sender, &caller) == 0);
        words[0] = message->sender;
        words[1] = ringfort_check(message->sender, self.measurement, NULL) == 0;
        memcpy(&words[2], caller.owner, 8);
        break;
    case FORWARD:
        words[2]++;
        forward(message);
        break;
    case CALL_BACK:
        words[3] = ringfort_call(message->sender, message) < 0 ? errno : 0;
        break;
    case INVERT:
        for (size_t index = 0; index < message->relay_size / 8; index++) {
            relay[index] = ~relay[index];
        }
        break;
    case KEEP:
        kept = relay ? relay : message->shared;
        *message = (struct ringfort_message){.words = {message->relay_size, message->shared_size}};
        break;
    case SWAP:
        MUST(kept);
        words[2] = *kept;
        *kept = words[1];
        break;
    case DIE:
        _exit(0);
    default:
        MUST(close(creat("/tmp/held", 0600)) == 0);
        while (ringfort_check(message->sender, NULL, NULL) == 0) {
            usleep(10000);
        }
    }
}

static void serve(const char *name) {
    struct ringfort_message message = {0};
    MUST(ringfort_serve(name) == 0 && ringfort_receive(&message, 0) == 0);
    for (;;) {
        obey(&message);
        MUST(ringfort_reply_and_receive(&message) == 0);
    }
}

static struct ringfort_message call(uint64_t server, struct ringfort_message message) {
    MUST(ringfort_call(server, &message) == 0 && message.sender == server);
    return message;
}

#define CALL(server, ...) call(server, (struct ringfort_message){__VA_ARGS__})

static void add(const char *times) {
    uint64_t server = find("1"), sum = 0;
    for (uint64_t term = strtoul(times, NULL, 10); term > 0; term--) {
        sum = CALL(server, .words = {ADD, sum, term}).words[1];
    }
    printf("%lu\n", sum);
}

static void relay(const char *unused) {
    (void)unused;
    uint64_t server = find("1");
    for (size_t size = PAGE; size <= 16 << 20; size *= 64) {
        struct ringfort_message reply = CALL(server, .words = {INVERT}, .relay = filled(size));
        printf("%zu inverted: %d\n", size, holds(&reply, size, UINT64_MAX));
        MUST(ringfort_free_region(reply.relay) == 0);
    }
    char *text = ringfort_new_region(1);
    MUST(text && read(0, text, PAGE) == 5);
    text = CALL(server, .words = {ADD}, .relay = text).relay;
    MUST(write(1, text, 5) == 5);
}

static void share(const char *unused) {
    (void)unused;
    uint64_t server = find("1"), *mine = filled(2 * PAGE);
    struct ringfort_message got =
        CALL(server, .words = {KEEP}, .relay = ringfort_share_region(mine));
    printf("as a relay %lu, as shared %lu\n", got.words[0], got.words[1]);
    *mine = 5;
    printf("it saw %lu, ", CALL(server, .words = {SWAP, 6}).words[2]);
    printf("we see %lu, ", *mine);
    MUST(ringfort_free_region(mine) == 0);
    printf("it keeps %lu\n", CALL(server, .words = {SWAP}).words[2]);
}

static void overlap(const char *unused) {
    (void)unused;
    uint64_t servers[] = {find("1"), find("2")};
    struct ringfort_message message = {.words = {INVERT}, .relay = filled(PAGE)};
    int tickets[31], count = 0, right = 0;
    for (; count < 31; count++) {
        tickets[count] = ringfort_begin_call(servers[count % 2], &message);
        MUST(tickets[count] >= 0);
        message = (struct ringfort_message){.words = {ADD, 100, count + 1}};
    }
    show("one call more", ringfort_begin_call(servers[0], &message));
    while (--count > 0) {
        MUST(ringfort_collect(tickets[count], &message, 0) == 0);
        right += message.words[1] == 100U + count && message.sender == servers[count % 2];
    }
    while (ringfort_collect(tickets[0], &message, RINGFORT_NO_WAIT) < 0) {
        MUST(errno == EAGAIN);
    }
    printf("%d sums, inverted: %d\n", right, holds(&message, PAGE, UINT64_MAX));
    show("a spent ticket", ringfort_collect(tickets[0], &message, 0));
    show("no call yet", ringfort_receive(&message, RINGFORT_NO_WAIT));
}

static void route(const char *digits) {
    struct ringfort_message message = {.words = {FORWARD, strtoul(digits, NULL, 16)},
                                       .relay = filled(PAGE)};
    forward(&message);
    errno = (int)message.words[3];
    printf("%lu reached: %s, intact: %d\n", message.words[2], outcome(-errno),
           holds(&message, PAGE, 0));
}

static void who(const char *unused) {
    (void)unused;
    uint64_t server = 0;
    MUST(ringfort_find("1", NULL, NULL, &server) == 0);
    struct ringfort_message seen = CALL(server, .words = {WHO});
    printf("%lu kin=%lu owner=%lx\n", seen.words[0], seen.words[1], seen.words[2]);
}

/* Finds a server by our own measurement, by our own owner, and by its name alone. */
static void seek(const char *unused) {
    (void)unused;
    uint64_t server = 0;
    printf("%s ", outcome(ringfort_find("1", self.measurement, NULL, &server)));
    printf("%s ", outcome(ringfort_find("1", NULL, self.owner, &server)));
    MUST(ringfort_find("1", NULL, NULL, &server) == 0);
    printf("%lu\n", CALL(server, .words = {ADD, 2, 2}).words[1]);
}

/* The letters of `way` choose: to wait for the reply or not, to share or to relay, to load or to
 * store. */
static void touch(const char *way) {
    uint64_t server = find("1"), *region = filled(4 << 20);
    volatile uint64_t *word = region;
    struct ringfort_message message = {.words = {KEEP}, .relay = region};
    if (way[1] == 's') {
        message.relay = ringfort_share_region(region);
    }
    *word = 1;
    MUST((way[0] == 'w' ? ringfort_call(server, &message)
                        : ringfort_begin_call(server, &message)) >= 0);
    if (way[2] == 's') {
        *word = 2;
    } else {
        MUST(*word == 1);
    }
}

static void blunder(const char *unused) {
    (void)unused;
    uint64_t server = find("1"), other = 0, *gone = filled(PAGE), *held = filled(2 * PAGE);
    size_t size = 0;
    show("an unknown name", ringfort_find("nobody", NULL, NULL, &other));
    show("a taken name", ringfort_serve("1"));
    show("a free name", ringfort_serve("9"));
    show("a second name", ringfort_serve("8"));
    struct ringfort_message message = {.words = {CALL_BACK}};
    show("calling oneself", ringfort_call(find("9"), &message));
    show("an id that is nobody's", ringfort_call(12345, &message));
    errno = (int)CALL(server, .words = {CALL_BACK}).words[3];
    show("calling one's caller", -errno);
    CALL(server, .words = {KEEP}, .relay = gone);
    message = (struct ringfort_message){.words = {SWAP, 99}, .relay = gone};
    show("a relay that was sent", ringfort_call(server, &message));
    show("freeing it", ringfort_free_region(gone));
    show("writing it to a file", write(1, gone, 1));
    message.relay = &self;
    show("private memory", ringfort_call(server, &message));
    message.relay = held + (PAGE / 8);
    show("half a relay", ringfort_call(server, &message));
    show("a reply to nobody", ringfort_reply(&(struct ringfort_message){0}));
    show("the host's memory", ringfort_untrusted_memory(&size) ? 0 : -1);
    show("too large a region", ringfort_new_region((size_t)2 << 30) ? 0 : -1);
    message = CALL(find("1"), .words = {SWAP}, .relay = held);
    printf("unchanged: %d\n", message.words[2] == 1 && holds(&message, 2 * PAGE, 0));
}

static void bereave(const char *unused) {
    (void)unused;
    uint64_t server = find("1"), other = 0;
    struct ringfort_message fatal = {.words = {DIE}, .relay = filled(PAGE)};
    struct ringfort_message queued = {.words = {INVERT}, .relay = filled(PAGE)};
    int tickets[] = {ringfort_begin_call(server, &fatal), ringfort_begin_call(server, &queued)};
    show("in mid-call", ringfort_collect(tickets[0], &fatal, 0));
    /* The server may have ended before the second call was begun. */
    show("in the queue", tickets[1] < 0 ? -1 : ringfort_collect(tickets[1], &queued, 0));
    show("afterwards", ringfort_call(server, &queued));
    printf("lost: %d, intact: %d\n", fatal.relay == NULL, holds(&queued, PAGE, 0));
    show("its name", ringfort_find("1", NULL, NULL, &other));
    fatal = (struct ringfort_message){.words = {DIE}, .relay = filled(PAGE)};
    show("while waiting", ringfort_call(find("2"), &fatal));
    printf("%lu\n", CALL(find("3"), .words = {ADD, 2, 2}).words[1]);
}

static void linger(const char *unused) {
    (void)unused;
    CALL(find("1"), .words = {OUTLIVE}, .relay = filled(1 << 20));
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*play)(const char *);
    } parts[] = {{"serve", serve},     {"add", add},         {"relay", relay},
                 {"share", share},     {"overlap", overlap}, {"route", route},
                 {"who", who},         {"seek", seek},       {"touch", touch},
                 {"blunder", blunder}, {"linger", linger},   {"bereave", bereave}};
    MUST(count >= 2 && setvbuf(stdout, NULL, _IOLBF, 0) == 0);
    if (ringfort_identify(RINGFORT_SELF, &self) < 0) {
        show("outside", ringfort_call(1, &(struct ringfort_message){0}));
        return 0;
    }
    size_t index = 0;
    while (strcmp(parts[index].name, arguments[1]) != 0) {
        MUST(++index < sizeof parts / sizeof *parts);
    }
    parts[index].play(arguments[2]);
    return 0;
}
