// The counters of libringfort-preload.so, for a program that runs under it.

#ifndef RINGFORT_PRELOAD_H
#define RINGFORT_PRELOAD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Later releases may add fields at the end. The child of a fork starts from its parent's figures.
struct ringfort_preload_counters {
    uint64_t live_bytes;     // In use now, by mappings and by malloc.
    uint64_t peak_bytes;     // The most that was ever in use.
    uint64_t kept_bytes;     // Free now, and kept for reuse.
    uint64_t limit_bytes;    // The most that may be kept now.
    uint64_t added_bytes;    // Had from the runtime.
    uint64_t reused_bytes;   // Kept, and then handed out again.
    uint64_t removed_bytes;  // Kept, and then given back to the runtime.
    uint64_t bypassed_calls; // The anonymous mappings that were passed on to the runtime,
    uint64_t bypassed_bytes; // and their lengths.
    uint64_t outside_bytes;  // All else that is mapped now, code and stacks too. Needs /proc.
};

// Fills at most `size` bytes of `counters`, and returns how many it filled. Any thread or signal
// handler may call it.
//
// It is weak, so a program links without the library, and the function is then null. A program that
// is not position-independent must look it up with `dlsym` instead.
__attribute__((weak)) size_t ringfort_preload_counters(struct ringfort_preload_counters *counters,
                                                       size_t size);

#ifdef __cplusplus
}
#endif

#endif
