// Puts the mock between a program and its kernel.

#include "mock.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The per cent of each cost that is spent, by the times that the device has been opened. The first
// time is for a look, the second for a cold enclave, and one of the later ones is disturbed.
static const int PACE[] = {100, 5000, 100, 90, 110, 3000, 80, 100, 120, 95, 105};

static int device = -1;
static size_t openings;
static uint64_t nanoseconds;

bool trouble(const char *name) {
    const char *chosen = getenv("SGX_MOCK");
    return chosen && strcmp(chosen, name) == 0;
}

void spend(enum cost cost) {
    nanoseconds += (uint64_t)cost * PACE[(openings - 1) % (sizeof PACE / sizeof *PACE)] / 100;
}

static long with_errno(long result) {
    if (result >= 0) {
        return result;
    }
    errno = (int)-result;
    return -1;
}

static int file_with(const char *text) {
    const int file = memfd_create("mock", MFD_CLOEXEC);
    return pwrite(file, text, strlen(text), 0) < 0 ? -1 : file;
}

int open64(const char *path, int flags, ...) {
    if (strcmp(path, "/proc/misc") == 0) {
        return file_with(trouble("container") ? "125 sgx_enclave\n200 tun\n" : "200 tun\n");
    }
    if (strcmp(path, "/dev/sgx_enclave") != 0) {
        va_list rest;
        va_start(rest, flags);
        const mode_t mode = va_arg(rest, mode_t);
        va_end(rest);
        return (int)syscall(SYS_open, path, flags, mode);
    }
    if (trouble("absent") || trouble("container") || trouble("denied")) {
        return (int)with_errno(trouble("denied") ? -EACCES : -ENOENT);
    }
    trap_enclu();
    openings++;
    device = file_with("");
    return device;
}

int close(int file) {
    if (file == device) {
        driver_close();
        device = -1;
    }
    return (int)syscall(SYS_close, file);
}

int ioctl(int file, unsigned long number, ...) {
    va_list rest;
    va_start(rest, number);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return (int)(file == device ? with_errno(driver_ioctl(device, number, argument))
                                : syscall(SYS_ioctl, file, number, argument));
}

void *mmap(void *start, size_t length, int prot, int flags, int file, off_t offset) {
    if (file < 0 || file != device) {
        return (void *)syscall(SYS_mmap, start, length, prot, flags, file, offset);
    }
    return (void *)with_errno(driver_mmap(device, (uint64_t)start, length, prot, flags));
}

// The hook has the kernel read a page through this.
long syscall(long number, ...) {
    long arguments[6];
    va_list rest;
    va_start(rest, number);
    for (int each = 0; each < 6; each++) {
        arguments[each] = va_arg(rest, long);
    }
    va_end(rest);
    if (number == SYS_rt_sigprocmask && page_at(arguments[1])) {
        const bool is_read = !trouble("no-batch") && driver_fault(arguments[1], R, COST_HOST_FAULT);
        return with_errno(is_read ? -EINVAL : -EFAULT);
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}

// The program's own scope stands for the vDSO, and enclu.c has the entry.
void *dlopen(const char *name, int flags) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return real(name && strcmp(name, "linux-vdso.so.1") == 0 ? NULL : name, flags);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    now->tv_sec = (time_t)(nanoseconds / 1000000000);
    now->tv_nsec = (long)(nanoseconds % 1000000000);
    return 0;
}
