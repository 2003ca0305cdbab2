#include "common.h"

#include <fcntl.h>
#include <setjmp.h>
#include <unistd.h>

struct library {
    void *(*allocate)(size_t);
    void (*release)(void *);
    size_t (*measure)(const char *);
    int (*print)(char *, size_t, const char *, ...);
    int (*open)(const char *, int, ...);
};

static volatile struct library library = {malloc, free, strlen, snprintf, open};

APART static void jump(jmp_buf *to, int value) {
    longjmp(*to, value);
}

int main(void) {
    char *block = pages(2);
    for (int back = 0; back <= 200; back += 40) {
        jmp_buf *buffer = (jmp_buf *)(block + PAGE - back);
        static int landings;
        if (setjmp(*buffer) < 3) {
            jump(buffer, ++landings % 4 + 1);
        }
        see(landings);
    }
    show("jumps");

    char *text = library.allocate(hide(64));
    char *name = library.allocate(hide(64));
    library.print(name, 64, "/dev/%s", "null");
    library.print(text, 64, "%s %.1f %d", name, 2.5, 7);
    int file = library.open(name, O_RDONLY);
    printf("%s %zu %d %d\n", text, library.measure(text), file >= 0, library.release == free);
    close(file);
    library.release(text);
    library.release(name);
    free(block);
    return 0;
}
