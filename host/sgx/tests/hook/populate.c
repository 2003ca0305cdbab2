// `ringfort_mm_populate` when it cannot finish. Past the end of a file a fault fails, as it does
// when the EPC is full.

#include <ringfort/mm_host.h>

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, LENGTH = 300 * PAGE, ROOM = 200 * PAGE };

static size_t populate(char *start, size_t length) {
    errno = EDOM;
    const size_t done = ringfort_mm_populate(start, length);
    assert(errno == EDOM);
    return done;
}

int main(void) {
    const int device = memfd_create("device", 0);
    const int failed = ftruncate(device, ROOM);
    char *range = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    assert(!failed && range != MAP_FAILED);
    // This is what the host reads in an enclave's page.
    memset(range + PAGE, 0xff, PAGE);

    assert(populate(range, 2 * PAGE) == 2 * PAGE);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    assert(!sigismember(&blocked, SIGUSR1) && range[0] == 0 && range[PAGE] == (char)0xff);

    assert(populate(range, LENGTH) == ROOM);
    assert(populate(range + ROOM, PAGE) == 0);
    assert(populate(range, PAGE - 1) == 0);
    assert(populate(NULL, LENGTH) == 0);
}
