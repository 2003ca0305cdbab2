// Unix sockets, and waiting for them.
#include "common.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARTS = 4, LARGE = 600 << 10 };

static int *pair_of(int kind) {
    int *ends = ARRAY(int, 2);
    MUST(socketpair(AF_UNIX, kind, 0, ends) == 0);
    return ends;
}

static void close_pair(const int *ends) {
    close(ends[0]);
    close(ends[1]);
}

static struct msghdr message_of(const char *alphabet) {
    struct iovec *parts = ARRAY(struct iovec, PARTS);
    for (int i = 0; i < PARTS; i++) {
        const size_t size = (i == 0) + any_length() / 4;
        parts[i] = (struct iovec){text_of(alphabet, size), size};
    }
    return (struct msghdr){.msg_iov = parts, .msg_iovlen = PARTS};
}

static void see_message(int line, const struct msghdr *message) {
    see(line, message->msg_flags), see(line, message->msg_controllen);
    see(line, message->msg_namelen);
    for (int i = 0; i < PARTS; i++) {
        const struct iovec part = message->msg_iov[i];
        see_bytes(line, (char *)part.iov_base - MARGIN, part.iov_len + MARGINS);
    }
}

static void give_control(struct msghdr *message, size_t size) {
    message->msg_control = memset(place_aligned(size, sizeof(size_t)), 0, size);
    message->msg_controllen = size;
}

/// Sends a descriptor, which arrives after the sender's credentials.
static void control_data(void) {
    int *ends = pair_of(below(2) ? SOCK_STREAM : SOCK_DGRAM), *on = NEW(int);
    *on = 1;
    SEE_CALL(setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, on, sizeof *on));
    struct msghdr *sent = NEW(struct msghdr), *got = NEW(struct msghdr);
    *sent = message_of("abcdefgh"), *got = message_of("-");
    give_control(sent, CMSG_SPACE(sizeof(int))), give_control(got, below(4) ? 100 : 32);
    struct cmsghdr *control = sent->msg_control;
    *control = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    *(int *)CMSG_DATA(control) = ends[0];

    SEE_CALL(sendmsg(ends[0], sent, 0));
    SEE_CALL(recvmsg(ends[1], got, 0)), see_message(__LINE__, got);
    for (control = CMSG_FIRSTHDR(got); control; control = CMSG_NXTHDR(got, control)) {
        SEE_AT(control, got->msg_control), SEE(control->cmsg_type), SEE(control->cmsg_len);
        const int first = *(int *)CMSG_DATA(control);
        SEE_CALL(control->cmsg_type == SCM_RIGHTS ? close(first) : first == getpid());
    }
    SEE_CALL(recvmsg(-1, got, 0)), see_message(__LINE__, got);
    close_pair(ends);
}

static void batches(void) {
    int *ends = pair_of(SOCK_DGRAM);
    struct mmsghdr *sent = ARRAY(struct mmsghdr, 3), *got = ARRAY(struct mmsghdr, 3);
    for (int i = 0; i < 3; i++) {
        sent[i].msg_hdr = message_of("abcdefgh"), got[i].msg_hdr = message_of("-");
    }
    SEE_CALL(sendmmsg(ends[0], sent, 1 + below(3), 0));
    SEE_CALL(recvmmsg(ends[1], got, 3, MSG_DONTWAIT, NULL));
    for (int i = 0; i < 3; i++) {
        SEE(sent[i].msg_len), SEE(got[i].msg_len), see_message(__LINE__, &got[i].msg_hdr);
    }
    close_pair(ends);
}

static struct sockaddr *bound(int end, const char *path) {
    struct sockaddr_un *name = NEW(struct sockaddr_un);
    name->sun_family = AF_UNIX;
    strcpy(name->sun_path, path);
    unlink(path);
    MUST(bind(end, (struct sockaddr *)name, sizeof *name) == 0);
    return (struct sockaddr *)name;
}

static void datagrams(void) {
    enum { NAME = sizeof(struct sockaddr_un) };
    const int ends[] = {socket(AF_UNIX, SOCK_DGRAM, 0), socket(AF_UNIX, SOCK_DGRAM, 0)};
    bound(ends[0], "sender");
    const size_t size = any_length(), room = any_length();
    char *to = place(room);
    struct sockaddr *name = place_aligned(NAME, 2);
    socklen_t *length = NEW(socklen_t);
    SEE_CALL(sendto(ends[0], text_of("abc", size), size, 0, bound(ends[1], "receiver"), NAME));
    SEE_CALL(recv(ends[1], to, room / 2, MSG_PEEK | MSG_TRUNC)), SEE_BYTES(to, room);
    *length = below(20);
    SEE_CALL(recvfrom(ends[1], to, room, 0, name, length));
    SEE_BYTES(to, room), SEE(*length), SEE_BYTES(name, NAME);
    SEE_CALL(recv(ends[1], to, room, MSG_DONTWAIT)), SEE_BYTES(to, room);
    *length = below(20);
    SEE_CALL(getsockname(ends[1], name, length)), SEE(*length), SEE_BYTES(name, NAME);
    *length = NAME;
    SEE_CALL(getsockopt(ends[1], SOL_SOCKET, SO_TYPE, name, length)), SEE_BYTES(name, NAME);
    close_pair(ends);
}

static void more_than_the_cache(void) {
    int *ends = pair_of(SOCK_STREAM), *status = NEW(int);
    char *data = text_of("abcdefgh", LARGE), *to = place(LARGE + 1);
    if (fork() == 0) {
        _exit(send(ends[0], data, LARGE, 0) != LARGE);
    }
    close(ends[0]);
    SEE_CALL(recv(ends[1], to, LARGE + 1, MSG_WAITALL)), SEE_BYTES(to, LARGE + 1);
    SEE(wait(status) > 0), SEE(*status);
    close(ends[1]);
}

static void waiting(void) {
    int *ends = pair_of(SOCK_STREAM);
    SEE_CALL(write(ends[0], "x", below(2)));
    struct pollfd *polls = ARRAY(struct pollfd, 2);
    struct epoll_event *wish = NEW(struct epoll_event), *events = ARRAY(struct epoll_event, 3);
    fd_set *set = NEW(fd_set);
    FD_ZERO(set);
    const int poller = epoll_create1(0);
    for (int i = 0; i < 2; i++) {
        polls[i] = (struct pollfd){ends[i], POLLIN, 0};
        FD_SET(ends[i], set);
        *wish = (struct epoll_event){EPOLLIN | EPOLLOUT, {.ptr = text_of("abc", 9)}};
        SEE_CALL(epoll_ctl(poller, EPOLL_CTL_ADD, ends[i], wish));
    }
    SEE_CALL(poll(polls, 2, 0)), SEE_BYTES(polls, 2 * sizeof *polls);
    struct timeval *patience = memset(NEW(struct timeval), 0, sizeof *patience);
    SEE_CALL(select(ends[1] + 1, set, NULL, NULL, patience)), SEE_BYTES(set, sizeof *set);
    SEE_CALL(epoll_wait(poller, events, 3, 0)), SEE(events[2].events);
    // The pointers have been through the kernel, and must still work.
    for (int i = 0; i < 2; i++) {
        SEE(events[i].events), SEE_TEXT(events[i].data.ptr);
    }
    close(poller);
    close_pair(ends);
}

static void addresses(void) {
    const int family = below(2) ? AF_INET : AF_INET6;
    char *address = place(16), *text = place(INET6_ADDRSTRLEN);
    SEE_CALL(inet_pton(family, placed(below(2) ? "127.0.0.1" : "::1"), address));
    SEE_AT(inet_ntop(family, address, text, below(INET6_ADDRSTRLEN)), text);
    SEE_BYTES(address, 16), SEE_BYTES(text, INET6_ADDRSTRLEN);
}

static void everything(void) {
    control_data();
    batches();
    datagrams();
    waiting();
    addresses();
    if (below(20) == 0) {
        more_than_the_cache();
    }
}

int main(int count, char **arguments) {
    MUST(count == 2);
    return repeat(arguments, 100, everything);
}
