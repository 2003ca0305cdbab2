// A runtime that hands its lock and its EACCEPT to a model checker.

#include <ringfort/sgx/emm_private.h>
#include <ringfort/sgx/sgx_mm_primitives.h>
#include <ringfort/sgx/sgx_mm_rt_abstraction.h>

#include <stdlib.h>

enum { PAGE = 4096, PAGES = 2, BASE = 1 << 30 };

struct checker {
    void (*lock)(void);
    void (*unlock)(void);
    int (*accept)(uint64_t flags, uint64_t page);
};

const char ringfort_mm_policy[] = "edmm+demand=2";

static struct checker checker;
static sgx_mm_pfhandler_t library;

int start(const struct checker *given) {
    checker = *given;
    return sgx_mm_init(BASE, BASE + PAGES * PAGE) ||
           sgx_mm_alloc(NULL, PAGES * PAGE, SGX_EMA_COMMIT_ON_DEMAND, NULL, NULL, NULL);
}

int fault(uint64_t address, uint32_t error_code) {
    return library(&(sgx_pfinfo){.maddr = address, .pfec.errcd = error_code});
}

bool sgx_mm_register_pfhandler(sgx_mm_pfhandler_t handler) {
    library = handler;
    return true;
}

bool sgx_mm_is_within_enclave(const void *address, size_t length) {
    return (size_t)address >= BASE && (size_t)address + length <= BASE + PAGES * PAGE;
}

sgx_mm_mutex *sgx_mm_mutex_create(void) {
    return (sgx_mm_mutex *)&checker;
}

int sgx_mm_mutex_lock(sgx_mm_mutex *mutex) {
    ((struct checker *)mutex)->lock();
    return 0;
}

int sgx_mm_mutex_unlock(sgx_mm_mutex *mutex) {
    ((struct checker *)mutex)->unlock();
    return 0;
}

int do_eaccept(const sec_info_t *info, size_t page) {
    return checker.accept(info->flags, page);
}

// The host maps everything, and adds pages only when they fault. The rest is never reached.
#pragma GCC diagnostic ignored "-Wunused-parameter"

int sgx_mm_alloc_ocall(uint64_t address, size_t length, int page_type, int flags) {
    return 0;
}

int sgx_mm_modify_ocall(uint64_t address, size_t length, int from, int to) {
    abort();
}

int do_eacceptcopy(const sec_info_t *info, size_t page, size_t source) {
    abort();
}

int do_emodpe(const sec_info_t *info, size_t page) {
    abort();
}
