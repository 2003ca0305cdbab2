/* The smallest direct store: 16 MiB of trusted memory, and a call for every access. */
#include <ringfort/blocks.h>
#include <string.h>

enum { CAPACITY = 16 << 20 };

static bool reserve(void *bytes, uint64_t size) {
    (void)bytes;
    return size <= CAPACITY;
}

static void zero(void *bytes, uint64_t offset, uint64_t size) {
    memset((char *)bytes + offset, 0, size);
}

static void read_bytes(void *heap, uint64_t offset, void *to, size_t size) {
    memcpy(to, (char *)ringfort_heap_context(heap) + offset, size);
}

static void write_bytes(void *heap, uint64_t offset, const void *from, size_t size) {
    memcpy((char *)ringfort_heap_context(heap) + offset, from, size);
}

static void *open_store(const struct ringfort_params *params) {
    struct ringfort_space space = {
        .context = params->host->trusted_alloc(CAPACITY), .reserve = reserve, .zero = zero};
    return space.context ? ringfort_heap_open(params, &space) : NULL;
}

const struct ringfort_store ringfort_store_flat = {
    .version = RINGFORT_STORE_VERSION,
    .open = open_store,
    .read = read_bytes,
    .write = write_bytes,
    RINGFORT_HEAP_MEMBERS,
};
