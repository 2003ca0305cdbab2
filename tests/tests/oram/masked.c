/* A direct store to stack: it inverts each byte, and keeps it in the store below. */
#include <ringfort/blocks.h>

enum { CAPACITY = 32 << 20, PIECE = 512 };

static const struct ringfort_below *below;
static uint64_t start;

static void read_bytes(void *heap, uint64_t offset, void *to, size_t size) {
    (void)heap;
    below->read(below, start + offset, to, size);
    for (size_t i = 0; i < size; i++) {
        ((unsigned char *)to)[i] ^= 0xff;
    }
}

/* Without `from`, it writes zeros. */
static void write_bytes(void *heap, uint64_t offset, const void *from, size_t size) {
    (void)heap;
    unsigned char piece[PIECE];
    for (size_t done = 0; done < size; done += PIECE) {
        const size_t count = size - done < PIECE ? size - done : PIECE;
        for (size_t i = 0; i < count; i++) {
            piece[i] = (from != NULL ? ((const unsigned char *)from)[done + i] : 0) ^ 0xff;
        }
        below->write(below, start + offset + done, piece, count);
    }
}

static void zero(void *context, uint64_t offset, uint64_t size) {
    write_bytes(context, offset, NULL, size);
}

static bool reserve(void *context, uint64_t size) {
    static uint64_t cleared;
    if (cleared < size && size <= CAPACITY) {
        zero(context, cleared, size - cleared);
        cleared = size;
    }
    return size <= CAPACITY;
}

static void *open_store(const struct ringfort_params *params) {
    const struct ringfort_space space = {.reserve = reserve, .zero = zero};
    below = params->host->below;
    start = below != NULL ? below->alloc(below, CAPACITY) : RINGFORT_NO_BLOCK;
    return start != RINGFORT_NO_BLOCK ? ringfort_heap_open(params, &space) : NULL;
}

const struct ringfort_store ringfort_store_masked = {
    .version = RINGFORT_STORE_VERSION,
    .open = open_store,
    .read = read_bytes,
    .write = write_bytes,
    RINGFORT_HEAP_MEMBERS,
};
