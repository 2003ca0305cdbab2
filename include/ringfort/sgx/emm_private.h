// The calls of libsgx_mm.a that are for an enclave's runtime. Names and numbers are those of
// Intel's header of this name.

#ifndef EMM_PRIVATE_H_
#define EMM_PRIVATE_H_

#include "sgx_mm.h"

#ifdef __cplusplus
extern "C" {
#endif

// Marks a region as the runtime's. sgx_mm_alloc refuses it.
#define SGX_EMA_SYSTEM 0x80UL

// Starts the manager, once and before any other call. The program allocates in the given range,
// which has no pages yet and may be empty. The runtime has the rest of the enclave.
//
//   EINVAL  The range is malformed or outside the enclave, or ringfort_mm_policy is refused.
//   EFAULT  A hook failed, or this is a second call.
int sgx_mm_init(size_t user_start, size_t user_end);

// Records pages that the loader added, or with SGX_EMA_RESERVE, addresses that it left empty. The
// other flags are SGX_EMA_SYSTEM and a type of page. Every page that was added at load must be
// recorded before anything else is allocated at its address.
//
//   EACCES  The range is outside the enclave.
//   EEXIST  It overlaps a region.
//   EINVAL  It overlaps the program's range.
int mm_init_ema(void *address, size_t length, int flags, int prot,
                sgx_enclave_fault_handler_t handler, void *handler_data);

// As the calls of sgx_mm.h, in the runtime's part of the enclave. When mm_commit is asked for more
// of the stack that it is running on, it makes no ocall, and needs little of that stack.
int mm_alloc(void *address, size_t length, uint32_t flags, sgx_enclave_fault_handler_t handler,
             void *handler_data, void **out);
int mm_dealloc(void *address, size_t length);
int mm_commit(void *address, size_t length);
int mm_uncommit(void *address, size_t length);
int mm_commit_data(void *address, size_t length, uint8_t *data, int prot);
int mm_modify_permissions(void *address, size_t length, int prot);
int mm_modify_type(void *address, size_t length, int type);

#ifdef __cplusplus
}
#endif

#endif
