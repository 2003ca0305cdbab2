// The three leaves of ENCLU that libsgx_mm.a needs from an enclave's runtime. Intel's SDK defines
// them. Names are those of Intel's header of this name.

#ifndef SGX_MM_PRIMITIVES_H_
#define SGX_MM_PRIMITIVES_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// SECINFO. The library aligns it to 64 bytes.
typedef struct {
    uint64_t flags;
    uint64_t reserved[7];
} sec_info_t;

// Each returns 0 on success. On failure it may return the processor's code, or end the enclave.
int do_eaccept(const sec_info_t *info, size_t page);
int do_eacceptcopy(const sec_info_t *info, size_t page, size_t source);

// Its result is ignored.
int do_emodpe(const sec_info_t *info, size_t page);

// The real instructions, in libsgx_mm.a. A runtime with none of its own can forward to these.
int ringfort_mm_eaccept(const sec_info_t *info, size_t page);
int ringfort_mm_eacceptcopy(const sec_info_t *info, size_t page, size_t source);
int ringfort_mm_emodpe(const sec_info_t *info, size_t page);

#ifdef __cplusplus
}
#endif

#endif
