// Malformed requests return the documented error, and change nothing.

#include "harness.h"

#include <ringfort/mm.h>

static char *live;
static struct ringfort_mm_counters before;

static void prepare(void) {
    live = allocate(4, NOW);
    allocate(4, ON_DEMAND);
    memset(live, 7, 4 * PAGE);
    OK(ringfort_mm_read_counters(&before, sizeof before));
    lately();
}

static void check_unchanged(void) {
    struct ringfort_mm_counters after;
    OK(ringfort_mm_read_counters(&after, sizeof after));
    OK(memcmp(&before, &after, sizeof after));
    EQUAL(lately().instructions, 0);
    CHECK(holds(live, 4, 7) && !write_faults(live));
    EQUAL(allocate(1, RESERVE), live + 8 * PAGE);
}

CASE(every_call_refuses_a_bad_range, "") {
    prepare();
    const struct {
        char *address;
        size_t length;
    } ranges[] = {
        {live + 1, PAGE},
        {live, PAGE + 1},
        {live, 0},
        {NULL, PAGE},
        {live, -PAGE},
        {live, -(size_t)live},
        {(char *)-PAGE, PAGE},
        {(char *)-PAGE, 2 * PAGE},
        {live - PAGE, 2 * PAGE},
        {live, end - live + PAGE},
        {end, PAGE},
        {live + 8 * PAGE, PAGE},
    };
    for (size_t index = 0; index < sizeof ranges / sizeof *ranges; index++) {
        char *address = ranges[index].address;
        const size_t length = ranges[index].length;
        EQUAL(sgx_mm_dealloc(address, length), EINVAL);
        EQUAL(sgx_mm_commit(address, length), EINVAL);
        EQUAL(sgx_mm_uncommit(address, length), EINVAL);
        EQUAL(sgx_mm_modify_permissions(address, length, R), EINVAL);
        EQUAL(sgx_mm_modify_type(address, length, TCS), EINVAL);
        EQUAL(sgx_mm_commit_data(address, length, (uint8_t *)live, R), EINVAL);
        EQUAL(mm_dealloc(address, length), EINVAL);
        EQUAL(mm_commit(address, length), EINVAL);
    }
    check_unchanged();
}

CASE(alloc_refuses_bad_ranges_and_flags_and_leaves_its_result_alone, "") {
    prepare();
    const struct {
        char *address;
        size_t length;
        int flags, error;
    } requests[] = {
        {NULL, 0, NOW, EINVAL},
        {NULL, PAGE - 1, NOW, EINVAL},
        {NULL, -PAGE, NOW, ENOMEM},
        {NULL, (size_t)1 << 50, RESERVE, ENOMEM},
        {live + 1, PAGE, NOW, EINVAL},
        {live, -PAGE, NOW, EACCES},
        {(char *)-PAGE, 2 * PAGE, NOW | FIXED, EACCES},
        {end - PAGE, 2 * PAGE, NOW | FIXED, EACCES},
        {live - PAGE, 2 * PAGE, NOW | FIXED, EPERM},
        {live + 3 * PAGE, 9 * PAGE, NOW | FIXED, EEXIST},
        {live + 7 * PAGE, 2 * PAGE, RESERVE | FIXED, EEXIST},
        {live, PAGE, NOW | (int)SGX_EMA_ALIGNED(62), EINVAL},
        {NULL, PAGE, 0, EINVAL},
        {NULL, PAGE, NOW | (int)SGX_EMA_ALIGNED(64), EINVAL},
        {NULL, PAGE, NOW | SGX_EMA_GROWSUP | SGX_EMA_GROWSDOWN, EINVAL},
        {NULL, PAGE, NOW | TCS, EINVAL},
        {NULL, PAGE, NOW | SGX_EMA_PAGE_TYPE_SS_REST, EINVAL},
    };
    for (size_t index = 0; index < sizeof requests / sizeof *requests; index++) {
        void *out = live;
        const int flags = requests[index].flags;
        EQUAL(
            sgx_mm_alloc(requests[index].address, requests[index].length, flags, NULL, NULL, &out),
            requests[index].error);
        EQUAL(out, live);
    }
    check_unchanged();
}

CASE(senseless_permissions_and_data_are_refused, "") {
    static const int senseless[] = {W, X, W | X, 8, R | 0x100, -1};
    prepare();
    for (size_t index = 0; index < sizeof senseless / sizeof *senseless; index++) {
        EQUAL(sgx_mm_modify_permissions(live, PAGE, senseless[index]), EINVAL);
        EQUAL(sgx_mm_commit_data(live + 4 * PAGE, PAGE, (uint8_t *)live, senseless[index]), EINVAL);
    }
    EQUAL(sgx_mm_commit_data(live + 4 * PAGE, PAGE, (uint8_t *)live + 1, R), EINVAL);
    EQUAL(sgx_mm_commit_data(live + 4 * PAGE, PAGE, NULL, R), EINVAL);
    EQUAL(ringfort_mm_read_counters(NULL, 8), EINVAL);
    check_unchanged();
}
