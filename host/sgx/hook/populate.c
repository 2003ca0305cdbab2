// Mainline Linux has no call that adds pages to a running enclave. It adds one on any fault at its
// address, from inside the enclave or not (`sgx_vma_fault`), so the host reads a byte of each.
//
// A fault that fails, as when the EPC is full or another thread wins the page, would end a plain
// load with SIGBUS. So the kernel does the reading, into a pipe, where a failure is only EFAULT.

#include <ringfort/mm_host.h>

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

// A batch is far below PIPE_BUF, and small enough for the stack of a signal handler.
enum { PAGE = 4096, BATCH = 64 };

static bool touch(const int ends[2], char *first, int pages) {
    struct iovec bytes[BATCH];
    for (int page = 0; page < pages; page++) {
        bytes[page] = (struct iovec){.iov_base = first + (size_t)page * PAGE, .iov_len = 1};
    }
    char ignored[BATCH];
    return writev(ends[1], bytes, pages) == pages && read(ends[0], ignored, BATCH) == pages;
}

size_t ringfort_mm_populate(void *address, size_t length) {
    const int caller_errno = errno;
    const size_t pages = length / PAGE;
    size_t done = 0;

    // A kernel with the batching patch adds the whole range here. Others do nothing, and succeed.
    madvise(address, length, MADV_WILLNEED);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        while (done < pages) {
            const int batch = pages - done < BATCH ? (int)(pages - done) : BATCH;
            if (!touch(ends, (char *)address + done * PAGE, batch)) {
                break;
            }
            done += batch;
        }
        close(ends[0]);
        close(ends[1]);
    }
    errno = caller_errno;
    return done * PAGE;
}
