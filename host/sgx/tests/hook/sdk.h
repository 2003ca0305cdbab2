// As much of Intel's host-side runtime as the hook meets.

#ifndef SDK_H
#define SDK_H

#include <stddef.h>
#include <stdint.h>

enum { RESERVE = 1, COMMIT_NOW = 2, COMMIT_ON_DEMAND = 4, GROWSDOWN = 0x10 };
enum { REG = 0x200, INVALID_PARAMETER = 9 };

uint32_t enclave_alloc(void *address, size_t length, uint32_t type, uint32_t flags,
                       uint32_t *error);
uint32_t ocall_alloc(void *address, size_t length, uint32_t type, uint32_t flags);

#endif
