// The driver's checks and answers, over the kernel's own header.

#include "mock.h"

#include <asm/sgx.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOT_MODIFIABLE = 20 };
// Under some troubles, a call gets no further than this many pages.
enum { EARLY = 700 };

struct enclave enclave;

// Makes every other call of its kind fail at first.
static bool balks(bool *has_balked) {
    *has_balked = trouble("busy") && !*has_balked;
    return *has_balked;
}

static bool is_range(uint64_t offset, uint64_t length) {
    return (offset | length) % PAGE == 0 && length && offset < enclave.size &&
           length <= enclave.size - offset;
}

static long create(int device, const struct sgx_enclave_create *request) {
    if (enclave.size) {
        return -EINVAL;
    }
    if (!ecreate((const uint8_t *)request->src)) {
        return -EIO;
    }
    enclave.pages = calloc(enclave.size / PAGE, sizeof *enclave.pages);
    enclave.epc = (uint8_t *)syscall(SYS_mmap, NULL, enclave.size, R | W, MAP_SHARED, device, 0L);
    return ftruncate(device, (off_t)enclave.size) ? -ENOMEM : 0;
}

static long add_pages(struct sgx_enclave_add_pages *request) {
    const uint64_t *secinfo = (const uint64_t *)request->secinfo;
    const uint64_t perm = *secinfo & PERMISSIONS, type = *secinfo & ~(uint64_t)PERMISSIONS;
    const bool is_valid = type == REG ? (perm & (R | W)) != W : type == TCS && !perm;
    if (enclave.is_initialized || request->src % PAGE || !is_valid ||
        !is_range(request->offset, request->length)) {
        return -EINVAL;
    }
    for (request->count = 0; request->count < request->length; request->count += PAGE) {
        const uint64_t offset = request->offset + request->count;
        struct page *page = page_at(enclave.base + offset);
        // After a signal, the call succeeds with a short count.
        if (trouble("busy") && request->count == EARLY * PAGE) {
            return 0;
        }
        if (page->epcm) {
            return -EBUSY;
        }
        if (!eadd(offset, (const uint8_t *)(request->src + request->count), secinfo,
                  request->flags & SGX_PAGE_MEASURE)) {
            return -EIO;
        }
        page->most = type == TCS ? R | W : (int)perm;
    }
    return 0;
}

static long init(const struct sgx_enclave_init *request) {
    if (!enclave.size || enclave.is_initialized) {
        return -EINVAL;
    }
    enclave.is_initialized = einit((const uint8_t *)request->sigstruct);
    return enclave.is_initialized ? 0 : -EPERM;
}

// One page of a call. A positive result is the processor's code.
typedef long change(struct page *page, uint64_t operand);

static long restrict_page(struct page *page, uint64_t keep) {
    if ((page->epcm & TYPE) != REG) {
        return -EINVAL;
    }
    if (page->epcm & (PENDING | MODIFIED)) {
        return NOT_MODIFIABLE;
    }
    spend(COST_EMODPR);
    page->epcm = REG | PR | (page->epcm & keep);
    return 0;
}

static long trim_page(struct page *page, uint64_t type) {
    if (type << 8 != TRIM || (page->epcm & TYPE) == TRIM) {
        return -EINVAL;
    }
    const bool is_stuck = trouble("stuck") && page == &enclave.pages[enclave.size / PAGE / 2];
    if (page->epcm & (PENDING | MODIFIED) || is_stuck) {
        return NOT_MODIFIABLE;
    }
    spend(COST_EMODT);
    if (!trouble("no-trim")) {
        page->epcm = TRIM | MODIFIED;
    }
    return 0;
}

static long remove_page(struct page *page, uint64_t unused) {
    (void)unused;
    if (page->epcm != TRIM) {
        return -EPERM;
    }
    spend(COST_EREMOVE);
    *page = (struct page){.mapping = page->mapping};
    return 0;
}

static long change_pages(change *step, uint64_t offset, uint64_t length, uint64_t operand,
                         __u64 *result, __u64 *count) {
    if (trouble("linux-5") || trouble("sgx1")) {
        return trouble("sgx1") ? -ENODEV : -ENOTTY;
    }
    if (!enclave.is_initialized || !is_range(offset, length) || *result || *count) {
        return -EINVAL;
    }
    for (; *count < length; *count += PAGE) {
        struct page *page = page_at(enclave.base + offset + *count);
        if (trouble("busy") && *count == EARLY * PAGE) {
            return step == remove_page ? -EBUSY : -EAGAIN;
        }
        const long outcome = page->epcm ? step(page, operand) : -EFAULT;
        if (outcome) {
            *result = outcome > 0 ? outcome : 0;
            return outcome > 0 ? -EFAULT : outcome;
        }
    }
    return 0;
}

long driver_ioctl(int device, unsigned long number, void *argument) {
    static bool has_balked;
    if (enclave.size && balks(&has_balked)) {
        return enclave.is_initialized ? -EBUSY : -EINTR;
    }
    switch (number) {
    case SGX_IOC_ENCLAVE_CREATE:
        return create(device, argument);
    case SGX_IOC_ENCLAVE_ADD_PAGES:
        return add_pages(argument);
    case SGX_IOC_ENCLAVE_INIT:
        return init(argument);
    case SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS: {
        struct sgx_enclave_restrict_permissions *it = argument;
        return change_pages(restrict_page, it->offset, it->length, it->permissions, &it->result,
                            &it->count);
    }
    case SGX_IOC_ENCLAVE_MODIFY_TYPES: {
        struct sgx_enclave_modify_types *it = argument;
        return change_pages(trim_page, it->offset, it->length, it->page_type, &it->result,
                            &it->count);
    }
    case SGX_IOC_ENCLAVE_REMOVE_PAGES: {
        struct sgx_enclave_remove_pages *it = argument;
        return change_pages(remove_page, it->offset, it->length, 0, &(__u64){0}, &it->count);
    }
    default:
        return -ENOTTY;
    }
}

// The real mapping allows nothing. enclu.c opens each page when the enclave first uses it.
long driver_mmap(int device, uint64_t start, size_t length, int prot, int flags) {
    if (trouble("noexec") && prot & X) {
        return -EPERM;
    }
    if ((flags & MAP_TYPE) != MAP_SHARED) {
        return -EINVAL;
    }
    for (uint64_t address = start; enclave.size && address < start + length; address += PAGE) {
        struct page *page = page_at(address);
        if (!page || (page->epcm && prot & ~page->most)) {
            return -EACCES;
        }
        page->mapping = prot;
        page->has_pte = false;
    }
    const uint64_t offset = enclave.size ? start - enclave.base : 0;
    return syscall(SYS_mmap, start, length, PROT_NONE, flags, device, offset);
}

// Whether an access gets through the page tables, if need be after a fault with this cost.
bool driver_fault(uint64_t address, int access, enum cost cost) {
    struct page *page = page_at(address);
    if (!page || !(page->mapping & access)) {
        return false;
    }
    if (page->has_pte) {
        return true;
    }
    spend(cost);
    if (!page->epcm) {
        if (!enclave.is_initialized || trouble("full")) {
            return false;
        }
        spend(COST_EAUG);
        page->epcm = REG | R | W | PENDING;
        page->most = PERMISSIONS;
        if (!trouble("stale")) {
            memset(&enclave.epc[(page - enclave.pages) * PAGE], 0, PAGE);
        }
    }
    page->has_pte = true;
    return true;
}

void driver_close(void) {
    if (enclave.size) {
        munmap(enclave.epc, enclave.size);
        free(enclave.pages);
    }
    enclave = (struct enclave){0};
}
