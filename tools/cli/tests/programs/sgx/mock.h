// A machine with SGX2, as a library to preload: Linux's driver and vDSO, and the instructions,
// which trap. It is written from the driver's source and Intel's SDM, and shares nothing with
// Ringfort. The enclave's own code runs on the real processor.
//
// It leaves out ERESUME, new TCS pages, mprotect and most bits of a fault's error code.
//
// Its clock moves only by the costs below, so a test knows what a calibration should find.
// SGX_MOCK names one thing that is wrong with the machine, if any.

#ifndef MOCK_H
#define MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAGE = 4096 };

// SECINFO.FLAGS.
enum {
    R = 1,
    W = 2,
    X = 4,
    PENDING = 8,
    MODIFIED = 0x10,
    PR = 0x20,
    TCS = 0x100,
    REG = 0x200,
    TRIM = 0x400,
    PERMISSIONS = R | W | X,
    TYPE = 0xff00,
};

// In nanoseconds.
enum cost {
    COST_EADD = 5000,
    COST_EAUG = 3300,
    COST_ENCLU = 700,
    COST_EMODPR = 2000,
    COST_EMODT = 4000,
    COST_EREMOVE = 1100,
    COST_AEX = 9000,
    COST_HOST_FAULT = 1700,
    COST_CROSSING = 2500,
    COST_WRITE = 300,
};

struct page {
    // The processor's record, in the bits of SECINFO. Zero if the page is absent.
    uint64_t epcm;
    // What the driver lets it be mapped with, and what it is mapped with.
    int most, mapping;
    bool has_pte;
};

struct enclave {
    uint64_t base, size;
    uint8_t secs[PAGE];
    struct page *pages;
    // The pages' contents, always in reach.
    uint8_t *epc;
    bool is_initialized;
};

extern struct enclave enclave;

static inline struct page *page_at(uint64_t address) {
    const uint64_t offset = address - enclave.base;
    return offset < enclave.size ? &enclave.pages[offset / PAGE] : NULL;
}

// libc.c
bool trouble(const char *name);
void spend(enum cost cost);

// driver.c. An error is a negative errno.
long driver_ioctl(int device, unsigned long number, void *argument);
long driver_mmap(int device, uint64_t start, size_t length, int prot, int flags);
bool driver_fault(uint64_t address, int access, enum cost cost);
void driver_close(void);

// launch.c
bool ecreate(const uint8_t *secs);
bool eadd(uint64_t offset, const uint8_t *source, const uint64_t *secinfo, bool is_measured);
bool einit(const uint8_t *sigstruct);

// enclu.c
void trap_enclu(void);

#endif
