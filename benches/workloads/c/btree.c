// Harmony's B-tree workload: indexes 16 million records by serial number, then looks some up.
//
// Ascending keys leave the nodes half full, so the peak is about a fifth above the 1,077 MiB of
// Harmony's Table V.

#include <string.h>

#include "workload.h"

enum { ELEMENTS = 16000000, LOOKUPS = 1000000 };
enum { MIN_KEYS = 15, MAX_KEYS = (2 * MIN_KEYS) + 1 };

struct record {
    uint64_t id;
    uint64_t balance;
};

struct item {
    uint64_t key;
    struct record *record;
};

// A leaf's children are all null.
struct node {
    size_t count;
    struct item items[MAX_KEYS];
    struct node *children[MAX_KEYS + 1];
};

// The number of items whose keys are below `key`.
static size_t rank(const struct node *node, uint64_t key) {
    size_t below = 0;
    for (size_t i = 0; i < node->count; i++) {
        below += node->items[i].key < key;
    }
    return below;
}

static void insert_item(struct node *node, size_t at, struct item item) {
    memmove(&node->items[at + 1], &node->items[at], (node->count - at) * sizeof item);
    node->items[at] = item;
    node->count++;
}

// Splits a full child in two. Its middle item moves up into `parent`, which must have room.
static void split_child(struct node *parent, size_t at) {
    struct node *left = parent->children[at];
    struct node *right = allocate_zeroed(1, sizeof *right);
    left->count = right->count = MIN_KEYS;
    memcpy(right->items, &left->items[MIN_KEYS + 1], MIN_KEYS * sizeof *right->items);
    for (size_t i = 0; i <= MIN_KEYS; i++) {
        right->children[i] = left->children[MIN_KEYS + 1 + i];
    }
    for (size_t i = parent->count; i > at; i--) {
        parent->children[i + 1] = parent->children[i];
    }
    parent->children[at + 1] = right;
    insert_item(parent, at, left->items[MIN_KEYS]);
}

// Returns the new root. Full nodes split on the way down, so a split never travels back up.
static struct node *insert(struct node *root, struct item item) {
    if (root->count == MAX_KEYS) {
        struct node *above = allocate_zeroed(1, sizeof *above);
        above->children[0] = root;
        split_child(above, 0);
        root = above;
    }
    struct node *node = root;
    while (node->children[0] != NULL) {
        size_t at = rank(node, item.key);
        if (node->children[at]->count == MAX_KEYS) {
            split_child(node, at);
            at += node->items[at].key < item.key;
        }
        node = node->children[at];
    }
    insert_item(node, rank(node, item.key), item);
    return root;
}

static const struct record *find(const struct node *node, uint64_t key) {
    while (node != NULL) {
        size_t at = rank(node, key);
        if (at < node->count && node->items[at].key == key) {
            return node->items[at].record;
        }
        node = node->children[at];
    }
    return NULL;
}

int main(int argc, char **argv) {
    size_t percent = parse_percent(argc, argv, 1);
    size_t elements = scaled(ELEMENTS, percent);

    // The tree lives until the process ends.
    static struct node *root;
    root = allocate_zeroed(1, sizeof *root);
    for (uint64_t id = 0; id < elements; id++) {
        struct record *record = allocate(1, sizeof *record);
        *record = (struct record){.id = id, .balance = scatter(id)};
        root = insert(root, (struct item){.key = id, .record = record});
    }

    struct random random = {1};
    size_t lookups = scaled(LOOKUPS, percent);
    for (size_t i = 0; i < lookups; i++) {
        uint64_t id = random_below(&random, elements);
        const struct record *record = find(root, id);
        require(record != NULL && record->balance == scatter(id), "a record is lost");
    }
    printf("btree: %zu look-ups among %zu records\n", lookups, elements);
    return 0;
}
