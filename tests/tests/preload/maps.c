// Mappings behave as on Linux.

#include "common.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static void reused_pages_are_zero(void) {
    for (size_t size = 1; size < 16 * MIB; size = (size * 3) + 1) {
        unmap(map(size, 1), size);
        char *again = map(size, 0);
        CHECK(holds(again, (size + PAGE - 1) / PAGE * PAGE, 0));
        unmap(again, size);
    }
    CHECK(!preloaded() || counters().reused_bytes > 7 * MIB);
}

static void reuse_brings_in_no_pages_that_were_never_touched(void) {
    for (int round = 0; round < 3; round++) {
        char *sparse = map(512 * MIB, 0);
        CHECK(sparse[100 * MIB] == 0);
        sparse[100 * MIB] = 1;
        unmap(sparse, 512 * MIB);
    }
    CHECK(usage().ru_maxrss < 64 << 10);
}

static void a_guard_page_faults_and_is_not_inherited(void) {
    for (int raw = 0; raw < 2; raw++) {
        char *start = map(3 * PAGE, 1);
        char *guard = start + PAGE;
        CHECK((raw ? syscall(SYS_mprotect, guard, 1, 0) : mprotect(guard, 1, PROT_NONE)) == 0);
        CHECK(is_writable(start) && !is_writable(guard) && is_writable(guard + PAGE));
        unmap(start, 3 * PAGE);
        CHECK(holds(memset(map(3 * PAGE, 0), 2, 3 * PAGE), 3 * PAGE, 2));
    }
}

static void discarded_pages_are_zero(void) {
    char *start = map(3 * PAGE, 1);
    CHECK(madvise(start + PAGE, PAGE, MADV_DONTNEED) == 0);
    CHECK(holds(start, PAGE, 1) && holds(start + PAGE, PAGE, 0) && start[2 * PAGE] == 1);
}

static void advice_about_forks_is_not_inherited(void) {
    const int advice[] = {MADV_DONTFORK, MADV_WIPEONFORK};
    for (size_t i = 0; i < COUNT(advice); i++) {
        char *first = map(MIB, 1);
        CHECK(madvise(first, MIB, advice[i]) == 0);
        unmap(first, MIB);
        char *second = map(MIB, 2);
        pid_t child = fork();
        if (child == 0) {
            _exit(!holds(second, MIB, 2));
        }
        CHECK(status_of(child) == 0);
    }
}

// Linux refuses to discard locked pages.
static void a_lock_is_not_inherited(void) {
    char *first = map(2 * PAGE, 1);
    CHECK(mlock(first + PAGE - 1, 2) == 0);
    unmap(first, 2 * PAGE);
    CHECK(madvise(map(2 * PAGE, 1), 2 * PAGE, MADV_DONTNEED) == 0);

    unmap(map(2 * PAGE, 1), 2 * PAGE);
    CHECK(mlockall(MCL_FUTURE) == 0);
    FAILS(madvise(map(2 * PAGE, 1), 2 * PAGE, MADV_DONTNEED), EINVAL);
}

static void what_is_mapped_over_plain_memory_is_never_reused(void) {
    int file = memfd_create("file", 0);
    CHECK(file >= 0 && ftruncate(file, PAGE) == 0);
    char *start = map(3 * PAGE, 1);
    CHECK(mmap(start + PAGE, PAGE, RW, MAP_SHARED | MAP_FIXED, file, 0) == start + PAGE);
    start[PAGE] = 7;
    unmap(start, 3 * PAGE);
    start = map(3 * PAGE, 2);
    char byte = 0;
    CHECK(pread(file, &byte, 1, 0) == 1 && byte == 7);

    int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    char *view = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && shmat(segment, start, SHM_REMAP) == start);
    start[0] = 7;
    unmap(start, 3 * PAGE);
    map(3 * PAGE, 2);
    CHECK(view[0] == 7);
}

static void freed_addresses_are_free(void) {
    char *start = map(8 * PAGE, 1);
    unmap(start + PAGE, 6 * PAGE);
    FAILS(mprotect(start + PAGE, PAGE, RW), ENOMEM);
    FAILS(madvise(start + (2 * PAGE), PAGE, MADV_DONTNEED), ENOMEM);
    FAILS(mremap(start + (3 * PAGE), PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    char *wanted = start + (5 * PAGE);
    CHECK(mmap(wanted, PAGE, RW, PLAIN | MAP_FIXED_NOREPLACE, -1, 0) == wanted && *wanted == 0);
    CHECK(mmap(wanted + PAGE, PAGE, RW, PLAIN, -1, 0) == wanted + PAGE && wanted[PAGE] == 0);
    unmap(start, 8 * PAGE);
    unmap(start, 8 * PAGE);
}

static void a_bad_request_changes_nothing(void) {
    char *start = map(4 * PAGE, 1);
    FAILS(mmap(NULL, 0, RW, PLAIN, -1, 0), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, PLAIN, -1, 1), EINVAL);
    FAILS(mmap(NULL, SIZE_MAX, RW, PLAIN, -1, 0), ENOMEM);
    FAILS(mmap(NULL, (size_t)1 << 60, RW, PLAIN, -1, 0), ENOMEM);
    FAILS(mmap(start + 1, PAGE, RW, PLAIN | MAP_FIXED, -1, 0), EINVAL);
    FAILS(mmap(start, PAGE, RW, PLAIN | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    FAILS(mmap(start, PAGE, RW, MAP_PRIVATE | MAP_FIXED, -1, 0), EBADF);
    FAILS(munmap(start + 1, PAGE), EINVAL);
    FAILS(munmap(start, 0), EINVAL);
    FAILS(munmap(start, SIZE_MAX - PAGE), EINVAL);
    FAILS(munmap(start, (size_t)1 << 60), EINVAL);
    FAILS(mprotect(start + 1, PAGE, PROT_NONE), EINVAL);
    FAILS(mprotect(start, SIZE_MAX - PAGE, PROT_NONE), ENOMEM);
    FAILS(madvise(start + 1, PAGE, MADV_DONTNEED), EINVAL);
    FAILS(madvise(start, PAGE, 9999), EINVAL);
    CHECK(holds(start, 4 * PAGE, 1) && is_writable(start));

    start = map(4 * PAGE, 1);
    FAILS(mremap(start + 1, PAGE, PAGE, 0), EINVAL);
    FAILS(mremap(start, PAGE, 0, 0), EINVAL);
    FAILS(mremap(start, PAGE, PAGE, 64), EINVAL);
    FAILS(mremap(start, PAGE, 2 * PAGE, 0), ENOMEM);
    FAILS(mremap(start, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, start + PAGE), EINVAL);
    CHECK(mremap(start, PAGE, (size_t)1 << 60, MREMAP_MAYMOVE) == MAP_FAILED);
    CHECK(holds(start, 4 * PAGE, 1) && is_writable(start));
}

static void mappings_shrink_grow_and_move(void) {
    char *start = map(4 * MIB, 1);
    CHECK(mremap(start, 4 * MIB, MIB, 0) == start && mremap(start, MIB, 3 * MIB, 0) == start);
    CHECK(holds(start, MIB, 1) && holds(start + MIB, 2 * MIB, 0));
    char *moved = mremap(start, MIB, 5 * MIB, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && holds(moved, MIB, 1) && holds(moved + MIB, 4 * MIB, 0));
    char *target = map(2 * MIB, 2);
    CHECK(mremap(moved, MIB, 2 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    CHECK(holds(target, MIB, 1) && holds(target + MIB, MIB, 0));
}

static void mappings_move_where_the_runtime_cannot_move_them(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog as_gramine = {COUNT(steps), steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &as_gramine) == 0);
    if (preloaded()) {
        mappings_shrink_grow_and_move();
    } else {
        FAILS(mremap(map(PAGE, 1), PAGE, MIB, MREMAP_MAYMOVE), ENOSYS);
    }
}

static void mappings_that_the_library_never_saw_are_left_alone(void) {
    char *first = map(MIB, 1);
    char *theirs = first + (preloaded() ? 2 * MIB : -64 * (long)MIB);
    long flags = PLAIN | MAP_FIXED_NOREPLACE;
    CHECK(unseen(SYS_mmap, (long)theirs, 5 * MIB, RW, flags) == (long)theirs);
    memset(theirs, 7, 5 * MIB);
    for (int round = 0; round < 40; round++) {
        map(MIB / 4, 2);
    }
    CHECK(holds(theirs, 5 * MIB, 7) && (!preloaded() || counters().bypassed_calls == 0));
}

// Plain memory of any history is one mapping to `mremap`. Each page's byte is kept beside it.
static void random_calls_agree_with_an_array(void) {
    enum { MOST = 48 };
    static struct region {
        char *start;
        size_t pages;
        char bytes[MOST];
    } regions[200];
    uint64_t state = 1;
    for (int step = 0; step < 20000; step++) {
        struct region *it = &regions[below(&state, COUNT(regions))];
        size_t pages = 1 + below(&state, MOST);
        if (it->pages == 0) {
            *it = (struct region){map(pages * PAGE, 0), pages, {0}};
        }
        size_t index = below(&state, it->pages);
        char *page = it->start + (index * PAGE);
        CHECK(holds(page, PAGE, it->bytes[index]));
        it->bytes[index] = (char)step;
        memset(page, step, PAGE);
        switch (below(&state, 8)) {
        case 0:
            unmap(page, (it->pages - index) * PAGE);
            it->pages = index;
            break;
        case 1:
            CHECK(madvise(page, PAGE, MADV_DONTNEED) == 0);
            it->bytes[index] = 0;
            break;
        case 2:
            CHECK(mprotect(page, PAGE, PROT_READ) == 0 && mprotect(page, PAGE, RW) == 0);
            break;
        case 3:
            it->start = mremap(it->start, it->pages * PAGE, pages * PAGE, MREMAP_MAYMOVE);
            CHECK(it->start != MAP_FAILED);
            memset(it->bytes + it->pages, 0, MOST - it->pages);
            it->pages = pages;
            break;
        case 4:
            unmap(it->start, it->pages * PAGE);
            it->pages = 0;
            break;
        default:
            break;
        }
    }
}

CASES(CASE(reused_pages_are_zero), CASE(reuse_brings_in_no_pages_that_were_never_touched),
      CASE(a_guard_page_faults_and_is_not_inherited), CASE(discarded_pages_are_zero),
      CASE(advice_about_forks_is_not_inherited), CASE(a_lock_is_not_inherited),
      CASE(what_is_mapped_over_plain_memory_is_never_reused), CASE(freed_addresses_are_free),
      CASE(a_bad_request_changes_nothing), CASE(mappings_shrink_grow_and_move),
      CASE(mappings_move_where_the_runtime_cannot_move_them),
      CASE(mappings_that_the_library_never_saw_are_left_alone),
      CASE(random_calls_agree_with_an_array))
