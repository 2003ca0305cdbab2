/* A cached store that keeps its pages compressed with LZ4, on the C library's heap.
 *
 * The frame cache does the allocating, pinning and evicting. This file only says where a page goes
 * when it is evicted. No two threads ever work on one page, so it needs no lock. */
#include <lz4.h>
#include <ringfort/blocks.h>
#include <stdatomic.h>
#include <stdlib.h>

struct packed {
    int size;
    char bytes[];
};

struct shelf {
    const struct ringfort_host *host;
    struct ringfort_table *pages; /* Each word is the address of a `struct packed`, or zero. */
    int page_size;
    atomic_size_t bytes;
};

static struct packed *find(struct shelf *shelf, uint64_t page) {
    uint64_t *word = ringfort_table_get(shelf->pages, page);
    return word ? (struct packed *)*word : NULL;
}

static bool load(void *context, uint64_t page, void *frame) {
    struct shelf *shelf = context;
    struct packed *packed = find(shelf, page);
    if (packed && LZ4_decompress_safe(packed->bytes, frame, packed->size, shelf->page_size) < 0) {
        shelf->host->stop("compress: a page is corrupt");
    }
    return packed != NULL;
}

static void forget(void *context, uint64_t page) {
    struct shelf *shelf = context;
    struct packed *packed = find(shelf, page);
    if (packed) {
        shelf->bytes -= packed->size;
        free(packed);
        *ringfort_table_get(shelf->pages, page) = 0;
    }
}

static void save(void *context, uint64_t page, void *frame) {
    struct shelf *shelf = context;
    forget(shelf, page);

    int room = LZ4_compressBound(shelf->page_size);
    uint64_t *word = ringfort_table_make(shelf->pages, page);
    struct packed *packed = malloc(sizeof *packed + room);
    if (!word || !packed) {
        shelf->host->stop("compress: out of memory");
    }
    packed->size = LZ4_compress_default(frame, packed->bytes, shelf->page_size, room);
    shelf->bytes += packed->size;

    struct packed *trimmed = realloc(packed, sizeof *packed + packed->size);
    *word = (uintptr_t)(trimmed ? trimmed : packed);
}

static void counters(void *context, ringfort_counter_fn *counter, void *sink) {
    struct shelf *shelf = context;
    counter(sink, "compressed_bytes", shelf->bytes);
}

static void *open_store(const struct ringfort_params *params) {
    struct shelf *shelf = params->host->trusted_alloc(sizeof *shelf);
    struct ringfort_table *pages = ringfort_table_open(params->host);
    if (!shelf || !pages) {
        return NULL;
    }
    shelf->host = params->host;
    shelf->pages = pages;
    shelf->page_size = (int)params->page_size;

    struct ringfort_backing backing = {
        .context = shelf, .load = load, .save = save, .forget = forget, .counters = counters};
    return ringfort_cache_open(params, &backing);
}

const struct ringfort_store ringfort_store_compress = {
    .version = RINGFORT_STORE_VERSION,
    .open = open_store,
    RINGFORT_CACHE_MEMBERS,
};
