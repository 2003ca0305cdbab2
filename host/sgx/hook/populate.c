// Mainline Linux has no call that adds pages to a running enclave. It adds one on any fault at its
// address, from inside the enclave or not (`sgx_vma_fault`), so the host has each page read.
//
// A fault that fails, as when the EPC is full or another thread wins the page, would end a plain
// load with SIGBUS. So the kernel does the reading, and a failure is only EFAULT.

#include <ringfort/mm_host.h>

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, NO_SUCH_ACTION = -1, KERNEL_SIGSET_BYTES = 8 };

// This call reads its set of signals before it refuses the action. So it has no effect, and
// unlike a write to a pipe it costs nothing to set up.
static bool touch(const char *page) {
    return syscall(SYS_rt_sigprocmask, NO_SUCH_ACTION, page, NULL, (size_t)KERNEL_SIGSET_BYTES) &&
           errno == EINVAL;
}

size_t ringfort_mm_populate(void *address, size_t length) {
    const int caller_errno = errno;
    // A kernel with the batching patch adds the whole range here. Others do nothing, and succeed.
    madvise(address, length, MADV_WILLNEED);

    size_t done = 0;
    while (length - done >= PAGE && touch((char *)address + done)) {
        done += PAGE;
    }
    errno = caller_errno;
    return done;
}
