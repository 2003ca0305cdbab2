// Stacks that grow as the SDK's do. The first phase of its exception handler calls mm_commit, on
// the top KiB of the thread's stack, where it can make no ocall.

#include "harness.h"

#include <alloca.h>

// The SDK's own frames take about 200 bytes of its KiB.
enum { STACK = 64, AT_START = 2, STATIC_STACK = 1024, FOR_LIBRARY = 640, SAVED_STATE = 3000 };

static char *bottom, *top, *committed, *wanted;
static int growths;

static void call_on(char *stack, void (*function)(void)) {
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(stack), "+a"(function)
                     :
                     : "rbx", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory", "cc");
}

static void expand(void) {
    OK(mm_commit(wanted, committed - wanted));
}

static bool first_phase(char *stack) {
    if (stack < bottom || stack >= top || stack - SAVED_STATE >= committed) {
        return false;
    }
    wanted = (char *)((size_t)(stack - SAVED_STATE) & -PAGE);
    memset(top - STATIC_STACK, 0x5a, STATIC_STACK);
    call_on(top, expand);
    for (char *byte = top - STATIC_STACK; byte < top - FOR_LIBRARY; byte++) {
        EQUAL(*byte, 0x5a);
    }
    committed = wanted;
    growths++;
    return true;
}

static void run_on_new_stack(void (*function)(void)) {
    const unsigned flags = ON_DEMAND | SGX_EMA_GROWSDOWN | SGX_EMA_SYSTEM | FIXED;
    bottom = base + 100 * PAGE;
    top = bottom + STACK * PAGE;
    committed = top - AT_START * PAGE;
    OK(mm_alloc(bottom, committed - bottom, flags, NULL, NULL, NULL));
    OK(mm_alloc(committed, top - committed, flags, NULL, NULL, NULL));
    OK(mm_commit(committed, top - committed));
    call_on(top - STATIC_STACK, function);
    OK(mm_dealloc(bottom, top - bottom));
}

static int recurse(int depth) {
    volatile char frame[1000];
    frame[0] = frame[999] = (char)depth;
    return depth == 0 ? 0 : recurse(depth - 1) + (frame[0] == (char)depth);
}

static void go_deep(void) {
    EQUAL(recurse(200), 200);
}

CASE(the_first_phase_grows_a_stack_with_no_ocall_and_little_stack, "edmm+batch+lf=1M") {
    // Enough regions for the maps to have branches.
    for (int region = 0; region < 1000; region++) {
        allocate(1, region % 2 ? NOW : RESERVE);
    }
    model_first_phase(first_phase);
    run_on_new_stack(go_deep);
    CHECK(growths > 20);
}

CASE(faults_alone_grow_a_stack, "") {
    run_on_new_stack(go_deep);
    CHECK(lately().handler_calls > 20);
}

static size_t depth;
static char *heap;

static void allocate_and_free(void) {
    *(volatile char *)alloca(depth) = 0;
    OK(sgx_mm_dealloc(allocate(3, NOW), 3 * PAGE));
}

static void grow_the_heap(void) {
    *(volatile char *)alloca(depth) = 0;
    OK(mm_commit(heap, 3 * PAGE));
    OK(mm_uncommit(heap, 3 * PAGE));
}

static void cross_the_edge_everywhere(void) {
    OK(mm_alloc(NULL, 3 * PAGE, ON_DEMAND | SGX_EMA_GROWSUP, NULL, NULL, (void **)&heap));
    for (depth = 16; depth < AT_START * PAGE; depth += 16) {
        run_on_new_stack(allocate_and_free);
        run_on_new_stack(grow_the_heap);
    }
}

CASE(a_request_survives_the_growth_of_its_own_stack_in_the_first_phase, "") {
    model_first_phase(first_phase);
    cross_the_edge_everywhere();
    CHECK(growths > 100);
}

static void fault_within_a_request(void) {
    OK(sgx_mm_commit(allocate(1, NOW), PAGE));
    *(volatile char *)alloca(3 * PAGE) = 0;
    const int before = growths;
    // The first instructions commit more stack.
    model_fault_instruction(8, 1);
    CHECK(holds(allocate(20, NOW), 20, 0));
    EQUAL(growths, before + 1);
}

CASE(the_first_phase_may_ask_within_a_request_for_stack_that_is_there_already, "") {
    model_first_phase(first_phase);
    run_on_new_stack(fault_within_a_request);
}

CASE(a_request_survives_the_growth_of_its_own_stack_by_a_fault, "") {
    cross_the_edge_everywhere();
}
