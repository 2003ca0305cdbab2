/* The least that a direct store can be: an array, and blocks that are never reused. */
#include <ringfort/store.h>
#include <stdio.h>
#include <string.h>

#pragma clang diagnostic ignored "-Wc23-extensions" /* Parameters without names. */

#ifndef BYTES
#define BYTES 4096
#endif

static char bytes[BYTES];
static size_t used, page_size;

static void *open_store(const struct ringfort_params *params) {
    printf("%d %s\n", BYTES, params->settings);
    used = params->reserved;
    page_size = params->page_size;
    return bytes;
}

static void layout(void *, struct ringfort_layout *out) {
    *out = (struct ringfort_layout){.page_size = page_size};
}

static uint64_t alloc(void *, void *, size_t size, size_t align, bool) {
    const size_t block = (used + sizeof size + align - 1) & -align;
    if (block > BYTES || size > BYTES - block) {
        return RINGFORT_NO_BLOCK;
    }
    memcpy(&bytes[block - sizeof size], &size, sizeof size);
    used = block + size;
    return block;
}

static void release(void *, void *, uint64_t) {}

static size_t alloc_size(void *, uint64_t block) {
    size_t size;
    memcpy(&size, &bytes[block - sizeof size], sizeof size);
    return size;
}

static void read_bytes(void *, uint64_t offset, void *to, size_t size) {
    memcpy(to, &bytes[offset], size);
}

static void write_bytes(void *, uint64_t offset, const void *from, size_t size) {
    memcpy(&bytes[offset], from, size);
}

const struct ringfort_store ringfort_store_flat = {
    .version = RINGFORT_STORE_VERSION,
    .open = open_store,
    .layout = layout,
    .alloc = alloc,
    .free = release,
    .alloc_size = alloc_size,
    .read = read_bytes,
    .write = write_bytes,
};
