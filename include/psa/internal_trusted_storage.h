/* Internal Trusted Storage, of the PSA Certified Secure Storage API 1.0.
 *
 * The machine has no storage of its own, so these assets are kept as protected storage's are, under
 * identifiers of their own. The host can roll them back unless the store's root is pinned. Each
 * function is as its namesake in protected_storage.h. */

#ifndef PSA_INTERNAL_TRUSTED_STORAGE_H
#define PSA_INTERNAL_TRUSTED_STORAGE_H

#include "storage_common.h"

#define PSA_ITS_API_VERSION_MAJOR 1
#define PSA_ITS_API_VERSION_MINOR 0

static inline psa_status_t psa_its_set(psa_storage_uid_t uid, size_t data_length,
                                       const void *p_data,
                                       psa_storage_create_flags_t create_flags) {
    return ringfort_psa_set_(RINGFORT_ITS_, uid, data_length, p_data, create_flags);
}

static inline psa_status_t psa_its_get(psa_storage_uid_t uid, size_t data_offset, size_t data_size,
                                       void *p_data, size_t *p_data_length) {
    return ringfort_psa_get_(RINGFORT_ITS_, uid, data_offset, data_size, p_data, p_data_length);
}

static inline psa_status_t psa_its_get_info(psa_storage_uid_t uid,
                                            struct psa_storage_info_t *p_info) {
    return ringfort_psa_describe_(RINGFORT_ITS_, uid, p_info);
}

static inline psa_status_t psa_its_remove(psa_storage_uid_t uid) {
    return ringfort_psa_remove_(RINGFORT_ITS_, uid);
}

#endif
