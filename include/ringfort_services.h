/* Calls between RISC-V enclaves, and the pages that go with them. Nothing needs to be linked.
 *
 * Each function gives -1 or null and sets errno if it fails, to ENOSYS outside an enclave. A
 * failure changes nothing, except that EPIPE ends a call. See docs/services.md. */

#ifndef RINGFORT_SERVICES_H
#define RINGFORT_SERVICES_H

#include "ringfort_enclave.h"

/* An enclave's id is a uint64_t that no other enclave has until the machine restarts. These two
 * stand for the host, as a sender, and for the enclave that asks. */
#define RINGFORT_THE_HOST UINT64_C(0)
#define RINGFORT_SELF UINT64_MAX

#define RINGFORT_NAME_MAX 64
#define RINGFORT_MEASUREMENT_SIZE 32
#define RINGFORT_PUBLIC_KEY_SIZE 32

/* A flag: fail with EAGAIN if there is nothing yet. */
#define RINGFORT_NO_WAIT 1

/* A call or a reply: four words, and at most one region of pages. The region moves whole and is
 * not copied, and its sender loses that address. The sizes and `sender` are ignored in sending. */
struct ringfort_message {
    uint64_t words[4];
    /* A region that nobody else can read or change. */
    void *relay;
    size_t relay_size;
    /* A region that others may change at any moment. */
    void *shared;
    size_t shared_size;
    /* Who sent it, by the monitor's word. */
    uint64_t sender;
};

/* What an enclave runs, by the monitor's word. */
struct ringfort_identity {
    uint8_t runtime_version;
    uint8_t runtime_measurement[RINGFORT_MEASUREMENT_SIZE];
    uint8_t runtime_signer[RINGFORT_PUBLIC_KEY_SIZE];
    /* The program's, as `ringfort attest measure` prints it. */
    uint8_t measurement[RINGFORT_MEASUREMENT_SIZE];
    /* The key that signed a copy's manifest, and otherwise zeros. */
    uint8_t owner[RINGFORT_PUBLIC_KEY_SIZE];
};

/* Not for programs to use. Messages pass in registers, by a jump into the runtime, since a system
 * call would cost as much again as the call itself. */
static inline long ringfort_post_(uint64_t function, uint64_t target,
                                  const struct ringfort_message *out, struct ringfort_message *in) {
    static long gate;
    if (gate <= 0) {
        gate = ringfort_call_(5, 0, 0, 0, 0);
    }
    if (gate < 0) {
        return -1;
    }
    if (out && out->relay && out->shared) {
        errno = EINVAL;
        return -1;
    }
#if defined(__riscv) && __riscv_xlen == 64
    register uint64_t a0 __asm__("a0") = function;
    register uint64_t a1 __asm__("a1") = target;
    register uint64_t a2 __asm__("a2") = out ? out->words[0] : 0;
    register uint64_t a3 __asm__("a3") = out ? out->words[1] : 0;
    register uint64_t a4 __asm__("a4") = out ? out->words[2] : 0;
    register uint64_t a5 __asm__("a5") = out ? out->words[3] : 0;
    register uint64_t a6 __asm__("a6") = out ? (uintptr_t)out->relay | (uintptr_t)out->shared : 0;
    register uint64_t a7 __asm__("a7") = (uint64_t)gate;
    __asm__ volatile("jalr a7"
                     : "+r"(a0), "+r"(a1), "+r"(a2), "+r"(a3), "+r"(a4), "+r"(a5), "+r"(a6),
                       "+r"(a7)
                     :
                     : "ra", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "memory");
    long result = (long)a0;
    if (in && (result >= 0 || result == -EPIPE)) {
        /* The lowest bit of the size says that the region is shared. */
        uint64_t shared = 0 - (a7 & 1);
        in->sender = a1;
        in->words[0] = a2, in->words[1] = a3, in->words[2] = a4, in->words[3] = a5;
        in->relay = (void *)(a6 & ~shared), in->relay_size = a7 & ~shared;
        in->shared = (void *)(a6 & shared), in->shared_size = (a7 - 1) & shared;
    }
#else
    long result = -ENOSYS;
    (void)function, (void)target, (void)in;
#endif
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    return result;
}

/* Not for programs to use. */
static inline void *ringfort_address_(long result) {
    return result < 0 ? NULL : (void *)result;
}

/* Lets others find this enclave under `name`, until it ends. Calls wait until it receives them.
 *
 * EEXIST: the name is taken.
 * EBUSY: this enclave has a name already.
 * EINVAL, ENAMETOOLONG: the name is empty, or is longer than RINGFORT_NAME_MAX. */
static inline int ringfort_serve(const char *name) {
    return (int)ringfort_call_(6, (uintptr_t)name, 0, 0, 0);
}

/* Gives the id of the server of this name, if it passes ringfort_check. The host keeps the names,
 * so with neither a measurement nor an owner the server is any that the host likes.
 *
 * ENOENT: no living enclave has the name.
 * EACCES: it fails the check. */
static inline int ringfort_find(const char *name, const uint8_t *measurement, const uint8_t *owner,
                                uint64_t *server) {
    return (int)ringfort_call_(7, (uintptr_t)name, (uintptr_t)measurement, (uintptr_t)owner,
                               (uintptr_t)server);
}

/* Succeeds if an enclave, such as a message's sender, has this measurement and this owner. Either
 * may be null, for any. Its runtime must also have the signer of ours, and no lower version.
 *
 * EACCES: it is another.
 * ESRCH: it has ended, or is the host. */
static inline int ringfort_check(uint64_t enclave, const uint8_t *measurement,
                                 const uint8_t *owner) {
    return (int)ringfort_call_(8, enclave, (uintptr_t)measurement, (uintptr_t)owner, 0);
}

/* Says what an enclave runs. Anyone can sign a runtime, and it controls its program, so the
 * measurement means nothing unless the runtime's signer is trusted.
 *
 * ESRCH: it has ended, or is the host. */
static inline int ringfort_identify(uint64_t enclave, struct ringfort_identity *identity) {
    return (int)ringfort_call_(9, enclave, (uintptr_t)identity, 0, 0);
}

/* Calls a server, waits, and replaces the message by the reply.
 *
 * EPIPE: the server has ended. The message then holds only its region, if that never arrived.
 * EDEADLK: the server is this enclave, or is waiting for it.
 * ELOOP: the call would be nested more than 8 deep.
 * EPERM: the message's pointer is not the start of a region that this enclave holds.
 * EMFILE: this enclave has 31 regions and open calls. */
static inline int ringfort_call(uint64_t server, struct ringfort_message *message) {
    return (int)ringfort_post_(0, server, message, message);
}

/* Begins a call without waiting, and gives a ticket, which must be collected. It fails as
 * ringfort_call does, and the region then stays. */
static inline int ringfort_begin_call(uint64_t server, const struct ringfort_message *message) {
    return (int)ringfort_post_(1, server, message, NULL);
}

/* Waits for a ticket's reply. The ticket is spent on success and on EPIPE.
 *
 * EPIPE, EDEADLK: as for ringfort_call.
 * EBADF: no open call has this ticket. */
static inline int ringfort_collect(int ticket, struct ringfort_message *reply, int flags) {
    return (int)ringfort_post_(2, (uint64_t)(unsigned)flags << 32 | (unsigned)ticket, NULL, reply);
}

/* Waits for the next call. Any region in it is now the server's, to send on or to free.
 *
 * EBUSY: the last call has had no reply.
 * EMFILE: this enclave has 31 regions and open calls. */
static inline int ringfort_receive(struct ringfort_message *call, int flags) {
    return (int)ringfort_post_(3, (unsigned)flags, NULL, call);
}

/* Replies to the call that was received.
 *
 * EPIPE: the caller has ended. The reply's region is freed.
 * ENOMSG: no call awaits a reply.
 * EPERM: as for ringfort_call. */
static inline int ringfort_reply(const struct ringfort_message *reply) {
    return (int)ringfort_post_(4, 0, reply, NULL);
}

/* Replies, and replaces the message by the next call. This is how a server loops: it goes straight
 * back to its caller, and not by way of the host. A caller that has ended is no error here. */
static inline int ringfort_reply_and_receive(struct ringfort_message *message) {
    return (int)ringfort_post_(5, 0, message, message);
}

/* Makes a region of zeros, of up to 1 GiB, in whole pages of secure memory.
 *
 * EINVAL: `size` is zero.
 * ENOMEM: it is too large, or would pass the enclave's limit.
 * EMFILE: this enclave has 31 regions and open calls. */
static inline void *ringfort_new_region(size_t size) {
    return ringfort_address_(ringfort_call_(10, size, 0, 0, 0));
}

/* Maps a region's pages a second time, as a region of its own. Send one and keep the other to
 * share memory.
 *
 * EPERM, EMFILE: as for ringfort_call. */
static inline void *ringfort_share_region(void *region) {
    return ringfort_address_(ringfort_call_(11, (uintptr_t)region, 0, 0, 0));
}

/* Unmaps a region. Its pages are wiped and freed once nobody has them.
 *
 * EPERM: as for ringfort_call. */
static inline int ringfort_free_region(void *region) {
    return (int)ringfort_call_(12, (uintptr_t)region, 0, 0, 0);
}

/* Gives the memory that the host shares with this enclave, and its size. The host can read and
 * change it at any moment, so copy before checking. No system call accepts its addresses.
 *
 * ENOENT: the host shares none. */
static inline void *ringfort_untrusted_memory(size_t *size) {
    return ringfort_address_(ringfort_call_(13, (uintptr_t)size, 0, 0, 0));
}

#endif
