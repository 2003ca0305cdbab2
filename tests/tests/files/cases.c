/* What programs do with files, one case at a time. The file is `data.db`. */
#include "check.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static const char secret[] = "a secret that the disk must not see";

static int opened(int flags) {
    int descriptor = open("data.db", flags, 0600);
    if (descriptor < 0) {
        perror("open");
        exit(3);
    }
    return descriptor;
}

static void *mapped(int descriptor, size_t size, int access) {
    void *bytes = mmap(NULL, size, access, MAP_SHARED, descriptor, 0);
    CHECK(bytes != MAP_FAILED);
    return bytes;
}

static void *new_mapping(size_t size) {
    int descriptor = opened(O_RDWR | O_CREAT);
    CHECK(ftruncate(descriptor, (off_t)size) == 0);
    void *bytes = mapped(descriptor, size, PROT_READ | PROT_WRITE);
    CHECK(close(descriptor) == 0);
    return bytes;
}

static void succeeds(pid_t child) {
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void append(void) {
    FILE *stream = fopen("data.db", "a");
    CHECK(stream != NULL && fputs(secret, stream) >= 0);
    /* The library flushes it, after the stores have closed. */
}

static void cat(void) {
    int descriptor = opened(O_RDONLY);
    char bytes[1000];
    for (ssize_t count = 0; (count = read(descriptor, bytes, sizeof bytes)) > 0;) {
        CHECK(write(1, bytes, (size_t)count) == count);
    }
}

static void write_by_every_road(void) {
    memcpy(new_mapping(PAGE), secret, sizeof secret);
    CHECK(pwrite(opened(O_WRONLY), secret, sizeof secret, 2 * PAGE) == sizeof secret);
    append();
}

static void sync_and_die(void) {
    char *bytes = new_mapping(2 * PAGE);
    bytes[0] = 'm';
    CHECK(msync(bytes, PAGE, MS_SYNC) == 0);
    bytes[1] = 'f';
    CHECK(fsync(opened(O_RDONLY)) == 0);
    bytes[2] = 'x';
    CHECK(pwrite(opened(O_WRONLY | O_DSYNC), "d", 1, 2) == 1);
    CHECK(raise(SIGKILL) == 0);
}

static void print_root(void) {
    unsigned char root[32];
    CHECK(ringfort_file_root(opened(O_RDONLY), root) == 0);
    for (size_t i = 0; i < sizeof root; i++) {
        printf("%02x", root[i]);
    }
}

static void pin_and_change(void) {
    unsigned char root[32];
    int descriptor = opened(O_RDWR | O_CREAT);
    CHECK(ringfort_file_root(descriptor, root) == 0 && ringfort_file_pin("./data.db", root) == 0);
    CHECK(link("data.db", "same.db") == 0 && write(descriptor, "x", 1) == 1);
    CHECK(close(descriptor) == 0 && close(opened(O_RDONLY)) == 0);
    CHECK(ringfort_file_pin("plain.txt", root) == -1 && errno == EINVAL);
    CHECK(ringfort_file_root(1, root) == -1 && errno == EINVAL);
    CHECK(write(1, "followed", 8) == 8);
    CHECK(ringfort_file_pin("same.db", root) == 0);
    open("same.db", O_RDONLY);
}

static size_t give_key(const char *path, unsigned char key[32], void *context) {
    CHECK(path[0] == '/' && strcmp(strrchr(path, '/'), "/data.db") == 0);
    memcpy(key, context, 16);
    return 16;
}

static void cat_with_callback(void) {
    ringfort_file_keys(give_key, memset(paged(16), 0x11, 16));
    cat();
}

static void second_process(void) {
    int descriptor = opened(O_RDWR | O_CREAT);
    char *bytes = new_mapping(PAGE);
    bytes[0] = 'p';
    pid_t child = fork();
    if (child == 0) {
        CHECK(write(descriptor, "c", 1) == -1 && errno == EBUSY);
        CHECK(open("data.db", O_RDWR) == -1 && errno == EBUSY);
        CHECK(open("data.db", O_RDONLY) == -1 && errno == EBUSY);
        CHECK(munmap(bytes, PAGE) == 0);
        exit(close(descriptor));
    }
    succeeds(child);
    CHECK(munmap(bytes, PAGE) == 0 && close(descriptor) == 0);

    bytes = mapped(opened(O_RDONLY), PAGE, PROT_READ);
    CHECK(bytes[0] == 'p');
    child = fork();
    if (child == 0) {
        CHECK(bytes[0] == 'p' && bytes[1] == 0);
        exit(0);
    }
    succeeds(child);
    CHECK(write(opened(O_RDWR), "w", 1) == 1 && bytes[0] == 'w');
}

static void become_a_daemon(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        int descriptor = opened(O_WRONLY | O_CREAT);
        CHECK(write(descriptor, "before ", 7) == 7 && daemon(1, 1) == 0);
        CHECK(write(descriptor, "after", 5) == 5);
        quick_exit(0);
    }
    char none = 0;
    CHECK(close(ends[1]) == 0 && read(ends[0], &none, 1) == 0);
}

static void full_disk(void) {
    static char block[100000];
    struct rlimit limit = {MIB, MIB};
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &limit) == 0);
    int descriptor = opened(O_WRONLY | O_APPEND);
    for (int i = 0; write(descriptor, block, sizeof block) > 0; i++) {
        CHECK(i < 20);
    }
    CHECK(errno == EFBIG);
}

static void *fill_part(void *part) {
    for (size_t round = 1; round <= 4; round++) {
        fill(part, MIB, round);
        CHECK(msync(part, MIB, MS_ASYNC) == 0 && is_filled(part, MIB, round));
    }
    return NULL;
}

static void threads(void) {
    char *bytes = new_mapping(4 * MIB);
    pthread_t workers[4];
    for (size_t i = 0; i < 4; i++) {
        CHECK(pthread_create(&workers[i], NULL, fill_part, bytes + i * MIB) == 0);
    }
    for (size_t i = 0; i < 4; i++) {
        CHECK(pthread_join(workers[i], NULL) == 0);
    }
    CHECK(munmap(bytes, 4 * MIB) == 0 && ringfort_stat("file", "evictions") > 1000);
    bytes = mapped(opened(O_RDONLY), 4 * MIB, PROT_READ);
    for (size_t i = 0; i < 4; i++) {
        CHECK(is_filled((size_t *)(bytes + i * MIB), MIB, 4));
    }
}

static void side_doors(void) {
    int descriptor = opened(O_RDWR | O_CREAT);
    CHECK(write(descriptor, "kept", 4) == 4);
    CHECK(syscall(SYS_write, descriptor, secret, sizeof secret) == -1 && errno == EBADF);
    CHECK(sendfile(1, descriptor, NULL, 4) == -1 && errno == EINVAL);
    CHECK(rename("data.db", "data.txt") == -1 && errno == EXDEV);
    CHECK(close(creat("plain.txt", 0600)) == 0);
    CHECK(rename("plain.txt", "data.db") == -1 && errno == EXDEV);
    CHECK(freopen("data.db", "w", stdin) == NULL && errno == ENOTSUP);
    CHECK(mkfifo("pipe.db", 0600) == 0 && open("pipe.db", O_RDWR) == -1);
    CHECK(mkdir("folder.db", 0700) == 0 && open("folder.db", O_RDONLY) >= 0);

    char temporary[] = "XXXXXX.db";
    CHECK(write(mkstemps(temporary, 3), secret, sizeof secret) == sizeof secret);
    CHECK(rename(temporary, "temporary.db") == 0);
    /* As a daemon does. */
    char *bytes = mapped(descriptor, PAGE, PROT_READ | PROT_WRITE);
    closefrom(3);
    bytes[0] = 'K';
    _exit(0);
}

static void write_read_only(void) {
    volatile char *bytes = mapped(opened(O_RDONLY), PAGE, PROT_READ);
    bytes[1] = bytes[0];
}

static void read_past_the_end(void) {
    printf("%d", ((char *)mapped(opened(O_RDONLY), 2 * PAGE, PROT_READ))[PAGE]);
}

static void read_unmapped(void) {
    volatile char *bytes = new_mapping(3 * PAGE);
    CHECK(bytes[PAGE] == 0 && munmap((char *)bytes + PAGE, PAGE) == 0 && bytes[2 * PAGE] == 0);
    printf("%d", bytes[PAGE]);
}

static void make(const char *directory, const char *path) {
    int descriptor = openat(open(directory, O_RDONLY), path, O_WRONLY | O_CREAT, 0600);
    CHECK(write(descriptor, secret, sizeof secret) == sizeof secret && close(descriptor) == 0);
}

int main(int argc, char **argv) {
    CASE(append)
    CASE(cat)
    CASE(write_by_every_road)
    CASE(sync_and_die)
    CASE(print_root)
    CASE(pin_and_change)
    CASE(cat_with_callback)
    CASE(second_process)
    CASE(become_a_daemon)
    CASE(full_disk)
    CASE(threads)
    CASE(side_doors)
    CASE(write_read_only)
    CASE(read_past_the_end)
    CASE(read_unmapped)
    CHECK(argc == 3);
    make(argv[1], argv[2]);
    return 0;
}
