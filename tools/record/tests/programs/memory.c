// Ways for one thread to use memory.
#include "program.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/shm.h>

static void calls(void) {
    char *start = touch(map(1001), 300);
    CHECK(madvise(start, 100 * PAGE, MADV_DONTNEED) == 0);
    touch(start, 10);
    CHECK(madvise(start + 100 * PAGE, 100 * PAGE, MADV_FREE) == 0);
    CHECK(mprotect(start + 200 * PAGE, 801 * PAGE, PROT_NONE) == 0);
    unmap(start, 1001);
}

static void failures(void) {
    char *start = touch(map(1001), 1001);
    unmap(start + 1000 * PAGE, 1);
    CHECK(munmap(start + 1, PAGE) != 0);
    CHECK(munmap(start, (size_t)1 << 62) != 0);
    CHECK(mprotect(start + 1000 * PAGE, PAGE, PROT_READ) != 0);
    CHECK(mprotect(start, PAGE, 0x400) != 0);
    CHECK(mmap(start, PAGE, RW, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED);
    CHECK(mmap(start, PAGE, RW, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
    CHECK(mremap(start, PAGE, 2 * PAGE, 0) == MAP_FAILED);
    CHECK(mlock(start, PAGE) == 0 && madvise(start, PAGE, MADV_DONTNEED) != 0);
}

static void kernel_touches(void) {
    map_as(1001, RW, PRIVATE | MAP_POPULATE);
    CHECK(read(open("/dev/zero", O_RDONLY), map(1002), 500 * PAGE) == 500 * PAGE);
}

static void not_anonymous(void) {
    volatile char *only_read = map(1001);
    for (size_t page = 0; page < 1001; page++) {
        CHECK(only_read[page * PAGE] == 0);
    }
    touch(map_as(1002, RW, MAP_SHARED | MAP_ANONYMOUS), 1002);

    int file = memfd_create("file", 0);
    CHECK(ftruncate(file, 1003 * PAGE) == 0);
    char *view = mmap(NULL, 1003 * PAGE, RW, MAP_PRIVATE, file, 0);
    CHECK(view != MAP_FAILED && view[500 * PAGE] == 0);
    touch(view, 7);

    int segment = shmget(IPC_PRIVATE, 1004 * PAGE, 0600);
    char *attached = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && shmdt(touch(attached, 1004)) == 0);
}

static void remap(void) {
    char *start = touch(map(1001), 400);
    char *place = map(2002);
    CHECK(mremap(start, 1001 * PAGE, 2002 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    touch(place + 1500 * PAGE, 50);
}

// The count of pages keeps moving, so that scans on the timer fall within some of the calls.
static void many_moves(void) {
    const size_t pages = 2000;
    char *start = touch(map(pages), pages);
    for (size_t move = 0; move < 3000; move++) {
        char *place = map(pages);
        touch(map(1), 1);
        start = mremap(start, pages * PAGE, pages * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place);
        CHECK(start == place);
    }
}

static void heap(void) {
    CHECK(sbrk((intptr_t)(-(uintptr_t)sbrk(0) % PAGE)) != NULL);
    touch(sbrk(1001 * PAGE), 1001);
    CHECK(sbrk(-(intptr_t)(501 * PAGE)) != NULL);
}

static void deep_stack(void) {
    char frame[1001 * PAGE];
    touch(frame, 1001);
}

// The peak lasts only until the next call, which releases none of the newest pages.
static void brief_peak(void) {
    char *old = touch(map(4001), 4001);
    touch(map(500), 500);
    unmap(old, 4001);
}

static void terabyte(void) {
    size_t pages = (size_t)1 << 28;
    map_as(pages + 1, PROT_NONE, PRIVATE);
    char *sparse = map_as(pages, RW, PRIVATE | MAP_NORESERVE);
    touch(sparse, 1000);
    touch(sparse + ((size_t)5 << 30), 1000);
}

static void many_mappings(void) {
    for (int i = 0; i < 5000; i++) {
        unmap(touch(map(3), 1) + 2 * PAGE, 1);
    }
}

static void undumpable(void) {
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    touch(map(1001), 600);
}

static void secrets(void) {
    snprintf(map(1), PAGE, "%s", "secret-contents");
}

int main(int argc, char **argv) {
    return play(argc, argv,
                (struct scene[]){{"calls", calls},
                                 {"failures", failures},
                                 {"kernel-touches", kernel_touches},
                                 {"not-anonymous", not_anonymous},
                                 {"remap", remap},
                                 {"many-moves", many_moves},
                                 {"heap", heap},
                                 {"deep-stack", deep_stack},
                                 {"brief-peak", brief_peak},
                                 {"terabyte", terabyte},
                                 {"many-mappings", many_mappings},
                                 {"undumpable", undumpable},
                                 {"secrets", secrets},
                                 {0}});
}
