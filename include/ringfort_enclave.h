/* What a program in a RISC-V enclave can ask beyond Linux's calls. Nothing needs to be linked.
 *
 * Each function gives -1 and sets errno if it fails. Outside an enclave the error is ENOSYS, so one
 * binary can run in both places. See docs/enclaves.md. */

#ifndef RINGFORT_ENCLAVE_H
#define RINGFORT_ENCLAVE_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#define RINGFORT_NONCE_SIZE 32
#define RINGFORT_REPORT_DATA_SIZE 32
#define RINGFORT_SEALING_KEY_SIZE 32

/* Enough room for a report of any version. */
#define RINGFORT_REPORT_ROOM 1024

/* Security versions. A signer raises its version with each release that closes a hole. */
struct ringfort_versions {
    uint8_t monitor;
    uint8_t runtime;
};

/* Not for programs to use. */
static inline long ringfort_call_(long function, uintptr_t first, uintptr_t second, uintptr_t third,
                                  uintptr_t fourth) {
    long result = -ENOSYS;
#if defined(__riscv) && __riscv_xlen == 64
    register uintptr_t a0 __asm__("a0") = first;
    register uintptr_t a1 __asm__("a1") = second;
    register uintptr_t a2 __asm__("a2") = third;
    register uintptr_t a3 __asm__("a3") = fourth;
    register long a7 __asm__("a7") = 0x52460000 + function;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a7) : "memory");
    result = (long)a0;
#else
    (void)function, (void)first, (void)second, (void)third, (void)fourth;
#endif
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    return result;
}

/* Writes a signed report on this enclave, and gives its length. It carries a verifier's `nonce`,
 * and `data` of the program's choice, such as the hash of a public key.
 *
 * ERANGE: `room` is too small. */
static inline long ringfort_report(const uint8_t nonce[RINGFORT_NONCE_SIZE],
                                   const uint8_t data[RINGFORT_REPORT_DATA_SIZE], void *report,
                                   size_t room) {
    return ringfort_call_(0, (uintptr_t)nonce, (uintptr_t)data, (uintptr_t)report, room);
}

/* Gives the versions of the monitor and the runtime that are running. */
static inline int ringfort_current_versions(struct ringfort_versions *versions) {
    long both = ringfort_call_(1, 0, 0, 0, 0);
    if (both < 0) {
        return -1;
    }
    versions->monitor = (uint8_t)both;
    versions->runtime = (uint8_t)(both >> 8);
    return 0;
}

/* Derives the key that only this program, on this device, under these versions or later ones, can
 * have. Seal with the current versions, and store them beside the data.
 *
 * EPERM: a version is above the current one. */
static inline int ringfort_sealing_key(struct ringfort_versions versions,
                                       uint8_t key[RINGFORT_SEALING_KEY_SIZE]) {
    uintptr_t both = versions.monitor | (uintptr_t)versions.runtime << 8;
    return (int)ringfort_call_(2, both, (uintptr_t)key, 0, 0);
}

/* Has the monitor confirm that each page of a range is this enclave's alone, and has exactly the
 * permissions `prot`. Pages that have not been used yet are added first. In a forked copy, a page
 * that nobody can write may instead be its template's, until it is pinned.
 *
 * EINVAL: `address` is not the start of a page, or `prot` is PROT_NONE.
 * EACCES: a page has other permissions.
 * ENOMEM: a page is not mapped, or cannot be added. */
static inline int ringfort_verify_mapping(const void *address, size_t length, int prot) {
    return (int)ringfort_call_(3, (uintptr_t)address, length, (uintptr_t)prot, 0);
}

/* Verifies a range, and keeps its pages and permissions as they are until the enclave ends. Using
 * them never faults, and a call that would unmap, move, discard or protect them fails with EPERM.
 */
static inline int ringfort_pin_mapping(const void *address, size_t length, int prot) {
    return (int)ringfort_call_(4, (uintptr_t)address, length, (uintptr_t)prot, 0);
}

/* Reserves `ways` of the shared cache for a section whose addresses depend on a secret. No other
 * core can then see or disturb which lines it uses. Whenever the enclave stops, its ways are
 * emptied, and it runs again only when it has as many back.
 *
 * ENODEV: the machine cannot lock its cache, as under QEMU. The section would not be protected.
 * EINVAL: `ways` is zero.
 * EBUSY: the cache cannot spare that many, now or ever: one way always stays shared.
 * EDEADLK: the enclave has a lock already. */
static inline int ringfort_lock_cache(unsigned ways) {
    return (int)ringfort_call_(15, ways, 0, 0, 0);
}

/* Empties the locked ways, and gives them up.
 *
 * ENODEV: as above.
 * EPERM: the enclave has no lock. */
static inline int ringfort_unlock_cache(void) {
    return (int)ringfort_call_(16, 0, 0, 0, 0);
}

#endif
