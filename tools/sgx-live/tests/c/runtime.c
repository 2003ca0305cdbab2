// The calls that are for the runtime, used as Intel's SDK uses them.

#include "harness.h"

int emalloc_init_with_reserved_mem(size_t bytes);

enum { SYSTEM = SGX_EMA_SYSTEM };

CASE(nothing_works_before_init_and_init_works_once, NULL) {
    EQUAL(sgx_mm_alloc(NULL, PAGE, NOW, NULL, NULL, NULL), EFAULT);
    EQUAL(mm_commit(base, PAGE), EFAULT);
    EQUAL(sgx_mm_init((size_t)end, (size_t)user), EINVAL);
    EQUAL(sgx_mm_init((size_t)user + 1, (size_t)end), EINVAL);
    EQUAL(sgx_mm_init((size_t)user, (size_t)end + PAGE), EINVAL);
    OK(sgx_mm_init((size_t)user, (size_t)end));
    char *page = allocate(1, NOW);
    EQUAL(sgx_mm_init((size_t)user, (size_t)end), EFAULT);
    EQUAL(sgx_mm_alloc(page, PAGE, NOW | FIXED, NULL, NULL, NULL), EEXIST);
}

CASE(the_runtime_has_the_whole_enclave_if_the_program_has_no_range, NULL) {
    OK(sgx_mm_init((size_t)user, (size_t)user));
    EQUAL(sgx_mm_alloc(NULL, PAGE, NOW, NULL, NULL, NULL), ENOMEM);
    OK(mm_init_ema(base, LOADED * PAGE, SYSTEM, RW, NULL, NULL));
    OK(mm_alloc(end - PAGE, PAGE, NOW | FIXED | SYSTEM, NULL, NULL, NULL));
    EQUAL(mm_alloc(end, PAGE, NOW | FIXED | SYSTEM, NULL, NULL, NULL), EACCES);
}

static void start_as_the_sdk_does(void) {
    char *text = base, *relro = base + 4 * PAGE, *heap = base + 8 * PAGE;
    OK(emalloc_init_with_reserved_mem(16 * PAGE));
    OK(mm_init_ema(text, 8 * PAGE, SYSTEM | SGX_EMA_PAGE_TYPE_REG, RW, NULL, NULL));
    // What was loaded beyond HeapMinSize is trimmed at once, and grows back on demand.
    OK(mm_init_ema(heap, 8 * PAGE, SYSTEM, RW, NULL, NULL));
    OK(mm_dealloc(heap, 8 * PAGE));
    EQUAL(lately().resident, 8);
    OK(mm_alloc(heap, 100 * PAGE, ON_DEMAND | SGX_EMA_GROWSUP | SYSTEM | FIXED, NULL, NULL, NULL));
    OK(mm_init_ema(heap + 100 * PAGE, 16 * PAGE, SYSTEM | RESERVE, NONE, NULL, NULL));
    OK(mm_modify_permissions(text, 4 * PAGE, RX));
    OK(mm_modify_permissions(relro, PAGE, R));
    CHECK(holds(text, 8, 0xbd) && write_faults(text) && write_faults(relro));

    for (int round = 0; round < 3; round++) {
        OK(mm_commit(heap, 60 * PAGE));
        CHECK(holds(heap, 60, 0));
        memset(heap, 7, 60 * PAGE);
        OK(mm_uncommit(heap, 60 * PAGE));
    }
}

CASE(the_sdk_starts_and_grows_its_heap, "") {
    start_as_the_sdk_does();
    EQUAL(lately().eaug, 180);
}

CASE(with_lazy_free_the_sdks_heap_grows_once, "edmm+batch+lf=1M") {
    start_as_the_sdk_does();
    EQUAL(lately().eaug, 60);
}

static size_t threads;

// Guard, stack, guard, TCS, SSA, guard and TLS, as the signer lays them out and a new thread uses
// them.
static void add_every_thread(void) {
    const size_t unit = 16 * PAGE, allowance = (threads * 816 + unit - 1) / unit * unit;
    OK(sgx_mm_init((size_t)end - allowance - unit, (size_t)end));
    OK(emalloc_init_with_reserved_mem(allowance));
    char *page = base + LOADED * PAGE;
    for (size_t thread = 0; thread < threads; thread++) {
        for (const char *part = "-sS-TA-D"; *part; part++, page += PAGE) {
            const unsigned growth = (*part | 0x20) == 's' ? SGX_EMA_GROWSDOWN : SGX_EMA_GROWSUP;
            if (*part == '-') {
                OK(mm_init_ema(page, PAGE, SYSTEM | RESERVE, NONE, NULL, NULL));
                continue;
            }
            OK(mm_alloc(page, PAGE, ON_DEMAND | SYSTEM | FIXED | growth, NULL, NULL, NULL));
            OK(*part == 's' ? 0 : mm_commit(page, PAGE));
            OK(*part == 'T' ? mm_modify_type(page, PAGE, TCS) : 0);
        }
    }
}

__attribute__((constructor)) static void the_tables_fit_in_what_the_signer_allows(void) {
    static const size_t counts[] = {1, 80, 81, 160, 248, 1044};
    for (size_t index = 0; index < sizeof counts / sizeof *counts; index++) {
        threads = counts[index];
        expect_outcome("an enclave with no UserRegionSize", add_every_thread, NULL, NULL);
    }
}

CASE(init_ema_records_pages_without_accepting_them, "") {
    OK(mm_init_ema(base, 2 * PAGE, SYSTEM, RW, NULL, NULL));
    OK(mm_init_ema(base + 2 * PAGE, PAGE, SYSTEM | TCS, NONE, NULL, NULL));
    OK(mm_commit(base, 2 * PAGE));
    EQUAL(lately().instructions, 0);
    EQUAL(mm_modify_permissions(base + 2 * PAGE, PAGE, R), EACCES);
    EQUAL(mm_init_ema(base + PAGE, 4 * PAGE, SYSTEM, RW, NULL, NULL), EEXIST);
    EQUAL(mm_init_ema(base - PAGE, PAGE, SYSTEM, RW, NULL, NULL), EACCES);
    EQUAL(mm_init_ema(user, PAGE, SYSTEM, RW, NULL, NULL), EINVAL);
    EQUAL(mm_init_ema(base + 4 * PAGE, PAGE, SYSTEM | NOW, RW, NULL, NULL), EINVAL);
    EQUAL(mm_init_ema(base + 4 * PAGE, PAGE, SYSTEM, 8, NULL, NULL), EINVAL);
}

CASE(the_twins_work_in_the_runtimes_range_only, "") {
    void *found = NULL;
    OK(mm_alloc(NULL, 3 * PAGE, ON_DEMAND | SYSTEM, NULL, NULL, &found));
    char *ours = found, *theirs = allocate(1, NOW);
    EQUAL(ours, user - 3 * PAGE);
    memset(theirs, 7, PAGE);
    OK(mm_commit_data(ours, PAGE, (uint8_t *)theirs, R));
    OK(mm_commit(ours + PAGE, 2 * PAGE));
    OK(mm_modify_type(ours + PAGE, PAGE, TCS));
    CHECK(holds(ours, 1, 7) && model_is_tcs(ours + PAGE));

    EQUAL(mm_alloc(theirs + PAGE, PAGE, NOW | FIXED, NULL, NULL, NULL), EPERM);
    EQUAL(mm_dealloc(theirs, PAGE), EINVAL);
    EQUAL(mm_uncommit(ours, 4 * PAGE), EINVAL);
    EQUAL(sgx_mm_dealloc(ours, 4 * PAGE), EINVAL);
    EQUAL(sgx_mm_modify_permissions(ours, PAGE, RW), EINVAL);
    EQUAL(sgx_mm_alloc(NULL, PAGE, NOW | SYSTEM, NULL, NULL, NULL), EINVAL);
    OK(mm_dealloc(ours, 3 * PAGE));
    EQUAL(lately().resident, LOADED + 1);
}
