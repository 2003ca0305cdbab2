// What libsgx_mm.a needs from an enclave's runtime. Intel's SDK defines all of it. Names and
// numbers are those of Intel's header of this name.

#ifndef SGX_MM_RT_ABSTRACTION_H_
#define SGX_MM_RT_ABSTRACTION_H_

#include "sgx_mm.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// As in emm_private.h, which the SDK does not always include.
#define SGX_EMA_SYSTEM 0x80UL

// The runtime gives each page fault to this handler before any other, with the address and the
// error code from EXINFO and never from the host. The handler need not return.
typedef int (*sgx_mm_pfhandler_t)(const sgx_pfinfo *fault);
bool sgx_mm_register_pfhandler(sgx_mm_pfhandler_t handler);

// Has the host map a range for reading and writing, so that pages can be added there. With
// SGX_EMA_COMMIT_NOW it may add them at once. The range may hold pages, which it must leave alone.
// Returns 0 or EFAULT.
int sgx_mm_alloc_ocall(uint64_t address, size_t length, int page_type, int flags);

// Has the host change pages. Each of `from` and `to` is a type and permissions.
//
//   REG to REG    Restricts them to the new permissions, and maps them so unless those are NONE.
//   REG to TCS    Changes their type.
//   REG to TRIM   Changes their type, whatever it was.
//   TRIM to TRIM  Removes them, and leaves their addresses mapped unless the permissions are NONE.
//
// Returns 0 or EFAULT.
int sgx_mm_modify_ocall(uint64_t address, size_t length, int from, int to);

// A recursive lock that makes no ocall. Locking and unlocking return 0.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the SDK completes it.
typedef struct _sgx_mm_mutex sgx_mm_mutex;
sgx_mm_mutex *sgx_mm_mutex_create(void);
int sgx_mm_mutex_lock(sgx_mm_mutex *mutex);
int sgx_mm_mutex_unlock(sgx_mm_mutex *mutex);

// Whether a range is wholly inside the enclave's addresses.
bool sgx_mm_is_within_enclave(const void *address, size_t length);

// The library never calls these two.
bool sgx_mm_unregister_pfhandler(sgx_mm_pfhandler_t handler);
int sgx_mm_mutex_destroy(sgx_mm_mutex *mutex);

#ifdef __cplusplus
}
#endif

#endif
