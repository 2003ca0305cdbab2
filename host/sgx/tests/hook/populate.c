// `ringfort_mm_populate` when it cannot finish. Past the end of a file a fault fails, as it does
// when the EPC is full.

#include <ringfort/mm_host.h>

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 4096, LENGTH = 300 * PAGE, ROOM = 200 * PAGE };

static size_t populate(char *start, size_t length) {
    errno = EDOM;
    const size_t done = ringfort_mm_populate(start, length);
    assert(errno == EDOM);
    return done;
}

static void allow_files(int count) {
    const int failed = setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, count});
    assert(!failed);
}

int main(void) {
    closefrom(3);
    const int device = memfd_create("device", 0);
    const int failed = ftruncate(device, ROOM);
    char *range = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    assert(!failed && range != MAP_FAILED);
    range[PAGE] = 7;

    // If a call kept a descriptor, the next would have too few.
    allow_files(device + 3);
    const size_t done = populate(range, LENGTH);
    assert(ROOM / 2 < done && done <= ROOM);
    assert(populate(range + ROOM, PAGE) == 0);
    assert(populate(NULL, LENGTH) == 0);
    assert(populate(range, 0) == 0);
    assert(populate(range, ROOM) == ROOM);
    assert(range[0] == 0 && range[PAGE] == 7);

    allow_files(device + 2);
    assert(populate(range, ROOM) == 0);
}
