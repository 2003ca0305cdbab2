/* Parts to build a store from: a lock, a page table, an allocator and a frame cache.
 *
 * None needs a C library. Each takes its memory from the host, and lasts for ever. An `open`
 * returns null if there is no memory. Every function may be called from many threads at once. */
#ifndef RINGFORT_BLOCKS_H
#define RINGFORT_BLOCKS_H

#include <ringfort/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A heap or a cache uses so many bytes of the `thread` that it is given. The rest are yours. */
#define RINGFORT_BLOCK_THREAD_BYTES 1024

/* ---- A lock ---- */

/* Zero is an open lock. A thread that waits spins, and then lets others run. To hold one across a
 * fork, acquire it at RINGFORT_FORK_PREPARE and release it at the other two phases. */
struct ringfort_lock {
    uint32_t state;
};

void ringfort_lock_acquire(struct ringfort_lock *lock, const struct ringfort_host *host);
void ringfort_lock_release(struct ringfort_lock *lock);

/* ---- A page table ---- */

/* A word of trusted memory for each page number below 2^37. Each starts as zero, and never moves.
 * Memory is taken for 4,096 neighbouring words at a time. A look-up takes no lock. */
struct ringfort_table;

struct ringfort_table *ringfort_table_open(const struct ringfort_host *host);
/* The page's word, or null if it has no memory yet, and so is zero. */
uint64_t *ringfort_table_get(struct ringfort_table *table, uint64_t page);
/* The page's word, or null if there is no memory for it. */
uint64_t *ringfort_table_make(struct ringfort_table *table, uint64_t page);
/* A table that only a backing uses does not need this, since its cache holds off every call. */
void ringfort_table_fork(struct ringfort_table *table, uint32_t phase);

/* ---- An allocator ---- */

/* The bytes that a heap hands out. They start as zeros. */
struct ringfort_space {
    void *context;
    /* Makes sure that the first `size` bytes can be used, or returns false. */
    bool (*reserve)(void *context, uint64_t size);
    /* Sets these bytes to zero. */
    void (*zero)(void *context, uint64_t offset, uint64_t size);
    /* Optional. These bytes are free, and may hold anything from now on. */
    void (*discard)(void *context, uint64_t offset, uint64_t size);
};

/* A heap keeps all its records in trusted memory, and never touches the space itself. It stops the
 * program if it is given anything but a block that is in use. `space` is copied. */
void *ringfort_heap_open(const struct ringfort_params *params, const struct ringfort_space *space);
/* The context of the heap's space. */
void *ringfort_heap_context(void *heap);

/* Each of these is the member of `struct ringfort_store` that it is named after. */
void ringfort_heap_layout(void *heap, struct ringfort_layout *layout);
uint64_t ringfort_heap_alloc(void *heap, void *thread, size_t size, size_t align, bool zeroed);
void ringfort_heap_free(void *heap, void *thread, uint64_t block);
size_t ringfort_heap_alloc_size(void *heap, uint64_t block);
bool ringfort_heap_resize(void *heap, uint64_t block, size_t size);
void ringfort_heap_thread_exit(void *heap, void *thread);
void ringfort_heap_fork(void *heap, uint32_t phase);
void ringfort_heap_counters(void *heap, ringfort_counter_fn *counter, void *context);

/* For a direct store whose `open` returns a heap. It has only `read` and `write` to add. */
#define RINGFORT_HEAP_MEMBERS                                                                      \
    .layout = ringfort_heap_layout, .alloc = ringfort_heap_alloc, .free = ringfort_heap_free,      \
    .alloc_size = ringfort_heap_alloc_size, .resize = ringfort_heap_resize,                        \
    .thread_exit = ringfort_heap_thread_exit, .fork = ringfort_heap_fork,                          \
    .counters = ringfort_heap_counters

/* ---- A frame cache ---- */

/* Where pages are kept while they are not in a cache.
 *
 * Calls of `load`, `save` and `forget` for different pages come from many threads at once. Those
 * for one page come one after another, and each sees what the last has done. */
struct ringfort_backing {
    void *context;
    /* Fills the frame with what was last saved of the page. If nothing was, or it has been
     * forgotten since, returns false, and the cache fills the frame with zeros. */
    bool (*load)(void *context, uint64_t page, void *frame);
    /* Saves the page. It may use the frame as scratch space. */
    void (*save)(void *context, uint64_t page, void *frame);
    /* Drops whatever was saved of the page. */
    void (*forget)(void *context, uint64_t page);
    /* Optional. Makes sure that every page below `pages` can be saved, or returns false. The
     * number only grows, and the calls come one after another. */
    bool (*reserve)(void *context, uint64_t pages);
    /* Optional. Called while none of the four above is running. */
    void (*fork)(void *context, uint32_t phase);
    /* Optional. Reports statistics of its own, by calling `counter(sink, name, value)`. */
    void (*counters)(void *context, ringfort_counter_fn *counter, void *sink);
};

/* A cache of `params->cache_size` bytes, with a heap over it. Pages must have at least 512 bytes.
 * `backing` is copied. */
void *ringfort_cache_open(const struct ringfort_params *params,
                          const struct ringfort_backing *backing);
/* The context of the cache's backing. */
void *ringfort_cache_context(void *cache);

/* Each of these is the member of `struct ringfort_store` that it is named after. */
void ringfort_cache_layout(void *cache, struct ringfort_layout *layout);
uint64_t ringfort_cache_alloc(void *cache, void *thread, size_t size, size_t align, bool zeroed);
void ringfort_cache_free(void *cache, void *thread, uint64_t block);
size_t ringfort_cache_alloc_size(void *cache, uint64_t block);
bool ringfort_cache_resize(void *cache, uint64_t block, size_t size);
void ringfort_cache_thread_exit(void *cache, void *thread);
void *ringfort_cache_pin(void *cache, void *thread, uint64_t page, bool write);
void ringfort_cache_unpin(void *cache, uint64_t page, void *frame, bool write);
void ringfort_cache_flush(void *cache, uint64_t offset, uint64_t size);
void ringfort_cache_fork(void *cache, uint32_t phase);
void ringfort_cache_counters(void *cache, ringfort_counter_fn *counter, void *context);

/* For a cached store whose `open` returns a cache. It has nothing to add. */
#define RINGFORT_CACHE_MEMBERS                                                                     \
    .layout = ringfort_cache_layout, .alloc = ringfort_cache_alloc, .free = ringfort_cache_free,   \
    .alloc_size = ringfort_cache_alloc_size, .resize = ringfort_cache_resize,                      \
    .thread_exit = ringfort_cache_thread_exit, .pin = ringfort_cache_pin,                          \
    .unpin = ringfort_cache_unpin, .flush = ringfort_cache_flush, .fork = ringfort_cache_fork,     \
    .counters = ringfort_cache_counters

/* The cache as a `struct ringfort_space`, for a store that has an allocator of its own and never
 * calls `ringfort_cache_alloc`. A page can be pinned once it is reserved. */
bool ringfort_cache_reserve(void *cache, uint64_t size);
void ringfort_cache_zero(void *cache, uint64_t offset, uint64_t size);
void ringfort_cache_discard(void *cache, uint64_t offset, uint64_t size);

#ifdef __cplusplus
}
#endif

#endif
