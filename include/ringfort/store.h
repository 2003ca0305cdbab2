/* The interface that a store implements. ringfort/blocks.h has parts to build one from.
 *
 * A store is a space of bytes, named by offsets below 2^46. A *cached* store lends the program
 * whole pages, in frames of trusted memory. A *direct* store is called for every access. Either is
 * called from many threads at once, never from within itself, and never with a store pointer.
 * Its own code is not instrumented. */
#ifndef RINGFORT_STORE_H
#define RINGFORT_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGFORT_STORE_VERSION 1

/* The size of `thread` below: memory that one thread keeps for one store. It starts as zeros, and
 * is aligned to 64. */
#define RINGFORT_THREAD_BYTES 4096

/* What `alloc` returns when the store is full. */
#define RINGFORT_NO_BLOCK UINT64_MAX

enum { RINGFORT_CIPHER_AEGIS, RINGFORT_CIPHER_AES_GCM };
enum { RINGFORT_FORK_PREPARE, RINGFORT_FORK_PARENT, RINGFORT_FORK_CHILD };

/* The store that another is stacked on, as `over` names it in the config file. It serves no other,
 * and takes one call at a time: the rest wait. */
struct ringfort_below {
    /* The offset of `size` bytes with any contents, which last for ever, or RINGFORT_NO_BLOCK. */
    uint64_t (*alloc)(const struct ringfort_below *below, size_t size);
    void (*read)(const struct ringfort_below *below, uint64_t offset, void *to, size_t size);
    void (*write)(const struct ringfort_below *below, uint64_t offset, const void *from,
                  size_t size);
};

/* What the runtime does for a store, with or without a C library. */
struct ringfort_host {
    /* Zeros, aligned to 4096, or null. */
    void *(*trusted_alloc)(size_t size);
    void (*trusted_free)(void *memory, size_t size);
    /* Backing memory, which the host can read and change at any time, or null if there is no more.
     * `size` is a multiple of 4096. A forked child has its own copy at the same address. */
    void *(*untrusted_alloc)(size_t size);
    /* Bytes fit for a key. */
    void (*random)(void *bytes, size_t size);
    /* Lets another thread run. For use after spinning for a while. */
    void (*pause)(void);
    /* Prints the message and ends the program. */
    void (*stop)(const char *message) __attribute__((noreturn));
    /* A hint that all of this trusted memory will be used, at random. */
    void (*expect_dense)(void *memory, size_t size);
    /* Null unless the store is stacked. If it is, `untrusted_alloc` stops the program. */
    const struct ringfort_below *below;
};

/* Valid during `open`. `host`, `name` and `settings` stay valid for ever. */
struct ringfort_params {
    const struct ringfort_host *host;
    const char *name;
    const char *settings; /* The store's `settings` in the config file, or "". */
    size_t page_size;     /* A power of two. */
    size_t cache_size;    /* The bytes that a cached store may spend on frames. */
    uint64_t reserved;    /* So many bytes at the start are in use, and read as zeros at first. */
    uint32_t prefetch;    /* The most pages to fetch ahead of a miss. */
    uint32_t cipher;
    size_t table_size; /* The bytes that a store may spend on a flat table of its pages. */
};

/* The last three are zero for a direct store. */
struct ringfort_layout {
    size_t page_size;       /* The one in the parameters. */
    size_t frames;          /* How many pages can be pinned at once. The runtime never pins more. */
    uintptr_t cache_base;   /* The first frame. */
    uintptr_t storage_base; /* The start of the backing memory, or zero. */
};

/* `name` is made of lower-case letters, digits and underscores. */
typedef void ringfort_counter_fn(void *context, const char *name, uint64_t value);

/* A store called NAME is the constant `ringfort_store_NAME` of this type. */
struct ringfort_store {
    uint32_t version; /* RINGFORT_STORE_VERSION */

    /* Returns `self` for the other members, or null if it cannot. */
    void *(*open)(const struct ringfort_params *params);
    /* Optional. Called at exit, after a flush of everything. Other threads may still be running,
     * so the store must go on answering. A store without it is not flushed. */
    void (*close)(void *self);
    void (*layout)(void *self, struct ringfort_layout *layout);

    /* The offset of a new block. `size` is not zero, and `align` is a power of two of at least 16.
     * A block that fits in a page should not straddle two. */
    uint64_t (*alloc)(void *self, void *thread, size_t size, size_t align, bool zeroed);
    void (*free)(void *self, void *thread, uint64_t block);
    /* The bytes of the block that may be used. */
    size_t (*alloc_size)(void *self, uint64_t block);
    /* Optional. Makes the block hold `size` bytes where it is, or returns false. */
    bool (*resize)(void *self, uint64_t block, size_t size);
    /* Optional. The last use of `thread`. */
    void (*thread_exit)(void *self, void *thread);

    /* A direct store has these two. The bytes may be of any number, and straddle pages. */
    void (*read)(void *self, uint64_t offset, void *to, size_t size);
    void (*write)(void *self, uint64_t offset, const void *from, size_t size);

    /* A cached store has these three.
     *
     * `pin` is the page fault handler. It returns the frame that holds page number `page`, aligned
     * to the page size or to 4096 if that is less, and keeps the page there until each pin has had
     * its `unpin`. With `write`, the frame may be written until then, and `unpin` is told the same.
     * It returns null for a page beyond all that was ever allocated. */
    void *(*pin)(void *self, void *thread, uint64_t page, bool write);
    void (*unpin)(void *self, uint64_t page, void *frame, bool write);
    /* Writes the changed pages among these bytes to the storage beneath. */
    void (*flush)(void *self, uint64_t offset, uint64_t size);

    /* Optional, but a threaded program that forks needs it. PREPARE must wait for calls in
     * progress and hold off new ones; PARENT and CHILD let them in again. CHILD also forgets every
     * pin. All three are called by the thread that forks. */
    void (*fork)(void *self, uint32_t phase);
    /* Optional. Reports each statistic. */
    void (*counters)(void *self, ringfort_counter_fn *counter, void *context);
};

#ifdef __cplusplus
}
#endif

#endif
