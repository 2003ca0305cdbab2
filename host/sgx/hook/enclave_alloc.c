// Stands in front of `enclave_alloc` in Intel's libsgx_enclave_common.so, to which libsgx_urts.so
// passes each `sgx_mm_alloc_ocall`. Intel's maps the range, and ignores a request to commit it.

#include <ringfort/mm_host.h>

#include <dlfcn.h>
#include <stdint.h>

// The values of sgx_enclave_common.h.
enum { SUCCESS = 0, NOT_SUPPORTED = 1, COMMIT_NOW = 2 };

typedef uint32_t allocator(void *address, size_t length, uint32_t type, uint32_t flags,
                           uint32_t *error);

static allocator *_Atomic stock;

static allocator *find_stock(void) {
    void *next = dlsym(RTLD_NEXT, "enclave_alloc");
    if (next) {
        return (allocator *)next;
    }
    // A runtime that came with a plugin is in a scope of its own.
    void *library = dlopen("libsgx_enclave_common.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return library ? (allocator *)dlsym(library, "enclave_alloc") : NULL;
}

// The first call may come from a signal handler, where dlsym is not safe, or from one of the
// program's own constructors. So this runs before those.
__attribute__((constructor(101))) static void prepare(void) {
    stock = find_stock();
}

uint32_t enclave_alloc(void *address, size_t length, uint32_t type, uint32_t flags,
                       uint32_t *error) {
    // The runtime may have been loaded since, or be running from a library's constructor.
    if (!stock) {
        prepare();
    }
    allocator *next = stock;
    if (!next) {
        if (error) {
            *error = NOT_SUPPORTED;
        }
        return NOT_SUPPORTED;
    }
    const uint32_t outcome = next(address, length, type, flags, error);
    if (outcome == SUCCESS && flags & COMMIT_NOW) {
        ringfort_mm_populate(address, length);
    }
    return outcome;
}
