/* Ends in the way that its argument names. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096L
#define IS(name) (strcmp(argv[1], name) == 0)

static volatile long bottom = -1;

static long recurse(long depth) {
    volatile char frame[1000];
    frame[0] = 1;
    return depth == bottom ? 0 : recurse(depth + 1) + frame[0];
}

static char *zeros(long length) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return mmap(NULL, length, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static void carry_on(int signal) {
    (void)signal;
}

int main(int argc, char **argv) {
    char *page = zeros(PAGE);
    volatile char *byte = page;
    if (argc != 2) {
        return 2;
    }
    *byte = 1;
    if (IS("unmapped")) {
        munmap(page, PAGE);
        return *byte;
    } else if (IS("read-only")) {
        mprotect(page, PAGE, PROT_READ);
        *byte = 2;
    } else if (IS("data")) {
        ((void (*)(void))page)();
    } else if (IS("stack")) {
        return (int)recurse(0);
    } else if (IS("illegal")) {
        __asm__ volatile(".4byte 0");
    } else if (IS("trap")) {
        __builtin_trap();
    } else if (IS("abort")) {
        signal(SIGABRT, carry_on);
        abort();
    } else if (IS("blocked")) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        raise(SIGTERM);
        sigprocmask(SIG_UNBLOCK, &all, NULL);
    } else if (IS("pipe")) {
        while (puts("more") >= 0) {
        }
    } else if (IS("exhaust")) {
        byte = zeros(8L << 30);
        for (long offset = 0; offset < 8L << 30; offset += PAGE) {
            byte[offset] = 1;
        }
    }
    return 255;
}
