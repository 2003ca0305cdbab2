// Frees 100 pages, and asks the example of docs/sdk.md how many are kept.

#include "../../model.h"

#include <ringfort/sgx/emm_private.h>

#include <stdio.h>

uint64_t kept_pages(void);

int main(void) {
    const size_t size = 100 * 4096, base = (size_t)model_create(size, 0);
    if (sgx_mm_init(base, base + size) ||
        sgx_mm_alloc(NULL, size, SGX_EMA_COMMIT_NOW, NULL, NULL, NULL) ||
        sgx_mm_dealloc((void *)base, size)) {
        return 1;
    }
    printf("%lu\n", kept_pages());
}
