// The program's calls of libsgx_mm.a. Names and numbers are those of Intel's header of this name.
//
// Addresses and lengths are multiples of 4096, and a length is not zero. Each call returns 0 or a
// value of errno.h. Besides the errors that it lists, any call may return:
//
//   EINVAL  An argument is malformed, or the range is not all allocated by the caller.
//   ENOMEM  The host has no more pages, or the manager has no room for its tables.
//   EFAULT  The host refused, or sgx_mm_init has not been called.
//
// A call that fails leaves regions and their contents as they were, except that one which gives
// pages back, and gets EFAULT, may have given back some.

#ifndef SGX_MM_H_
#define SGX_MM_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// An allocation has one mode,
#define SGX_EMA_ALLOC_FLAGS_SHIFT 0
#define SGX_EMA_ALLOC_FLAGS(n) ((n) << SGX_EMA_ALLOC_FLAGS_SHIFT)
#define SGX_EMA_ALLOC_FLAGS_MASK 0xff
#define SGX_EMA_RESERVE 0x1          // Addresses only. Later allocations may be placed in them.
#define SGX_EMA_COMMIT_NOW 0x2       // Every page is committed at once.
#define SGX_EMA_COMMIT_ON_DEMAND 0x4 // A page is committed when it is first used.

// and any of these.
#define SGX_EMA_GROWSDOWN 0x10 // A fault also commits the gap above it.
#define SGX_EMA_GROWSUP 0x20   // A fault also commits the gap below it.
#define SGX_EMA_FIXED 0x40     // The address is a demand, and not a hint.

// The region starts at a multiple of 2^n, where n is from 12 to 63.
#define SGX_EMA_ALIGNMENT_SHIFT 24
#define SGX_EMA_ALIGNED(n) ((unsigned int)(n) << SGX_EMA_ALIGNMENT_SHIFT)
#define SGX_EMA_ALIGNMENT_MASK SGX_EMA_ALIGNED(0xff)
#define SGX_EMA_ALIGNMENT_64KB SGX_EMA_ALIGNED(16)
#define SGX_EMA_ALIGNMENT_16MB SGX_EMA_ALIGNED(24)
#define SGX_EMA_ALIGNMENT_4GB SGX_EMA_ALIGNED(32)

// Types of page. Only REG, the default, can be allocated: Linux cannot add shadow stacks.
#define SGX_EMA_PAGE_TYPE_SHIFT 8
#define SGX_EMA_PAGE_TYPE(n) ((n) << SGX_EMA_PAGE_TYPE_SHIFT)
#define SGX_EMA_PAGE_TYPE_MASK 0xff00
#define SGX_EMA_PAGE_TYPE_TCS 0x100
#define SGX_EMA_PAGE_TYPE_REG 0x200
#define SGX_EMA_PAGE_TYPE_TRIM 0x400
#define SGX_EMA_PAGE_TYPE_SS_FIRST 0x500
#define SGX_EMA_PAGE_TYPE_SS_REST 0x600

// Permissions. Any but NONE must include READ.
#define SGX_EMA_PROT_NONE 0x0
#define SGX_EMA_PROT_READ 0x1
#define SGX_EMA_PROT_WRITE 0x2
#define SGX_EMA_PROT_EXEC 0x4
#define SGX_EMA_PROT_READ_WRITE 0x3
#define SGX_EMA_PROT_READ_EXEC 0x5
#define SGX_EMA_PROT_MASK 0x7

// A page fault, as the processor saved it.
typedef struct {
    uint64_t maddr;
    union {
        uint32_t errcd;
        __extension__ struct {
            uint32_t p : 1;  // The page was present.
            uint32_t rw : 1; // The access was a write.
            uint32_t : 13;
            uint32_t sgx : 1; // The page tables allowed it, and SGX did not.
            uint32_t : 16;
        };
    } pfec;
    uint32_t reserved;
} sgx_pfinfo;

// Takes every fault in a region. It may make any call of this header, and may leave by longjmp.
typedef int (*sgx_enclave_fault_handler_t)(const sgx_pfinfo *fault, void *data);

// What it returns: to pass the fault to the enclave's other handlers, or to try the access again.
#define SGX_MM_EXCEPTION_CONTINUE_SEARCH 0
#define SGX_MM_EXCEPTION_CONTINUE_EXECUTION (-1)

// Allocates readable and writable zeroes at `address`, or anywhere if that is null or is a hint
// that cannot be taken. `handler` and `out` may be null; `*out` is written only on success.
//
//   EACCES  The range is outside the enclave.
//   EPERM   It is FIXED, and outside the range that was given to sgx_mm_init.
//   EEXIST  It is FIXED, and overlaps a region that is more than reserved.
//   ENOMEM  No free range is long enough.
int sgx_mm_alloc(void *address, size_t length, int flags, sgx_enclave_fault_handler_t handler,
                 void *handler_data, void **out);

// Frees the regions in a range, which may cut them, and may have holes but not be all hole.
int sgx_mm_dealloc(void *address, size_t length);

// Commits the pages that are not committed yet.
//
//   EACCES  Part of the range is only reserved, or is not writable.
int sgx_mm_commit(void *address, size_t length);

// Gives back the pages, and keeps the regions. Using such a page stops the enclave, unless its
// region is COMMIT_ON_DEMAND or has a handler.
//
//   EACCES  Part of the range is only reserved.
int sgx_mm_uncommit(void *address, size_t length);

// Commits pages of COMMIT_ON_DEMAND regions, each with its contents and permissions in one step.
// `data` is page-aligned, and in the enclave.
//
//   EACCES  A page is committed already, is only reserved, or is not writable.
int sgx_mm_commit_data(void *address, size_t length, uint8_t *data, int prot);

// Sets the permissions of committed pages.
//
//   EINVAL  A page is not committed.
//   EACCES  A page is only reserved, or is a TCS.
int sgx_mm_modify_permissions(void *address, size_t length, int prot);

// Makes one page a TCS.
//
//   EPERM   `type` is not SGX_EMA_PAGE_TYPE_TCS.
//   EACCES  The page is not committed, or its permissions are not READ_WRITE.
int sgx_mm_modify_type(void *address, size_t length, int type);

#ifdef __cplusplus
}
#endif

#endif
