/* The root of a program's store, which catches its rollback. Nothing needs to be linked.
 *
 * The program must be in a RISC-V enclave, and bound to a storage server. Each function gives -1
 * and sets errno if it fails: to ENOSYS outside an enclave, to EOPNOTSUPP if the program is not
 * bound, to EBADMSG if the store has been altered, and to ECONNRESET if the server has ended. See
 * docs/storage.md. */

#ifndef RINGFORT_STORAGE_H
#define RINGFORT_STORAGE_H

#include "ringfort_enclave.h"

#define RINGFORT_STORAGE_ROOT_SIZE 32

/* Not for programs to use. */
struct ringfort_order_ {
    uint64_t number, space, uid, first, second;
    const void *from;
    uint64_t length;
    void *to;
    uint64_t room;
};

/* Not for programs to use. Gives the number of bytes in the answer. */
static inline long ringfort_order_call_(struct ringfort_order_ order) {
    return ringfort_call_(0x100, (uintptr_t)&order, 0, 0, 0);
}

/* Commits all changes to the store's files and assets, and gives the root that names that state.
 * It is no secret. Keep it where the host cannot roll it back. */
static inline int ringfort_storage_root(uint8_t root[RINGFORT_STORAGE_ROOT_SIZE]) {
    struct ringfort_order_ order = {0, 0, 0, 0, 0, NULL, 0, root, RINGFORT_STORAGE_ROOT_SIZE};
    return ringfort_order_call_(order) < 0 ? -1 : 0;
}

/* Checks that the store's latest commit has this root. Call it before using any file or asset.
 * After a failure nothing has changed, and the store is refused until a pin succeeds.
 *
 * ESTALE: the store has another root, or is missing. */
static inline int ringfort_storage_pin(const uint8_t root[RINGFORT_STORAGE_ROOT_SIZE]) {
    struct ringfort_order_ order = {1, 0, 0, 0, 0, root, RINGFORT_STORAGE_ROOT_SIZE, NULL, 0};
    return (int)ringfort_order_call_(order);
}

#endif
