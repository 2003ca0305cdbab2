// Streams, descriptors and paths.
#include "common.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/// Larger than the cache, and than what one system call moves.
enum { LARGE = 600 << 10 };

static size_t any_size(void) {
    return below(12) == 0 ? LARGE + below(PAGE) : any_length();
}

static void streams(void) {
    const size_t size = any_size(), each = 1 + below(7), room = size + 9;
    char *data = text_of("abcdefghijklmnopqrstuvwxyz", size), *to = place(room);
    FILE *file = fopen(placed("stream"), placed("w+"));
    MUST(file != NULL);
    SEE(fwrite(data, each, size / each, file)), SEE(fwrite(data, 0, 5, file));
    SEE(fputs(data + size / each * each, file));
    rewind(file);
    SEE(fread(to, each, room / each, file)), SEE(feof(file)), SEE_BYTES(to, room);
    fclose(file);
    SEE(puts(text_of("abc", below(30))));
}

static void lines(void) {
    FILE *file = fopen("lines", "w+");
    MUST(file != NULL);
    for (int i = 0; i < 6; i++) {
        // The wrapper of `fgets` reads 255 bytes at a time.
        fputs(text_of("ab;", below(2) ? any_length() / 8 : 253 + below(4)), file);
        fputc("\n\n\0"[below(3)], file);
    }
    const int room = (int)(2 + (below(2) ? any_length() : 252 + below(5)));
    char *to = place(room);
    rewind(file);
    SEE_AT(fgets(to, 1, file), to), SEE_BYTES(to, room);
    while (fgets(to, room, file) == to) {
        SEE_BYTES(to, room), SEE(ftell(file));
    }
    SEE_BYTES(to, room);

    char **line = NEW(char *);
    size_t *capacity = NEW(size_t);
    *capacity = below(20);
    *line = *capacity ? malloc(*capacity) : NULL;
    rewind(file);
    SEE(getdelim(line, capacity, ';', file)), SEE_TEXT(*line);
    for (ssize_t length; (length = getline(line, capacity, file)) >= 0;) {
        see_bytes(__LINE__, *line, length + 1), SEE(*capacity > (size_t)length);
    }
    free(*line);
    fclose(file);
}

static void descriptors(void) {
    const size_t size = any_size(), room = size + below(600);
    char *data = text_of("abcdefghijklmnopqrstuvwxyz", size), *to = place(room);
    const int file = open(placed("data"), O_RDWR | O_CREAT | O_TRUNC, 0600);
    MUST(file >= 0);
    SEE_CALL(write(file, data, size));
    SEE_CALL(pwrite(file, data, below(size + 1), (off_t)below(300)));
    SEE_CALL(pread(file, to, room, (off_t)below(300))), SEE_BYTES(to, room);
    SEE_CALL(lseek(file, 0, SEEK_CUR)), lseek(file, 0, SEEK_SET);
    errno = EDOM;
    SEE_CALL(read(file, to, room)), SEE(errno), SEE_BYTES(to, room);
    SEE_CALL(pread(file, to, room, -1));
    SEE_CALL(read(-1, to, room)), SEE_CALL(write(-1, data, size)), SEE_BYTES(to, room);

    struct stat *status = NEW(struct stat);
    SEE_CALL(fstat(file, status)), SEE(status->st_size);
    struct flock *lock = NEW(struct flock);
    *lock = (struct flock){.l_type = F_WRLCK};
    SEE_CALL(fcntl(file, F_GETLK, lock)), SEE(lock->l_type);
    close(file);
}

static struct iovec *vector_of(int count, const char *alphabet) {
    struct iovec *parts = ARRAY(struct iovec, count);
    for (int i = 0; i < count; i++) {
        const size_t size = i == 1 ? any_size() : any_length();
        parts[i] = (struct iovec){text_of(alphabet, size), size};
    }
    return parts;
}

static void see_vector(int line, const struct iovec *parts, int count) {
    for (int i = 0; i < count; i++) {
        see_bytes(line, (char *)parts[i].iov_base - MARGIN, parts[i].iov_len + MARGINS);
    }
}

static void vectors(void) {
    const int sent = (int)below(12), wanted = (int)below(12);
    struct iovec *from = vector_of(sent, "abcdefgh"), *to = vector_of(wanted, "-");
    const int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    MUST(file >= 0);
    SEE_CALL(writev(file, from, sent));
    SEE_CALL(pwritev(file, from, sent, (off_t)below(300)));
    SEE_CALL(preadv(file, to, wanted, (off_t)below(300))), see_vector(__LINE__, to, wanted);
    lseek(file, 0, SEEK_SET);
    SEE_CALL(readv(file, to, wanted)), see_vector(__LINE__, to, wanted);
    SEE_CALL(pwritev2(file, from, sent, -1, 0)), SEE_CALL(lseek(file, 0, SEEK_CUR));
    SEE_CALL(writev(file, from, -1 - sent)), SEE_CALL(readv(-1, to, wanted));
    close(file);
}

static void pipes(void) {
    int *ends = ARRAY(int, 2), *waiting = NEW(int);
    MUST(pipe(ends) == 0);
    const size_t size = 1 + any_length() / 4;
    char *to = place(LARGE);
    SEE_CALL(write(ends[1], text_of("abc", size), size));
    SEE_CALL(ioctl(ends[0], FIONREAD, waiting)), SEE(*waiting);
    // It must not wait for the rest.
    SEE_CALL(read(ends[0], to, LARGE)), SEE_BYTES(to, size);
    close(ends[0]);
    close(ends[1]);
}

static void paths(void) {
    char *target = text_of("abc", 1 + below(200)), *name = placed("link");
    char *to = place(PATH_MAX), *here = getcwd(NULL, 0);
    SEE_CALL(symlink(target, name));
    SEE_CALL(readlink(name, to, 1 + below(300))), SEE_BYTES(to, 300);
    SEE_CALL(stat(name, NEW(struct stat))), SEE_CALL(unlink(name));
    SEE_CALL(readlink(name, to, 300)), SEE_BYTES(to, 300);
    SEE_AT(getcwd(to, 2), to), SEE(errno);
    SEE_AT(getcwd(to, PATH_MAX), to), SEE(strcmp(to, here));
    SEE_AT(realpath(placed("."), to), to), SEE(strcmp(to, here));
    free(here);

    char *pattern = placed("madeXXXXXX");
    SEE_CALL(close(mkstemp(pattern))), SEE_CALL(unlink(pattern));
}

static void processes(void) {
    char **words = ARRAY(char *, 4), **environment = ARRAY(char *, 2);
    words[0] = placed("sh"), words[1] = placed("-c"), words[2] = placed("exit $N"), words[3] = NULL;
    environment[0] = placed("N=7"), environment[1] = NULL;
    pid_t *child = NEW(pid_t);
    int *status = NEW(int);
    MUST(posix_spawn(child, placed("/bin/sh"), NULL, NULL, words, environment) == 0);
    SEE(waitpid(*child, status, 0) == *child), SEE(*status);
    if (fork() == 0) {
        execle(placed("/bin/sh"), words[0], words[1], words[2], NULL, environment);
        _exit(1);
    }
    SEE(wait(status) > 0), SEE(*status);
}

static void everything(void) {
    streams();
    lines();
    descriptors();
    vectors();
    pipes();
    paths();
    if (below(10) == 0) {
        processes();
    }
}

int main(int count, char **arguments) {
    MUST(count == 2);
    return repeat(arguments, 60, everything);
}
