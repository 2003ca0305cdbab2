// What Ringfort's libsgx_mm.a has that Intel's lacks. Intel's calls are in ringfort/sgx/sgx_mm.h.

#ifndef RINGFORT_MM_H
#define RINGFORT_MM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The policy, such as "edmm+batch+lf=64M". The enclave may define it, in an object file and not in
// an archive. It is then measured with the rest of the image. The default is "edmm+batch".
extern const char ringfort_mm_policy[];

// Later versions may add fields at the end.
struct ringfort_mm_counters {
    uint64_t live_pages;    // Committed now, and in use. Those added at load count too.
    uint64_t kept_pages;    // Freed, and kept for reuse.
    uint64_t pages_added;   // Accepted as new, so far.
    uint64_t pages_removed; // Given back to the host.
    uint64_t pages_wiped;   // Zeroed for reuse.
    uint64_t host_calls;
    uint64_t faults;
};

// Reads the counters, from any thread at any time. `size` is sizeof *counters. Returns 0, or EFAULT
// if the manager has not started, as on a CPU without EDMM.
int ringfort_mm_read_counters(struct ringfort_mm_counters *counters, size_t size);

// Why the policy was refused, or why the library stopped the enclave; otherwise "". After a stop,
// call it from a debugger.
const char *ringfort_mm_error(void);

#ifdef __cplusplus
}
#endif

#endif
