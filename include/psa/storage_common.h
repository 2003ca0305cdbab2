/* What the two halves of the PSA Certified Secure Storage API 1.0 share. Nothing needs to be
 * linked.
 *
 * The program must be in a RISC-V enclave, and bound to a storage server. Otherwise every call
 * gives PSA_ERROR_NOT_SUPPORTED. An asset holds at most 16,320 bytes, and a call that changes one
 * commits before it returns. See docs/storage.md. */

#ifndef PSA_STORAGE_COMMON_H
#define PSA_STORAGE_COMMON_H

#include <stddef.h>
#include <stdint.h>

#include "../ringfort_storage.h"
#include "error.h"

typedef uint32_t psa_storage_create_flags_t;
typedef uint64_t psa_storage_uid_t;

struct psa_storage_info_t {
    size_t capacity;
    size_t size;
    psa_storage_create_flags_t flags;
};

#define PSA_STORAGE_FLAG_NONE 0u
/* The asset can never be changed or removed. */
#define PSA_STORAGE_FLAG_WRITE_ONCE (1u << 0)
/* These two are remembered, but every asset gets the same protection. */
#define PSA_STORAGE_FLAG_NO_CONFIDENTIALITY (1u << 1)
#define PSA_STORAGE_FLAG_NO_REPLAY_PROTECTION (1u << 2)

#define PSA_STORAGE_SUPPORT_SET_EXTENDED (1u << 0)

/* The rest is not for programs to use. */

enum { RINGFORT_PS_, RINGFORT_ITS_ };
enum {
    RINGFORT_SET_ = 2,
    RINGFORT_GET_,
    RINGFORT_DESCRIBE_,
    RINGFORT_REMOVE_,
    RINGFORT_CREATE_,
    RINGFORT_PATCH_
};

static inline psa_status_t ringfort_psa_call_(struct ringfort_order_ order, size_t *count) {
    /* The specification lets only the calls that read protected storage report a forgery. */
    int reads = order.space == RINGFORT_PS_ &&
                (order.number == RINGFORT_GET_ || order.number == RINGFORT_DESCRIBE_ ||
                 order.number == RINGFORT_PATCH_);
    long result = ringfort_order_call_(order);
    if (result >= 0) {
        if (count) {
            *count = (size_t)result;
        }
        return PSA_SUCCESS;
    }
    switch (errno) {
    case EPERM:
        return PSA_ERROR_NOT_PERMITTED;
    case ENOSYS:
    case EOPNOTSUPP:
        return PSA_ERROR_NOT_SUPPORTED;
    case EINVAL:
    case EFAULT:
        return PSA_ERROR_INVALID_ARGUMENT;
    case EEXIST:
        return PSA_ERROR_ALREADY_EXISTS;
    case ENOENT:
        return PSA_ERROR_DOES_NOT_EXIST;
    case ENOSPC:
        return PSA_ERROR_INSUFFICIENT_STORAGE;
    case EBADMSG:
    case ESTALE:
        return reads ? PSA_ERROR_INVALID_SIGNATURE : PSA_ERROR_STORAGE_FAILURE;
    default:
        return PSA_ERROR_STORAGE_FAILURE;
    }
}

static inline psa_status_t ringfort_psa_set_(uint64_t space, psa_storage_uid_t uid, size_t length,
                                             const void *data, psa_storage_create_flags_t flags) {
    struct ringfort_order_ order = {RINGFORT_SET_, space, uid, flags, 0, data, length, NULL, 0};
    return ringfort_psa_call_(order, NULL);
}

static inline psa_status_t ringfort_psa_get_(uint64_t space, psa_storage_uid_t uid, size_t offset,
                                             size_t room, void *data, size_t *length) {
    struct ringfort_order_ order = {RINGFORT_GET_, space, uid, offset, 0, NULL, 0, data, room};
    return length ? ringfort_psa_call_(order, length) : PSA_ERROR_INVALID_ARGUMENT;
}

static inline psa_status_t ringfort_psa_describe_(uint64_t space, psa_storage_uid_t uid,
                                                  struct psa_storage_info_t *info) {
    struct ringfort_order_ order = {RINGFORT_DESCRIBE_, space, uid, 0, 0, NULL, 0, info,
                                    sizeof *info};
    return ringfort_psa_call_(order, NULL);
}

static inline psa_status_t ringfort_psa_remove_(uint64_t space, psa_storage_uid_t uid) {
    struct ringfort_order_ order = {RINGFORT_REMOVE_, space, uid, 0, 0, NULL, 0, NULL, 0};
    return ringfort_psa_call_(order, NULL);
}

#endif
