// What each of the program's calls does, and the errors that Intel documents for it.

#include "harness.h"

#include <assert.h>

static_assert(SGX_EMA_RESERVE == 0x1 && SGX_EMA_COMMIT_NOW == 0x2 &&
                  SGX_EMA_COMMIT_ON_DEMAND == 0x4,
              "modes");
static_assert(SGX_EMA_GROWSDOWN == 0x10 && SGX_EMA_GROWSUP == 0x20 && SGX_EMA_FIXED == 0x40 &&
                  SGX_EMA_SYSTEM == 0x80 && SGX_EMA_ALIGNED(12) == 12 << 24,
              "modifiers");
static_assert(SGX_EMA_PAGE_TYPE_TCS == 1 << 8 && SGX_EMA_PAGE_TYPE_REG == 2 << 8 &&
                  SGX_EMA_PAGE_TYPE_TRIM == 4 << 8 && SGX_EMA_PAGE_TYPE_SS_FIRST == 5 << 8 &&
                  SGX_EMA_PAGE_TYPE_SS_REST == 6 << 8,
              "types");
static_assert(NONE == 0 && R == 1 && W == 2 && X == 4, "permissions");
static_assert(PASS == 0 && RESUME == -1 && sizeof(sgx_pfinfo) == 16, "handlers");

static const char RETURN = (char)0xc3;

static int try_at(char *address, size_t pages, int flags) {
    return sgx_mm_alloc(address, pages * PAGE, flags, NULL, NULL, NULL);
}

CASE(alloc_gives_writable_zeroes_from_the_bottom_up, "") {
    char *first = allocate(3, NOW), *second = allocate(2, ON_DEMAND);
    EQUAL(first, user);
    EQUAL(second, user + 3 * PAGE);
    CHECK(holds(first, 5, 0));
    EQUAL(model_allowed(first), RW);
    EQUAL(model_allowed(second), RW);
    CHECK(read_faults(second + 2 * PAGE));
}

CASE(alloc_names_what_is_wrong_with_an_address, "") {
    char *live = allocate(2, NOW);
    EQUAL(try_at(live + PAGE, 2, NOW | FIXED), EEXIST);
    EQUAL(try_at(end, 1, NOW), EACCES);
    EQUAL(try_at(base + 100 * PAGE, 1, NOW | FIXED), EPERM);
    EQUAL(try_at(NULL, USER_PAGES - 1, RESERVE), ENOMEM);
    EQUAL(try_at(NULL, 1, NOW | SGX_EMA_ALIGNED(11)), EINVAL);
    model_betray(MODEL_REFUSE, 0);
    EQUAL(try_at(NULL, 1, NOW), EFAULT);
}

CASE(alloc_takes_a_hint_only_if_it_can, "") {
    char *wanted = user + 50 * PAGE;
    EQUAL(allocate_at(wanted, 2, NOW), wanted);
    EQUAL(allocate_at(wanted, 2, NOW), user);
    EQUAL(allocate_at(base + 100 * PAGE, 1, NOW), user + 2 * PAGE);
}

CASE(alloc_aligns_and_passes_over_a_hole_that_is_long_enough_but_crooked, "") {
    char *first = allocate(64, RESERVE | SGX_EMA_ALIGNMENT_64KB);
    EQUAL((size_t)first % (16 * PAGE), 0);
    OK(sgx_mm_dealloc(first + PAGE, 20 * PAGE));
    EQUAL(allocate(16, NOW | SGX_EMA_ALIGNMENT_64KB), first + 64 * PAGE);
    EQUAL(try_at(NULL, 1, NOW | SGX_EMA_ALIGNED(63)), ENOMEM);
}

CASE(a_reservation_costs_nothing_and_can_be_allocated_in_pieces, "") {
    char *whole = allocate(1000, RESERVE);
    EQUAL(lately().exits, 0);
    EQUAL(allocate_at(whole + 10 * PAGE, 2, NOW | FIXED), whole + 10 * PAGE);
    EQUAL(allocate_at(whole + 999 * PAGE, 2, ON_DEMAND | FIXED), whole + 999 * PAGE);
    EQUAL(try_at(whole, 11, NOW | FIXED), EEXIST);
    EQUAL(allocate(1, NOW), whole + 1001 * PAGE);
}

CASE(commit_skips_committed_pages, "") {
    char *pages = allocate(5, ON_DEMAND);
    memset(pages + 2 * PAGE, 7, PAGE);
    lately();
    OK(sgx_mm_commit(pages, 5 * PAGE));
    EQUAL(lately().eaccept, 4);
    CHECK(holds(pages, 2, 0) && holds(pages + 2 * PAGE, 1, 7) && holds(pages + 3 * PAGE, 2, 0));
    OK(sgx_mm_commit(pages, 5 * PAGE));
    EQUAL(lately().exits, 0);
}

CASE(commit_needs_writable_regions, "") {
    char *pages = allocate(1, NOW), *reserved = allocate(1, RESERVE);
    EQUAL(sgx_mm_commit(reserved, PAGE), EACCES);
    EQUAL(sgx_mm_commit(reserved + PAGE, PAGE), EINVAL);
    OK(sgx_mm_modify_permissions(pages, PAGE, R));
    EQUAL(sgx_mm_commit(pages, PAGE), EACCES);
}

CASE(commit_gives_a_page_the_permissions_of_its_region, "") {
    char *pages = allocate(4, NOW);
    memset(pages, RETURN, 4 * PAGE);
    OK(sgx_mm_modify_permissions(pages, 3 * PAGE, RW | X));
    OK(sgx_mm_uncommit(pages, PAGE));
    OK(sgx_mm_uncommit(pages + 2 * PAGE, 2 * PAGE));
    OK(sgx_mm_commit(pages, 4 * PAGE));
    CHECK(holds(pages, 1, 0));
    pages[0] = pages[3 * PAGE] = RETURN;
    CHECK(!call_faults(pages) && !call_faults(pages + PAGE) && call_faults(pages + 3 * PAGE));
}

CASE(commit_data_loads_pages_that_were_never_writable, "") {
    char *data = allocate(2, NOW), *pages = allocate(4, ON_DEMAND);
    memset(data, RETURN, 2 * PAGE);
    OK(sgx_mm_commit_data(pages, 2 * PAGE, (uint8_t *)data, RX));
    CHECK(holds(pages, 2, RETURN) && write_faults(pages) && !call_faults(pages + PAGE));
    lately();
    OK(sgx_mm_commit_data(pages + 2 * PAGE, PAGE, (uint8_t *)data, R));
    EQUAL(lately().ocalls, 0);
    CHECK(write_faults(pages + 2 * PAGE) && call_faults(pages + 2 * PAGE));
    CHECK(!write_faults(pages + 3 * PAGE));
}

CASE(commit_data_refuses_committed_pages, "") {
    uint8_t *data = (uint8_t *)allocate(2, NOW);
    char *pages = allocate(2, ON_DEMAND), *reserved = allocate(1, RESERVE);
    pages[PAGE] = 1;
    EQUAL(sgx_mm_commit_data(pages, 2 * PAGE, data, R), EACCES);
    EQUAL(model_allowed(pages), NONE);
    EQUAL(sgx_mm_commit_data(reserved, PAGE, data, R), EACCES);
    EQUAL(sgx_mm_commit_data(data, PAGE, data + PAGE, R), EINVAL);
    EQUAL(sgx_mm_commit_data(pages, PAGE, (uint8_t *)end, R), EINVAL);
}

CASE(uncommit_trims_and_keeps_the_range, "") {
    char *pages = allocate(4, ON_DEMAND);
    memset(pages, 7, 4 * PAGE);
    OK(sgx_mm_uncommit(pages + PAGE, 2 * PAGE));
    EQUAL(lately().resident, LOADED + 2);
    OK(sgx_mm_uncommit(pages + PAGE, 2 * PAGE));
    EQUAL(lately().exits, 0);
    EQUAL(try_at(pages + PAGE, 1, NOW | FIXED), EEXIST);
    CHECK(holds(pages, 1, 7) && holds(pages + PAGE, 2, 0) && holds(pages + 3 * PAGE, 1, 7));
}

CASE(uncommit_refuses_a_gap_or_a_reservation, "") {
    char *pages = allocate(3, NOW), *reserved = allocate(1, RESERVE);
    OK(sgx_mm_dealloc(pages + PAGE, PAGE));
    EQUAL(sgx_mm_uncommit(pages, 3 * PAGE), EINVAL);
    EQUAL(sgx_mm_uncommit(reserved - PAGE, 2 * PAGE), EACCES);
    EQUAL(lately().resident, LOADED + 2);
}

CASE(dealloc_cuts_regions_and_freed_pages_fault, "") {
    char *pages = allocate(6, NOW);
    OK(sgx_mm_dealloc(pages + 2 * PAGE, PAGE));
    CHECK(!read_faults(pages + PAGE) && read_faults(pages + 2 * PAGE));
    EQUAL(sgx_mm_dealloc(pages + 2 * PAGE, PAGE), EINVAL);
    OK(sgx_mm_modify_permissions(pages, PAGE, NONE));
    OK(sgx_mm_dealloc(pages, 10 * PAGE));
    CHECK(read_faults(pages) && write_faults(pages + 5 * PAGE));
    EQUAL(allocate(6, NOW), pages);
    CHECK(holds(pages, 6, 0) && !write_faults(pages));
}

CASE(modify_permissions_goes_from_any_to_any, "") {
    static const int all[] = {NONE, R, RW, RX, RW | X};
    char *page = allocate(1, NOW);
    memset(page, RETURN, PAGE);
    for (int pair = 0; pair < 25; pair++) {
        const int to = all[pair % 5];
        OK(sgx_mm_modify_permissions(page, PAGE, all[pair / 5]));
        OK(sgx_mm_modify_permissions(page, PAGE, to));
        EQUAL(model_allowed(page), to);
        EQUAL(!read_faults(page) * R + !write_faults(page) * W + !call_faults(page) * X, to);
    }
}

CASE(modify_permissions_needs_committed_ordinary_pages, "") {
    char *pages = allocate(2, ON_DEMAND), *tcs = allocate(1, NOW), *reserved = allocate(1, RESERVE);
    pages[0] = 1;
    EQUAL(sgx_mm_modify_permissions(pages, 2 * PAGE, R), EINVAL);
    EQUAL(model_allowed(pages), RW);
    OK(sgx_mm_modify_type(tcs, PAGE, TCS));
    EQUAL(sgx_mm_modify_permissions(tcs, PAGE, R), EACCES);
    EQUAL(sgx_mm_modify_permissions(reserved, PAGE, R), EACCES);
}

CASE(modify_type_makes_a_tcs_that_can_be_freed, "edmm+lf=1M") {
    char *pages = allocate(3, NOW), *tcs = pages + PAGE;
    OK(sgx_mm_modify_type(tcs, PAGE, TCS));
    CHECK(model_is_tcs(tcs) && read_faults(tcs) && !write_faults(pages));
    OK(sgx_mm_modify_type(tcs, PAGE, TCS));
    OK(sgx_mm_dealloc(pages, 3 * PAGE));
    CHECK(!model_is_tcs(tcs));
    EQUAL(allocate(3, NOW), pages);
    CHECK(holds(pages, 3, 0));
}

CASE(modify_type_takes_one_committed_writable_page, "") {
    char *pages = allocate(2, NOW), *absent = allocate(1, ON_DEMAND);
    EQUAL(sgx_mm_modify_type(pages, PAGE, SGX_EMA_PAGE_TYPE_TRIM), EPERM);
    EQUAL(sgx_mm_modify_type(pages, PAGE, SGX_EMA_PAGE_TYPE_SS_FIRST), EPERM);
    EQUAL(sgx_mm_modify_type(pages, 2 * PAGE, TCS), EINVAL);
    EQUAL(sgx_mm_modify_type(absent, PAGE, TCS), EACCES);
    OK(sgx_mm_modify_permissions(pages, PAGE, RX));
    EQUAL(sgx_mm_modify_type(pages, PAGE, TCS), EACCES);
}
