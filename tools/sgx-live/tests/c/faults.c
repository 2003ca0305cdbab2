// Faults: commit on demand, growing regions, and the program's own handlers.

#include "harness.h"

#include <pthread.h>
#include <setjmp.h>

static sgx_pfinfo seen;
static int calls;

static char *allocate_with(sgx_enclave_fault_handler_t handler, void *data, int flags) {
    void *start = NULL;
    OK(sgx_mm_alloc(NULL, 2 * PAGE, flags, handler, data, &start));
    return start;
}

static int note(const sgx_pfinfo *fault, void *data) {
    seen = *fault;
    calls += *(int *)data;
    return PASS;
}

static int committed(const char *pages, int count) {
    int found = 0;
    for (int page = 0; page < count; page++) {
        found |= (model_allowed(pages + page * PAGE) != NONE) << page;
    }
    return found;
}

CASE(a_fault_commits_one_page, "") {
    char *pages = allocate(8, ON_DEMAND);
    CHECK(!read_faults(pages + 2 * PAGE) && !write_faults(pages + 5 * PAGE + 99));
    EQUAL(committed(pages, 8), 0x24);
}

CASE(a_growing_region_has_no_gaps_and_ends_where_its_neighbour_starts, "") {
    char *down = allocate(8, ON_DEMAND | SGX_EMA_GROWSDOWN);
    allocate(8, ON_DEMAND | SGX_EMA_GROWSDOWN);
    char *up = allocate(8, ON_DEMAND | SGX_EMA_GROWSUP);
    CHECK(!write_faults(down + 5 * PAGE) && !write_faults(up + 2 * PAGE));
    EQUAL(committed(down, 24), 0x0700e0);
}

CASE(an_uncommitted_page_comes_back_with_its_regions_permissions, "") {
    char *pages = allocate(2, ON_DEMAND);
    memset(pages, 7, 2 * PAGE);
    OK(sgx_mm_modify_permissions(pages, 2 * PAGE, R));
    OK(sgx_mm_uncommit(pages, 2 * PAGE));
    CHECK(write_faults(pages) && holds(pages + PAGE, 1, 0) && write_faults(pages + PAGE));
    EQUAL(committed(pages, 2), 2);
}

STOPS(using_an_uncommitted_page_that_is_not_on_demand_aborts, "", "had not committed") {
    char *page = allocate(1, NOW);
    OK(sgx_mm_uncommit(page, PAGE));
    read_faults(page);
}

STOPS(using_a_reserved_page_aborts, "", "had not committed") {
    read_faults(allocate(1, RESERVE));
}

CASE(a_handler_gets_its_data_and_the_processors_account, "") {
    int step = 1;
    char *pages = allocate_with(note, &step, ON_DEMAND);
    CHECK(write_faults(pages + PAGE));
    EQUAL(seen.maddr, pages + PAGE);
    EQUAL(seen.pfec.errcd, 0x8007);
    CHECK(seen.pfec.p && seen.pfec.rw && seen.pfec.sgx);
    CHECK(read_faults(pages) && !seen.pfec.rw);
    EQUAL(calls, 2);
    EQUAL(committed(pages, 2), 0);
}

CASE(a_handler_sees_faults_where_pages_were_kept, "edmm+lf=1M") {
    int step = 1;
    OK(sgx_mm_dealloc(allocate(2, NOW), 2 * PAGE));
    char *pages = allocate_with(note, &step, ON_DEMAND);
    CHECK(read_faults(pages));
    OK(sgx_mm_commit(pages, PAGE));
    OK(sgx_mm_uncommit(pages, PAGE));
    CHECK(read_faults(pages));
    EQUAL(calls, 2);
}

static int unprotect(const sgx_pfinfo *fault, void *data) {
    (void)data;
    calls++;
    OK(sgx_mm_modify_permissions((void *)fault->maddr, PAGE, RW));
    return RESUME;
}

CASE(a_handler_can_track_writes, "") {
    char *pages = allocate_with(unprotect, NULL, NOW);
    OK(sgx_mm_modify_permissions(pages, 2 * PAGE, R));
    CHECK(!read_faults(pages) && !write_faults(pages + PAGE) && !write_faults(pages + PAGE));
    EQUAL(calls, 1);
}

// Fills its page from a region that has this handler too, until the depth is spent.
static int load(const sgx_pfinfo *fault, void *data) {
    const size_t depth = (size_t)data;
    char *source = depth ? allocate_with(load, (void *)(depth - 1), ON_DEMAND) : allocate(2, NOW);
    if (depth == 0) {
        memset(source, 7, PAGE);
    }
    OK(sgx_mm_commit_data((void *)fault->maddr, PAGE, (uint8_t *)source, R));
    OK(sgx_mm_dealloc(source, 2 * PAGE));
    return RESUME;
}

CASE(handlers_nest_through_the_source_of_commit_data, "") {
    char *pages = allocate_with(load, (void *)5, ON_DEMAND);
    CHECK(holds(pages, 1, 7));
    EQUAL(lately().handler_calls, 6);
}

static int leave(const sgx_pfinfo *fault, void *data) {
    OK(sgx_mm_commit((void *)fault->maddr, PAGE));
    longjmp(*(jmp_buf *)data, 1);
}

static void *allocate_one(void *unused) {
    (void)unused;
    return allocate(1, NOW);
}

CASE(a_handler_that_leaves_by_longjmp_leaves_the_lock_free, "") {
    static jmp_buf back;
    if (!setjmp(back)) {
        read_faults(allocate_with(leave, &back, ON_DEMAND));
        CHECK(false);
    }
    pthread_t other;
    OK(pthread_create(&other, NULL, allocate_one, NULL));
    OK(pthread_join(other, NULL));
}

enum { THREADS = 4, SHARED = 200 };
static char *shared;

static void *work(void *argument) {
    const size_t id = (size_t)argument;
    model_attach_thread();
    for (size_t page = 0; page < SHARED; page++) {
        shared[page * PAGE + id] = 1;
        char *own = allocate(1 + page % 3, page % 2 ? NOW : ON_DEMAND);
        CHECK(holds(own, 1, 0));
        memset(own, (int)id + 1, PAGE);
        CHECK(holds(own, 1, (int)id + 1));
        OK(sgx_mm_dealloc(own, (1 + page % 3) * PAGE));
    }
    return NULL;
}

CASE(threads_fault_on_the_same_pages_and_lose_no_write, "edmm+lf=16K") {
    pthread_t threads[THREADS];
    shared = allocate(SHARED, ON_DEMAND);
    for (size_t id = 0; id < THREADS; id++) {
        OK(pthread_create(&threads[id], NULL, work, (void *)id));
    }
    for (size_t id = 0; id < THREADS; id++) {
        OK(pthread_join(threads[id], NULL));
    }
    for (size_t page = 0; page < SHARED; page++) {
        EQUAL(*(uint32_t *)(shared + page * PAGE), 0x01010101);
    }
}
