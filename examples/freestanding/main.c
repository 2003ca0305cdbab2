/* Keeps 8 MiB in `paged` behind a 1 MiB cache, with no C library. In an enclave this would be the
 * body of an ECALL. */
#include <ringfort.h>
#include <ringfort/freestanding.h>

enum { COUNT = 1 << 20 };

/* In platform.c. */
void print(const char *text, size_t length);

static size_t squares[COUNT] RINGFORT_STORE(paged);

int run(void) {
    for (size_t i = 0; i < COUNT; i++) {
        squares[i] = i * i;
    }
    int wrong = 0;
    for (size_t i = 1; i < COUNT; i++) {
        wrong |= squares[i] - squares[i - 1] != 2 * i - 1;
    }

    char json[512];
    size_t length = ringfort_stats_json(json, sizeof json);
    if (length < sizeof json) {
        json[length] = '\n';
        print(json, length + 1);
    }
    ringfort_thread_release();
    return wrong;
}
