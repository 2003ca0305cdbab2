/* What differs in an enclave. Each check that fails is printed.
 *
 * `inside key M R` prints the sealing key of those versions instead, `inside random` some bytes
 * from /dev/urandom, and `inside load FILE` whether that library can be loaded. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <ringfort_enclave.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))
#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ZEROS (MAP_PRIVATE | MAP_ANONYMOUS)

static int failures;

static void check(int holds, const char *condition) {
    if (!holds) {
        printf("false: %s\n", condition);
        failures++;
    }
}

static int print(const uint8_t bytes[32]) {
    for (int i = 0; i < 32; i++) {
        printf("%02x", bytes[i]);
    }
    return puts("") < 0;
}

static void *thread(void *nothing) {
    return nothing;
}

static void handler(int signal) {
    (void)signal;
}

static void what_is_missing(void) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, thread, NULL) == ENOSYS);
    FAILS(fork(), ENOSYS);
    FAILS(execl("/bin/true", "true", NULL), ENOSYS);
    FAILS(socket(AF_UNIX, SOCK_STREAM, 0), ENOSYS);
    CHECK(signal(SIGUSR1, handler) == SIG_DFL);
    FAILS(raise(SIGUSR1), ENOSYS);
}

static void what_the_host_cannot_add(const char *self) {
    int file = open(self, O_RDONLY);
    CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
    FAILS(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0), EPERM);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), ENODEV);
    CHECK(getauxval(AT_SECURE) == 1 && getenv("GCONV_PATH") == NULL);
    FAILS(open("/proc/self/mem", O_RDWR), EACCES);
}

static void mappings(void) {
    const long length = 1000 * PAGE;
    char *pages = mmap(NULL, length, RW, ZEROS, -1, 0), *last = pages + length - PAGE;
    CHECK(ringfort_verify_mapping(pages, length, RW) == 0);
    FAILS(ringfort_verify_mapping(pages, length, PROT_READ), EACCES);
    FAILS(ringfort_verify_mapping(pages + 1, PAGE, RW), EINVAL);
    FAILS(ringfort_verify_mapping((void *)(3L << 36), PAGE, RW), ENOMEM);
    CHECK(ringfort_verify_mapping((void *)((long)print & -PAGE), 1, PROT_READ | PROT_EXEC) == 0);

    CHECK(madvise(pages, length, MADV_DONTNEED) == 0);
    CHECK(ringfort_pin_mapping(pages + PAGE, length - PAGE, RW) == 0);
    *last = 9;
    FAILS(munmap(pages, length), EPERM);
    FAILS(mprotect(last, PAGE, PROT_READ), EPERM);
    FAILS(madvise(last, PAGE, MADV_DONTNEED), EPERM);
    FAILS(mmap(last, PAGE, RW, ZEROS | MAP_FIXED, -1, 0), EPERM);
    FAILS(mremap(last, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EPERM);
    CHECK(*last == 9 && munmap(pages, PAGE) == 0);
}

int main(int argc, char **argv) {
    uint8_t bytes[32] = {0};
    struct ringfort_versions versions = {0, 0};
    if (argc == 4) {
        versions.monitor = (uint8_t)strtol(argv[2], NULL, 10);
        versions.runtime = (uint8_t)strtol(argv[3], NULL, 10);
        return ringfort_sealing_key(versions, bytes) == 0 ? print(bytes)
                                                          : puts(strerror(errno)) < 0;
    }
    if (argc == 3) {
        return puts(dlopen(argv[2], RTLD_NOW) ? "loaded" : dlerror()) < 0;
    }
    if (argc == 2) {
        FILE *random = fopen("/dev/urandom", "rb");
        return !random || fread(bytes, sizeof bytes, 1, random) != 1 || print(bytes);
    }
    what_is_missing();
    what_the_host_cannot_add(argv[0]);
    mappings();
    FAILS(ringfort_report(bytes, bytes, bytes, sizeof bytes), ERANGE);
    FAILS(ringfort_lock_cache(1), ENODEV);
    FAILS(ringfort_unlock_cache(), ENODEV);
    printf("%d failures\n", failures);
    return failures != 0;
}
