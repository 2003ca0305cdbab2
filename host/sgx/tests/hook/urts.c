// Stands for libsgx_urts.so. The one in Intel's SDK, which programs are linked against, is a stub
// that calls nothing. The real one comes with the platform's software.

#include "sdk.h"

uint32_t ocall_alloc(void *address, size_t length, uint32_t type, uint32_t flags) {
#ifdef STUB
    return 1;
#else
    return enclave_alloc(address, length, type, flags, NULL);
#endif
}
