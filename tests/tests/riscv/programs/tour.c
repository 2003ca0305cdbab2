/* Makes many system calls, good and bad, and prints what each gives. Linux and an enclave must
 * print the same. It needs an empty current folder, and a line on its standard input. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long)(call)))
#define PAGE 4096L
#define MIB (1L << 20)
#define RW (PROT_READ | PROT_WRITE)

static char sparse[256 * MIB];
static _Thread_local int local = 7;
static void *volatile nowhere = (void *)PAGE;

static long show(const char *call, long result) {
    printf("%s = %ld, %s\n", call, result, result < 0 ? strerror(errno) : "ok");
    return result;
}

static long digest(const void *bytes, size_t length) {
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum = sum * 31 + ((const unsigned char *)bytes)[i];
    }
    return sum;
}

static char *zeros(void *address, long length, int prot, int flags) {
    return mmap(address, length, prot, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void describe(const char *path) {
    struct stat status;
    if (show(path, lstat(path, &status)) == 0) {
        printf("mode %o, %ld links, %ld bytes\n", status.st_mode, (long)status.st_nlink,
               S_ISDIR(status.st_mode) ? 0 : (long)status.st_size);
    }
}

static void contents(void) {
    static char out[100003], in[sizeof out + 100];
    for (size_t i = 0; i < sizeof out; i++) {
        out[i] = (char)(i * i >> 3);
    }
    int file = (int)SHOW(open("data", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(open("data", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(write(file, out, sizeof out));
    SHOW(pread(file, in + 1, sizeof in - 1, 0));
    SHOW(digest(in, sizeof in));
    SHOW(lseek(file, -10, SEEK_END));
    SHOW(lseek(file, -1, SEEK_SET));
    SHOW(read(file, nowhere, 5));
    SHOW(write(file, nowhere, 5));
    SHOW(read(file, in, 100));
    SHOW(read(file, in, 100));
    struct iovec parts[] = {{out, 3}, {NULL, 0}, {out + 7, 40000}, {out, 1}};
    SHOW(pwritev(file, parts, 4, 5));
    struct iovec room[] = {{in, 20001}, {in + 30000, 30000}};
    SHOW(lseek(file, 0, SEEK_SET));
    SHOW(readv(file, room, 2));
    SHOW(digest(in, sizeof in));
    SHOW(ftruncate(file, 3 * PAGE + 9));
    SHOW(fsync(file));

    char *map = mmap(NULL, 3 * PAGE, RW, MAP_PRIVATE, file, PAGE);
    SHOW(digest(map, 3 * PAGE));
    map[0]++;
    SHOW(pread(file, in, 1, PAGE) == 1 && in[0] != map[0]);
    SHOW(munmap(map, 3 * PAGE));

    struct flock lock = {.l_type = F_WRLCK, .l_start = 10, .l_len = 5};
    SHOW(fcntl(file, F_SETLK, &lock));
    SHOW(fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);
    SHOW(flock(file, LOCK_EX | LOCK_NB));
    int other = (int)SHOW(open("data", O_WRONLY | O_APPEND | O_CLOEXEC));
    SHOW(flock(other, LOCK_SH | LOCK_NB));
    SHOW(read(other, in, 1));
    SHOW(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, other, 0));
    SHOW(fcntl(other, F_GETFL) & (O_ACCMODE | O_APPEND));
    SHOW(fcntl(other, F_GETFD));
    SHOW(fcntl(other, F_DUPFD, 50));
    SHOW(dup2(file, 50));
    SHOW(lseek(50, 77, SEEK_SET) == lseek(file, 0, SEEK_CUR));
    SHOW(isatty(50));
    SHOW(close(50) | close(other) | close(file));
    SHOW(close(file));
}

static void folders(void) {
    char here[PAGE], text[PAGE];
    SHOW(getcwd(here, sizeof here) != NULL);
    SHOW(umask(027));
    SHOW(mkdir("a folder/", 0777));
    SHOW(mkdir("a folder", 0777));
    SHOW(mkdir("none/inner", 0777));
    SHOW(link("data", "a folder/\xff\n"));
    SHOW(symlink("../data", "a folder/link"));
    SHOW(readlink("a folder/link", text, 4));
    SHOW(readlink("data", text, sizeof text));
    SHOW(rmdir("a folder"));
    SHOW(unlink("a folder"));
    SHOW(chdir("data"));
    SHOW(chdir("a folder"));
    SHOW(getcwd(text, 2) == NULL && errno == ERANGE);
    puts(getcwd(text, sizeof text) + strlen(here));
    SHOW(chmod("link", 0604));
    SHOW(access("link", R_OK | W_OK));
    SHOW(access("link", X_OK));
    SHOW(truncate("link", 12));
    SHOW(open("link", O_RDONLY | O_NOFOLLOW));
    SHOW(open("", O_RDONLY));
    SHOW(open(nowhere, O_RDONLY));
    struct stat status;
    SHOW(utimensat(AT_FDCWD, "link", (struct timespec[]){{1, 2}, {3, 4}}, 0));
    SHOW(stat("../data", &status) == 0 ? status.st_mtim.tv_sec * 10 + status.st_mtim.tv_nsec : 0);
    for (int i = 0; i < 300; i++) {
        snprintf(text, sizeof text, "a file with a rather long name, number %d", i);
        close(creat(text, 0666));
    }
    struct dirent **entries;
    long count = SHOW(scandir(".", &entries, NULL, alphasort));
    for (long i = 0; i < count; i += i < 3 || i > count - 4 ? 1 : 99) {
        printf("type %d ", entries[i]->d_type);
        describe(entries[i]->d_name);
    }
    SHOW(chdir(here));
    SHOW(renameat2(AT_FDCWD, "data", AT_FDCWD, "a folder/link", RENAME_NOREPLACE));
    SHOW(rename("data", "a folder/moved"));
    describe("data");
    describe("a folder/moved");
}

static long recurse(long depth) {
    volatile char frame[1000];
    frame[0] = (char)(depth & 1);
    return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

static void memory(void) {
    sparse[sizeof sparse - 1] = 1;
    SHOW(digest(sparse + sizeof sparse - MIB, MIB) + local);
    SHOW(recurse(7000));

    char *held = zeros(NULL, 64L << 30, PROT_NONE, MAP_NORESERVE), *inside = held + (33L << 30);
    SHOW(mprotect(inside, 8 * PAGE, RW));
    memset(inside, 5, 8 * PAGE);
    SHOW(madvise(inside + PAGE, PAGE, MADV_DONTNEED));
    SHOW(zeros(inside + 3 * PAGE, PAGE, RW, MAP_FIXED) - inside);
    SHOW(zeros(inside, PAGE, RW, MAP_FIXED_NOREPLACE));
    SHOW(digest(inside, 8 * PAGE));
    SHOW(mremap(inside + 4 * PAGE, 4 * PAGE, 9 * PAGE, 0));
    char *moved = mremap(inside + 4 * PAGE, 4 * PAGE, 9 * PAGE, MREMAP_MAYMOVE);
    SHOW(digest(moved, 9 * PAGE));
    SHOW(mprotect(inside, 8 * PAGE, RW));
    SHOW(munmap(inside + 1, PAGE));
    SHOW(munmap(held, 64L << 30));
    SHOW(zeros(NULL, 0, RW, 0));
    SHOW(zeros(NULL, 1L << 60, RW, 0));

    /* Enough separate runs to make the runtime's tables grow several times. */
    char *comb = zeros(NULL, 6000 * PAGE, RW, 0);
    for (long i = 0; i < 6000; i += 2) {
        comb[i * PAGE] = (char)i;
        mprotect(comb + i * PAGE, PAGE, PROT_READ);
    }
    long sum = 0;
    for (long i = 0; i < 6000; i++) {
        sum += (unsigned char)comb[i * PAGE];
    }
    SHOW(sum + munmap(comb, 6000 * PAGE));

    char *grown = NULL;
    for (long size = 100; size < 8 * MIB; size *= 3) {
        char *larger = realloc(grown, size);
        if (!larger) {
            abort();
        }
        grown = larger;
        memset(grown + size / 3, (int)size, size - size / 3);
    }
    SHOW(digest(grown + 100, MIB));
    free(grown);

    /* li a0, 42; ret */
    static const uint32_t code[] = {0x02a00513, 0x00008067};
    char *page = memcpy(zeros(NULL, PAGE, RW, 0), code, sizeof code);
    SHOW(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
    __builtin___clear_cache(page, page + sizeof code);
    SHOW(((int (*)(void))page)());
}

static long nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void waiting(void) {
    const struct timespec moment = {0, 20000000};
    long start = nanoseconds(CLOCK_MONOTONIC);
    int word = 1;
    SHOW(nanosleep(&moment, NULL));
    SHOW(nanosleep(&(struct timespec){0, -1}, NULL));
    SHOW(poll(NULL, 0, 20));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &moment));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
    SHOW(nanoseconds(CLOCK_MONOTONIC) - start >= 3 * moment.tv_nsec);
    SHOW(time(NULL) > 1700000000);
    struct pollfd files[] = {{1, POLLOUT, 0}, {-1, POLLIN, 0}, {99, POLLIN, 0}};
    SHOW(poll(files, 3, -1));
    printf("%x %x %x\n", files[0].revents, files[1].revents, files[2].revents);
}

static void ignore(int signal) {
    (void)signal;
}

static void process(void) {
    struct utsname system;
    struct rlimit limit;
    SHOW(uname(&system));
    printf("%s %s\n", system.sysname, system.machine);
    SHOW(getrlimit(RLIMIT_STACK, &limit) == 0 ? limit.rlim_cur : 0);
    SHOW(sysconf(_SC_PAGESIZE));
    SHOW(signal(SIGINT, ignore) == SIG_DFL && signal(SIGINT, SIG_IGN) == ignore);
    SHOW(signal(SIGKILL, ignore));
    SHOW(raise(SIGINT) | raise(SIGCHLD));
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    SHOW(sigprocmask(SIG_BLOCK, &set, NULL) | raise(SIGTERM));
    SHOW(sigpending(&set) == 0 && sigismember(&set, SIGTERM));
}

int main(int argc, char **argv) {
    char line[100];
    for (int i = 1; i < argc; i++) {
        printf("argument %ld\n", digest(argv[i], strlen(argv[i]) + 1));
    }
    printf("%s %s", getenv("GREETING"), fgets(line, sizeof line, stdin));
    contents();
    folders();
    memory();
    waiting();
    process();
    fprintf(stderr, "%.10f\n", 22.0 / (argc + 3));
    return 42;
}
