// The parts of a policy, with our hook; the counters; and running out of memory.

#include "harness.h"

#include <ringfort/mm.h>

static struct ringfort_mm_counters counters(void) {
    struct ringfort_mm_counters now;
    OK(ringfort_mm_read_counters(&now, sizeof now));
    return now;
}

static void refused(const char *policy, const char *message) {
    set_policy(policy);
    EQUAL(sgx_mm_init((size_t)user, (size_t)end), EINVAL);
    CHECK(strstr(ringfort_mm_error(), message));
}

CASE(a_policy_that_cannot_be_honoured_is_refused_by_name, NULL) {
    refused("edmm+pre=64M", "ringfort_mm_policy: libsgx_mm.a cannot honour +pre");
    refused("static", "cannot honour static");
    refused("auto", "cannot honour auto");
    refused("edmm+lf=15", "+lf");
    refused("\xff", "starts with");
    struct ringfort_mm_counters none;
    EQUAL(ringfort_mm_read_counters(&none, sizeof none), EFAULT);
}

CASE(a_policy_is_read_as_people_type_it, " EDMM + Batch + lf = 1 %\r\n") {
    OK(sgx_mm_dealloc(allocate(1000, NOW), 1000 * PAGE));
    EQUAL(counters().kept_pages, 2 * USER_PAGES / 100);
}

CASE(a_batch_is_one_exit, "") {
    char *pages = allocate(256, NOW);
    const struct model_counts cost = lately();
    EQUAL(cost.exits, 1);
    EQUAL(cost.host_faults, 256);
    OK(sgx_mm_uncommit(pages, 256 * PAGE));
    lately();
    OK(sgx_mm_commit(pages, 256 * PAGE));
    EQUAL(lately().exits, 1);
    allocate(256, ON_DEMAND);
    EQUAL(lately().eaug, 0);
}

CASE(without_batch_the_hook_is_not_asked, "edmm") {
    allocate(256, NOW);
    EQUAL(lately().aex, 256);
}

CASE(a_window_stays_within_its_region, "edmm+demand=8") {
    char *pages = allocate(20, ON_DEMAND);
    allocate(20, ON_DEMAND);
    CHECK(holds(pages, 20, 0));
    const struct model_counts cost = lately();
    EQUAL(cost.handler_calls, 3);
    EQUAL(cost.eaccept, 20);
}

CASE(kept_pages_come_back_as_zeroes_with_no_exit, "edmm+lf=1M") {
    for (int round = 0; round < 4; round++) {
        char *pages = allocate(100, round == 2 ? ON_DEMAND : NOW);
        CHECK(holds(pages, 100, 0));
        memset(pages, 7, 100 * PAGE);
        OK(sgx_mm_dealloc(pages, 100 * PAGE));
        EQUAL(lately().exits, round == 0 ? 101 : 0);
        CHECK(!read_faults(pages));
    }
}

CASE(a_discarded_page_that_the_program_wrote_is_never_given_back, "edmm+lf=32K") {
    char *pages = allocate(8, ON_DEMAND), *other = allocate(8, NOW);
    memset(pages, 7, 8 * PAGE);
    OK(sgx_mm_uncommit(pages, 8 * PAGE));
    CHECK(holds(pages, 8, 0));
    memset(pages + 3 * PAGE, 9, PAGE);
    model_limit(LOADED + 16);
    allocate(7, NOW);
    CHECK(holds(pages + 3 * PAGE, 1, 9));
    OK(sgx_mm_dealloc(other, 8 * PAGE));
    CHECK(holds(pages, 3, 0) && !write_faults(pages));
}

static void write_meanwhile(void) {
    user[0] = 9;
}

CASE(nor_is_one_that_is_written_as_it_is_about_to_go, "edmm+lf=4K") {
    char *page = allocate(1, ON_DEMAND);
    page[0] = 7;
    OK(sgx_mm_uncommit(page, PAGE));
    model_limit(LOADED + 1);
    model_interrupt_call(write_meanwhile, 1);
    EQUAL(sgx_mm_alloc(NULL, PAGE, NOW, NULL, NULL, NULL), ENOMEM);
    EQUAL(page[0], 9);
}

CASE(commit_data_works_where_pages_were_kept, "edmm+lf=1M") {
    char *data = allocate(2, NOW);
    memset(data, 7, 2 * PAGE);
    OK(sgx_mm_dealloc(allocate(3, NOW), 3 * PAGE));
    char *pages = allocate(3, ON_DEMAND);
    pages[2 * PAGE] = 1;
    OK(sgx_mm_commit_data(pages, 2 * PAGE, (uint8_t *)data, RW));
    CHECK(holds(pages, 2, 7) && !write_faults(pages));
    EQUAL(sgx_mm_commit_data(pages + 2 * PAGE, PAGE, (uint8_t *)data, R), EACCES);
}

CASE(the_counters_agree_with_the_model, "edmm+batch+lf=40K") {
    char *pages = allocate(30, NOW);
    CHECK(holds(allocate(2, ON_DEMAND), 2, 0));
    OK(sgx_mm_dealloc(pages, 30 * PAGE));
    allocate(4, NOW);
    const struct ringfort_mm_counters ours = counters();
    const struct model_counts theirs = lately();
    EQUAL(ours.live_pages, 6);
    EQUAL(ours.kept_pages, 6);
    EQUAL(ours.pages_wiped, 4);
    EQUAL(ours.pages_added, theirs.eaug);
    EQUAL(ours.pages_removed, theirs.eremove);
    EQUAL(ours.host_calls, theirs.ocalls);
    EQUAL(ours.faults, theirs.handler_calls);
}

CASE(an_older_or_newer_caller_gets_as_many_counters_as_it_has_room_for, "") {
    uint64_t words[9];
    allocate(3, NOW);
    memset(words, 0xff, sizeof words);
    OK(ringfort_mm_read_counters((void *)words, 8));
    CHECK(words[0] == 3 && words[1] == UINT64_MAX);
    OK(ringfort_mm_read_counters((void *)words, sizeof words));
    CHECK(words[2] == 3 && words[8] == 0);
}

static void leave_kept_pages_out_of_the_way(void) {
    OK(sgx_mm_dealloc(allocate_at(end - 50 * PAGE, 50, NOW), 50 * PAGE));
    EQUAL(counters().kept_pages, 50);
}

CASE(when_the_epc_is_full_the_cache_is_flushed_and_the_request_succeeds, "edmm+batch+lf=1M") {
    model_limit(LOADED + 60);
    leave_kept_pages_out_of_the_way();
    char *data = allocate(20, NOW);
    CHECK(holds(data, 20, 0));
    EQUAL(counters().kept_pages, 0);

    memset(data, 7, 20 * PAGE);
    model_limit(LOADED + 70);
    leave_kept_pages_out_of_the_way();
    char *pages = allocate(21, ON_DEMAND);
    OK(sgx_mm_commit_data(pages, 20 * PAGE, (uint8_t *)data, R));
    CHECK(holds(pages, 20, 7));

    model_limit(LOADED + 90);
    leave_kept_pages_out_of_the_way();
    CHECK(!write_faults(pages + 20 * PAGE));
}

CASE(when_the_host_will_not_map_the_cache_is_flushed_and_it_is_asked_again, "edmm+lf=1M") {
    leave_kept_pages_out_of_the_way();
    model_betray(MODEL_REFUSE, 0);
    allocate(20, NOW);
    EQUAL(counters().kept_pages, 0);
}

CASE(a_request_that_cannot_fit_gives_back_what_it_got, "") {
    char *data = allocate(10, NOW), *lazy = allocate(10, ON_DEMAND);
    model_limit(LOADED + 15);
    EQUAL(sgx_mm_alloc(NULL, 6 * PAGE, NOW, NULL, NULL, NULL), ENOMEM);
    EQUAL(sgx_mm_commit(lazy, 6 * PAGE), ENOMEM);
    EQUAL(sgx_mm_commit_data(lazy, 6 * PAGE, (uint8_t *)data, R), ENOMEM);
    EQUAL(lately().resident, LOADED + 10);
    EQUAL(allocate(5, NOW), lazy + 10 * PAGE);
    CHECK(write_faults(lazy));
}

enum { MANY = 6000 };

CASE(the_tables_grow_into_the_top_of_the_programs_range, "") {
    for (size_t region = 0; region < MANY; region++) {
        *allocate_at(user + 2 * region * PAGE, 1, NOW | FIXED) = (char)region;
    }
    const uint64_t tables = counters().live_pages - MANY;
    CHECK(tables > 0 && tables * PAGE < MANY * 700);
    EQUAL(sgx_mm_dealloc(user, end - user), EINVAL);
    for (size_t region = 0; region < MANY; region++) {
        EQUAL(user[2 * region * PAGE], (char)region);
    }
    OK(sgx_mm_dealloc(user, 2 * MANY * PAGE));
    EQUAL(lately().resident, LOADED + tables);
}

CASE(with_no_room_for_tables_a_cut_is_refused_and_whole_regions_can_be_freed, "") {
    char *next = allocate(USER_PAGES, RESERVE);
    int error = 0;
    while (!(error = sgx_mm_alloc(next + PAGE, PAGE, NOW | FIXED, NULL, NULL, NULL))) {
        next += 2 * PAGE;
    }
    EQUAL(error, ENOMEM);
    CHECK(next - user > 280 * (long)PAGE);
    OK(sgx_mm_dealloc(user, end - user));
    EQUAL(allocate(USER_PAGES / 2, RESERVE), user);
}
