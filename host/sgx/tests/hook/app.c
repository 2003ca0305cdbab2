// A host's program. For each kind of request, it prints the answer and the pages that are there.

#include "sdk.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

enum { PAGES = 150, LENGTH = PAGES * 4096 };

static void request(const char *name, uint32_t type, uint32_t flags) {
#ifdef PLUGIN
    void *runtime = dlopen("libsgx_urts.so.2", RTLD_NOW | RTLD_LOCAL);
    typeof(&ocall_alloc) ocall = dlsym(runtime, "ocall_alloc");
#else
    typeof(&ocall_alloc) ocall = ocall_alloc;
#endif
    void *range = mmap(NULL, LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const uint32_t answer = ocall(range, LENGTH, type, flags);
    unsigned char is_there[PAGES] = {0};
    mincore(range, LENGTH, is_there);
    int pages = 0;
    for (int page = 0; page < PAGES; page++) {
        pages += is_there[page] & 1;
    }
    printf("%s: %u, %d pages\n", name, answer, pages);
}

int main(void) {
    request("now", REG, COMMIT_NOW);
    request("stack", REG, COMMIT_NOW | GROWSDOWN);
    request("on demand", REG, COMMIT_ON_DEMAND);
    request("reserved", REG, RESERVE);
    request("refused", 0, COMMIT_NOW);
}
