// Stands for libsgx_enclave_common.so: it maps a range from the device, and ignores the flags. The
// device is a file in memory, which also has a page only once that has faulted.

#include "sdk.h"

#include <sys/mman.h>
#include <unistd.h>

uint32_t enclave_alloc(void *address, size_t length, uint32_t type, uint32_t flags,
                       uint32_t *error) {
    (void)flags;
    (void)error;
    const int device = memfd_create("device", 0);
    const int failed =
        ftruncate(device, (off_t)length) || mmap(address, length, PROT_READ | PROT_WRITE,
                                                 MAP_SHARED | MAP_FIXED, device, 0) == MAP_FAILED;
    close(device);
    return failed || type != REG ? INVALID_PARAMETER : 0;
}
