// Single attacks, each with the check that must meet it, and controls which show that the model
// sees the damage when nothing checks.

#include "harness.h"

#include <ringfort/sgx/sgx_mm_primitives.h>

#include <sys/wait.h>
#include <unistd.h>

static char *secret(int mode) {
    return memset(allocate(2, mode), 7, 2 * PAGE);
}

static char *lie_about_next_call(enum model_trick trick) {
    char *pages = secret(NOW);
    model_return_errors();
    model_betray(trick, 0);
    return pages;
}

CASE(control_the_hardware_lets_a_live_page_be_swapped_and_the_model_says_so, "") {
    _Alignas(64) static const sec_info_t added = {.flags = SGX_EMA_PAGE_TYPE_REG | 8 | RW};
    char *pages = secret(NOW);
    model_add_second_page(pages);
    if (fork() == 0) {
        close(STDERR_FILENO);
        _exit(do_eaccept(&added, (size_t)pages));
    }
    int status = 0;
    wait(&status);
    EQUAL(WEXITSTATUS(status), MODEL_VIOLATION);
}

CASE(control_a_change_that_is_not_tracked_leaves_a_page_writable, "") {
    char *pages = lie_about_next_call(MODEL_SKIP_TRACKING);
    OK(sgx_mm_modify_ocall((size_t)pages, PAGE, SGX_EMA_PAGE_TYPE_REG | RW,
                           SGX_EMA_PAGE_TYPE_REG | R));
    CHECK(!write_faults(pages));
}

STOPS(a_second_page_is_not_accepted_on_a_fault, "", "took away a page") {
    char *pages = secret(ON_DEMAND);
    model_add_second_page(pages);
    read_faults(pages);
}

CASE(a_second_page_is_not_accepted_by_a_request, "") {
    char *pages = secret(ON_DEMAND), *data = secret(NOW);
    model_add_second_page(pages);
    OK(sgx_mm_commit(pages, 2 * PAGE));
    EQUAL(sgx_mm_commit_data(pages, PAGE, (uint8_t *)data, R), EACCES);
    EQUAL(model_allowed(pages), NONE);
}

CASE(a_second_page_is_not_accepted_over_one_that_was_loaded, "") {
    OK(mm_init_ema(base, PAGE, SGX_EMA_SYSTEM, RW, NULL, NULL));
    model_add_second_page(base);
    OK(mm_commit(base, PAGE));
    EQUAL(model_allowed(base), NONE);
}

STOPS(a_second_page_is_not_accepted_over_a_kept_one, "edmm+lf=1M", "took away a page") {
    char *pages = secret(NOW);
    OK(sgx_mm_dealloc(pages, 2 * PAGE));
    model_add_second_page(pages);
    allocate(2, NOW);
}

CASE(false_faults_commit_nothing_twice_and_nothing_outside_a_region, "") {
    char *pages = secret(ON_DEMAND);
    lately();
    EQUAL(model_inject_fault(pages, 0x8007), RESUME);
    EQUAL(model_inject_fault(pages, 0x15), PASS);
    EQUAL(model_inject_fault(pages + 2 * PAGE, 0x8007), PASS);
    EQUAL(model_inject_fault(NULL, 6), PASS);
    EQUAL(model_inject_fault((void *)-1, 6), PASS);
    EQUAL(lately().instructions, 0);
    CHECK(holds(pages, 2, 7));
}

STOPS(a_trim_that_was_not_done_is_caught, "", "did not trim") {
    sgx_mm_dealloc(lie_about_next_call(MODEL_PRETEND_HALF), 2 * PAGE);
}

STOPS(a_restriction_that_was_not_tracked_is_caught, "", "did not change permissions") {
    sgx_mm_modify_permissions(lie_about_next_call(MODEL_SKIP_TRACKING), 2 * PAGE, R);
}

STOPS(a_tcs_that_was_not_made_is_caught, "", "did not make a TCS") {
    sgx_mm_modify_type(lie_about_next_call(MODEL_PRETEND), PAGE, TCS);
}

static char *leave_old_pages_in_place(void) {
    char *pages = secret(ON_DEMAND);
    model_return_errors();
    model_betray(MODEL_PRETEND, 1);
    OK(sgx_mm_uncommit(pages, 2 * PAGE));
    return pages;
}

STOPS(an_old_page_is_not_taken_for_a_new_one, "", "not new") {
    sgx_mm_commit(leave_old_pages_in_place(), PAGE);
}

STOPS(nor_is_data_taken_to_have_been_copied_into_it, "", "not new") {
    char *data = secret(NOW);
    sgx_mm_commit_data(leave_old_pages_in_place(), PAGE, (uint8_t *)data, R);
}

STOPS(a_discarded_page_is_not_checked_while_others_can_write, "edmm+lf=8K", "did not restrict") {
    char *data = secret(NOW), *pages = secret(ON_DEMAND);
    OK(sgx_mm_uncommit(pages, 2 * PAGE));
    model_return_errors();
    model_betray(MODEL_PRETEND, 0);
    sgx_mm_commit_data(pages, PAGE, (uint8_t *)data, R);
}

CASE(a_host_that_fails_halfway_through_a_trim_gives_an_error, "") {
    char *pages = secret(ON_DEMAND);
    model_betray(MODEL_FAIL_HALFWAY, 0);
    EQUAL(sgx_mm_dealloc(pages, 2 * PAGE), EFAULT);
    CHECK(holds(pages, 1, 0) && holds(pages + PAGE, 1, 7));
    OK(sgx_mm_dealloc(pages, 2 * PAGE));
}

CASE(a_host_that_fails_halfway_through_a_restriction_changes_nothing, "") {
    char *pages = lie_about_next_call(MODEL_FAIL_HALFWAY);
    EQUAL(sgx_mm_modify_permissions(pages, 2 * PAGE, NONE), EFAULT);
    CHECK(holds(pages, 2, 7) && !write_faults(pages));
}
