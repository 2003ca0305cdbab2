// The host's side of batching, in libsgx_mm_host.a. Under Intel's SDK, link the host's program with
//
//     -Wl,--undefined=enclave_alloc,--export-dynamic-symbol=enclave_alloc -lsgx_mm_host
//
// and it needs no code. Another runtime calls this from its own handler of `sgx_mm_alloc_ocall`.

#ifndef RINGFORT_MM_HOST_H
#define RINGFORT_MM_HOST_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Has Linux add the absent pages of a range, which is page-aligned and mapped from the enclave's
// device, so that the enclave can accept them without a fault for each.
//
// Returns how many bytes, from the start, are now there. Less than `length` is no
// error: the enclave's own faults add the rest. It raises no signal, keeps `errno`, and may be
// called from a signal handler.
size_t ringfort_mm_populate(void *address, size_t length);

#ifdef __cplusplus
}
#endif

#endif
