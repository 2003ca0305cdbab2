// Harmony's hash join workload: 20 million orders probe a chained hash table of customers.
//
// The paper does not give the table's size. Twelve million rows bring the peak near the 1,227 MiB
// of its Table V.

#include <inttypes.h>

#include "workload.h"

enum { CUSTOMERS = 12000000, ORDERS = 20000000, REGIONS = 25 };

struct customer {
    uint64_t id;
    uint64_t region;
    char name[48];
};

struct entry {
    uint64_t key;
    const struct customer *row;
    struct entry *next;
};

struct table {
    unsigned bits;
    struct entry **buckets;
};

static struct entry **bucket(const struct table *table, uint64_t key) {
    return &table->buckets[scatter(key) >> (64 - table->bits)];
}

static struct table build(const struct customer *rows, size_t count) {
    struct table table = {.bits = 1};
    while ((size_t)1 << table.bits < count) {
        table.bits++;
    }
    table.buckets =
        (struct entry **)allocate_zeroed((size_t)1 << table.bits, sizeof(struct entry *));
    for (size_t i = 0; i < count; i++) {
        struct entry **head = bucket(&table, rows[i].id);
        struct entry *entry = allocate(1, sizeof *entry);
        *entry = (struct entry){.key = rows[i].id, .row = &rows[i], .next = *head};
        *head = entry;
    }
    return table;
}

static const struct customer *probe(const struct table *table, uint64_t key) {
    for (const struct entry *entry = *bucket(table, key); entry != NULL; entry = entry->next) {
        if (entry->key == key) {
            return entry->row;
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    size_t percent = parse_percent(argc, argv, 1);
    size_t count = scaled(CUSTOMERS, percent);
    struct customer *customers = allocate(count, sizeof *customers);
    for (size_t id = 0; id < count; id++) {
        customers[id] = (struct customer){.id = id, .region = id % REGIONS};
        snprintf(customers[id].name, sizeof customers[id].name, "Customer %zu", id);
    }
    // The table lives until the process ends.
    static struct table table;
    table = build(customers, count);

    // One order in five names a customer who does not exist.
    struct random random = {1};
    uint64_t joined = 0;
    for (size_t order = 0; order < scaled(ORDERS, percent); order++) {
        uint64_t id = random_below(&random, count + (count / 4));
        const struct customer *customer = probe(&table, id);
        require((customer != NULL) == (id < count), "the join lost or invented a row");
        if (customer != NULL) {
            require(customer->region == id % REGIONS, "the join matched the wrong row");
            joined++;
        }
    }
    printf("hashjoin: %" PRIu64 " orders have a customer\n", joined);
    free(customers);
    return 0;
}
