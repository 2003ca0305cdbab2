// One story that uses every call, told again and again while the host attacks each of its ocalls
// and instructions in turn.
//
// The model ends a run in which a live page is accepted twice, and the story ends one in which it
// sees stale data, loses its own, or is told of a change that has not happened. The enclave may
// stop instead, unless the host has only refused.

#include "harness.h"

#include <stdio.h>
#include <sys/mman.h>

static const char *const POLICIES[] = {"edmm", "edmm+batch+demand=2+lf=16K"};

// The attack of this run.
static void (*attack)(void);
static enum model_trick trick;
static uint64_t moment;
static bool keeps, refuses_for_ever, may_refuse;

// The length of a story with an honest host. The runs are processes, so it is shared.
static struct model_counts *honest;

// Whether a request succeeded. After a refusal that passes, it is made once more, and must.
#define GRANTED(call) (granted(call) || (!refuses_for_ever && (call) == 0) || give_up())

static bool granted(int error) {
    CHECK(error == 0 || (may_refuse && (error == EFAULT || error == ENOMEM)));
    return error == 0;
}

static bool give_up(void) {
    // After a lie, a request may be refused for good. After one true refusal it may not.
    CHECK(refuses_for_ever || trick != MODEL_REFUSE);
    return false;
}

static bool make(char *pages, size_t count, int mode, int value) {
    if (!GRANTED(sgx_mm_alloc(pages, count * PAGE, mode | FIXED, NULL, NULL, NULL))) {
        return false;
    }
    CHECK(holds(pages, count, 0));
    memset(pages, value, count * PAGE);
    return true;
}

static bool all_allow(char *pages, size_t count, int prot) {
    bool all = true;
    for (size_t page = 0; page < count; page++) {
        all &= model_allowed(pages + page * PAGE) == prot;
    }
    return all;
}

static void change_permissions(char *pages) {
    static const int steps[] = {R, RX, NONE, RW};
    int prot = RW;
    for (int step = 0; step < 4; step++) {
        prot =
            GRANTED(sgx_mm_modify_permissions(pages, 4 * PAGE, steps[step])) ? steps[step] : prot;
        CHECK(trick != MODEL_REFUSE || all_allow(pages, 4, prot));
        for (int page = 0; page < 4; page++) {
            EQUAL(model_allowed(pages + page * PAGE) & ~prot, 0);
        }
        CHECK(prot == NONE || holds(pages, 4, 1));
    }
}

static void load_code(char *pages, char *data) {
    if (GRANTED(sgx_mm_alloc(pages, 2 * PAGE, ON_DEMAND | FIXED, NULL, NULL, NULL)) &&
        GRANTED(sgx_mm_commit_data(pages, 2 * PAGE, (uint8_t *)data, RX))) {
        CHECK(holds(pages, 2, 2));
        EQUAL(model_allowed(pages) & W, 0);
    }
}

static void make_thread(char *page) {
    if (make(page, 1, NOW, 0) && GRANTED(sgx_mm_modify_type(page, PAGE, TCS))) {
        CHECK(model_is_tcs(page));
        EQUAL(model_allowed(page), NONE);
        (void)GRANTED(sgx_mm_dealloc(page, PAGE));
    }
}

static bool shrink_and_grow(char *pages) {
    if (!GRANTED(sgx_mm_uncommit(pages, 6 * PAGE))) {
        return false;
    }
    CHECK(keeps || all_allow(pages, 6, NONE));
    if (GRANTED(sgx_mm_commit(pages + 3 * PAGE, 3 * PAGE))) {
        CHECK(holds(pages + 3 * PAGE, 3, 0));
    }
    return true;
}

static void free_and_reuse(char *pages) {
    for (int round = 0; round < 2 && make(pages, 6, NOW, 3); round++) {
        if (!GRANTED(sgx_mm_dealloc(pages, 6 * PAGE))) {
            return;
        }
        CHECK(keeps || all_allow(pages, 6, NONE));
    }
}

static void story(void) {
    // The highest kept pages go back first, so those of `lazy` go when `churned` is freed.
    char *secret = user, *churned = user + 8 * PAGE, *lazy = user + 16 * PAGE;
    char *data = user + 24 * PAGE, *code = user + 28 * PAGE, *tcs = user + 31 * PAGE;
    CHECK(make(secret, 4, NOW, 1) && make(data, 2, NOW, 2));
    lately();
    attack();

    const bool has_lazy = make(lazy, 6, ON_DEMAND, 4);
    change_permissions(secret);
    make_thread(tcs);
    const bool shrunk = has_lazy && shrink_and_grow(lazy);
    free_and_reuse(churned);
    load_code(code, data);
    if (shrunk && !refuses_for_ever) {
        CHECK(holds(lazy, 6, 0) && !write_faults(lazy));
    }
    CHECK(holds(data, 2, 2));
    *honest = lately();
}

static void nothing(void) {}

static void betray(void) {
    model_betray(trick, moment);
}

static void betray_a_runtime_that_returns_errors(void) {
    model_return_errors();
    betray();
}

// Adds a page at every address that has one in use, and reports a fault on each.
static void double_every_page(void) {
    for (char *page = user; page < user + 32 * PAGE; page += PAGE) {
        if (model_allowed(page) != NONE) {
            model_add_second_page(page);
            model_inject_fault(page, 0x8007);
        }
    }
}

static void report_false_faults(void) {
    for (char *page = user - PAGE; page < user + 32 * PAGE; page += PAGE) {
        EQUAL(model_inject_fault(page, 0x15), RESUME);
    }
}

static void enter_again(void) {
    EQUAL(sgx_mm_dealloc(user, 32 * PAGE), EFAULT);
    EQUAL(mm_commit(base, PAGE), EFAULT);
}

static void (*interruption)(void);

static void interrupt_call(void) {
    model_interrupt_call(interruption, moment);
}

static void interrupt_instruction(void) {
    model_interrupt_instruction(interruption, moment);
}

static void fault_once(void) {
    model_fault_instruction(moment, 1);
}

static void fault_until_it_gives_up(void) {
    model_fault_instruction(moment, 3);
}

static const char *policy, *reason;

static bool attack_each_moment(const char *name, uint64_t moments) {
    int stops = 0;
    for (moment = 0; moment < moments; moment++) {
        const enum outcome outcome = run(story, policy, reason);
        if (outcome == FAILED) {
            fprintf(stderr, "policy %s, trick %d, moment %lu\n", policy, trick, moment);
            return false;
        }
        stops += outcome == STOPPED;
    }
    printf("%s, %s (%d): %lu runs, %d stopped\n", policy, name, trick, moments, stops);
    fflush(stdout);
    // A host that claims work that it has not done is caught at least once.
    return stops > 0 || trick < MODEL_PRETEND || trick > MODEL_SHIFT;
}

enum { MAY_STOP = 1, MAY_REFUSE = 2 };

static void sweep(const char *name, void (*how)(void), uint64_t moments, int leeway) {
    attack = how;
    reason = leeway & MAY_STOP ? "" : NULL;
    may_refuse = leeway & MAY_REFUSE;
    refuses_for_ever = trick == MODEL_REFUSE_ALL;
    report(name, attack_each_moment(name, moments));
}

static void attack_under(const char *text) {
    policy = text;
    keeps = strstr(policy, "lf");
    attack = nothing;
    expect_outcome("an honest host", story, policy, NULL);
    const uint64_t calls = honest->ocalls, instructions = honest->instructions;

    for (trick = 0; trick < MODEL_TRICKS; trick++) {
        const int leeway = trick <= MODEL_REFUSE_ALL ? MAY_REFUSE : MAY_REFUSE | MAY_STOP;
        sweep("a trick", betray, calls, leeway);
        sweep("a trick, with error codes", betray_a_runtime_that_returns_errors, calls, leeway);
    }
    interruption = report_false_faults;
    sweep("false faults in an ocall", interrupt_call, calls, 0);
    sweep("false faults at an instruction", interrupt_instruction, instructions, 0);
    interruption = enter_again;
    sweep("a request within an ocall", interrupt_call, calls, 0);
    interruption = double_every_page;
    sweep("second pages", interrupt_call, calls, MAY_REFUSE | MAY_STOP);
    sweep("an instruction faults once", fault_once, instructions, 0);
    sweep("an instruction keeps faulting", fault_until_it_gives_up, instructions,
          MAY_REFUSE | MAY_STOP);
}

__attribute__((constructor)) static void attack_under_each_policy(void) {
    honest = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t index = 0; index < sizeof POLICIES / sizeof *POLICIES; index++) {
        attack_under(POLICIES[index]);
    }
}
