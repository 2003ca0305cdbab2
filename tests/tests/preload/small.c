// Stands below the library as a small enclave would: addresses end at 128 MiB, and the runtime maps
// downwards from a low one, so that the library's mappings and its own keep meeting.

#include "common.h"

#include <stdatomic.h>
#include <sys/syscall.h>

static const long BOTTOM = 1 << 20;
static const long END = 128 << 20;

static long anywhere(long size, long protection, long flags) {
    static atomic_long cursor = 12 << 20;
    for (long tried = 0; tried < END && size < END; tried += (long)PAGE) {
        long top = BOTTOM + ((cursor - BOTTOM - tried + END) % (END - BOTTOM));
        long start = (top - size) & -(long)PAGE;
        if (start >= BOTTOM &&
            unseen(SYS_mmap, start, size, protection, flags | MAP_FIXED_NOREPLACE) == start) {
            return cursor = start;
        }
    }
    return -ENOMEM;
}

// Only the calls of the tests' anonymous mappings, which have four arguments that matter.
long in_enclave(long number, long first, long second, long third, long fourth) __asm__("syscall");
long in_enclave(long number, long first, long second, long third, long fourth) {
    long result = -EINVAL;
    if (number == SYS_mmap && first == 0) {
        result = anywhere(second, third, fourth);
    } else if (number != SYS_mmap || first + second <= END) {
        result = unseen(number, first, second, third, fourth);
    }
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    return result;
}
