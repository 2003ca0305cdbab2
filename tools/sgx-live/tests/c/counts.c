// The events for 256 pages, with the SDK's stock hook. Under `edmm` they are those of Intel's
// manager, less the 16 pages that its first call commits for itself.

#include "harness.h"

#define SIZE (256 * PAGE)

#define COSTS(ocalls_, eaug_, eaccept_)                                                            \
    const struct model_counts cost = lately();                                                     \
    EQUAL(cost.ocalls, ocalls_);                                                                   \
    EQUAL(cost.eaug, eaug_);                                                                       \
    EQUAL(cost.eaccept, eaccept_)

static char *prepared(int flags, int prot) {
    char *pages = allocate(256, flags);
    if (prot != RW) {
        OK(sgx_mm_modify_permissions(pages, SIZE, prot));
    }
    lately();
    return pages;
}

CASE(alloc_commit_now, "edmm") {
    allocate(256, NOW);
    COSTS(1, 256, 256);
    EQUAL(cost.aex, 256);
}

CASE(alloc_on_demand_and_touch_all, "edmm") {
    CHECK(holds(allocate(256, ON_DEMAND), 256, 0));
    COSTS(1, 256, 256);
    EQUAL(cost.handler_calls, 256);
    EQUAL(cost.aex, 512);
}

CASE(commit, "edmm") {
    OK(sgx_mm_commit(prepared(ON_DEMAND, RW), SIZE));
    COSTS(0, 256, 256);
}

CASE(uncommit, "edmm") {
    OK(sgx_mm_uncommit(prepared(NOW, RW), SIZE));
    COSTS(2, 0, 256);
    EQUAL(cost.eremove, 256);
}

CASE(dealloc, "edmm") {
    OK(sgx_mm_dealloc(prepared(NOW, RW), SIZE));
    COSTS(2, 0, 256);
    EQUAL(cost.eremove, 256);
}

CASE(read_write_to_read, "edmm") {
    OK(sgx_mm_modify_permissions(prepared(NOW, RW), SIZE, R));
    COSTS(1, 0, 256);
    EQUAL(cost.emodpe, 0);
}

CASE(read_to_read_write, "edmm") {
    OK(sgx_mm_modify_permissions(prepared(NOW, R), SIZE, RW));
    COSTS(1, 0, 256);
    EQUAL(cost.emodpe, 256);
}

CASE(read_write_to_read_write, "edmm") {
    OK(sgx_mm_modify_permissions(prepared(NOW, RW), SIZE, RW));
    COSTS(0, 0, 0);
}

CASE(the_stock_hook_ignores_a_batch, "edmm+batch") {
    OK(sgx_mm_commit(prepared(ON_DEMAND, RW), SIZE));
    COSTS(1, 256, 256);
    EQUAL(cost.aex, 256);
}

CASE(none_to_none_only_changes_the_page_tables, "edmm") {
    char *pages = prepared(NOW, RW);
    OK(sgx_mm_modify_ocall((size_t)pages, SIZE, SGX_EMA_PAGE_TYPE_REG, SGX_EMA_PAGE_TYPE_REG));
    COSTS(1, 0, 0);
    EQUAL(cost.emodpr, 0);
    EQUAL(model_allowed(pages), RW);
}
