/* Protected Storage, of the PSA Certified Secure Storage API 1.0. No asset has the identifier 0. */

#ifndef PSA_PROTECTED_STORAGE_H
#define PSA_PROTECTED_STORAGE_H

#include "storage_common.h"

#define PSA_PS_API_VERSION_MAJOR 1
#define PSA_PS_API_VERSION_MINOR 0

/* Makes or replaces an asset, whose capacity is then its size. */
static inline psa_status_t psa_ps_set(psa_storage_uid_t uid, size_t data_length, const void *p_data,
                                      psa_storage_create_flags_t create_flags) {
    return ringfort_psa_set_(RINGFORT_PS_, uid, data_length, p_data, create_flags);
}

/* Reads up to `data_size` bytes, from an offset that is at most the asset's size. */
static inline psa_status_t psa_ps_get(psa_storage_uid_t uid, size_t data_offset, size_t data_size,
                                      void *p_data, size_t *p_data_length) {
    return ringfort_psa_get_(RINGFORT_PS_, uid, data_offset, data_size, p_data, p_data_length);
}

static inline psa_status_t psa_ps_get_info(psa_storage_uid_t uid,
                                           struct psa_storage_info_t *p_info) {
    return ringfort_psa_describe_(RINGFORT_PS_, uid, p_info);
}

static inline psa_status_t psa_ps_remove(psa_storage_uid_t uid) {
    return ringfort_psa_remove_(RINGFORT_PS_, uid);
}

/* Makes an empty asset that can grow to `capacity`. The host's disk may still fill up first. */
static inline psa_status_t psa_ps_create(psa_storage_uid_t uid, size_t capacity,
                                         psa_storage_create_flags_t create_flags) {
    struct ringfort_order_ order = {
        RINGFORT_CREATE_, RINGFORT_PS_, uid, create_flags, capacity, NULL, 0, NULL, 0};
    return ringfort_psa_call_(order, NULL);
}

/* Overwrites or extends an asset within its capacity, from an offset that is at most its size. */
static inline psa_status_t psa_ps_set_extended(psa_storage_uid_t uid, size_t data_offset,
                                               size_t data_length, const void *p_data) {
    struct ringfort_order_ order = {RINGFORT_PATCH_, RINGFORT_PS_, uid, data_offset, 0, p_data,
                                    data_length,     NULL,         0};
    /* No capacity is larger, so this is no want of room. */
    return data_length > 16320 ? PSA_ERROR_INVALID_ARGUMENT : ringfort_psa_call_(order, NULL);
}

static inline uint32_t psa_ps_get_support(void) {
    return PSA_STORAGE_SUPPORT_SET_EXTENDED;
}

#endif
