/* Random operations on one file, by every road. It prints all that it sees, so that a plain build
 * and an encrypted one can be compared. */
#include "check.h"
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { DESCRIPTORS = 4, MAPS = 3, LONGEST = 20000, LARGEST = 600000 };

static const char *const names[] = {"one.db", "two.db"};
static int name;
static int descriptors[DESCRIPTORS];
static struct {
    unsigned char *bytes;
    size_t offset, size;
    int writes;
} maps[MAPS];
static unsigned char buffer[LONGEST];
static uint64_t state;

static size_t below(size_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return limit == 0 ? 0 : (size_t)(state >> 33) % limit;
}

/* The edges of pages come up often. */
static size_t amount(size_t limit) {
    size_t any = below(limit);
    size_t edge = any / PAGE * PAGE + below(3);
    return below(2) == 0 || edge >= limit || edge == 0 ? any : edge - 1;
}

static size_t invent(unsigned char *to, size_t size) {
    size_t first = below(256);
    for (size_t i = 0; i < size; i++) {
        to[i] = (unsigned char)(first + i * 7 + i / 251);
    }
    return size;
}

static void show(const char *what, long result, const unsigned char *bytes) {
    unsigned sum = 0;
    for (long i = 0; bytes != NULL && i < result; i++) {
        sum = sum * 31 + bytes[i];
    }
    printf("%s %ld %d %x\n", what, result, result < 0 ? errno : 0, sum);
}

static size_t file_size(void) {
    struct stat by_name;
    struct stat by_descriptor;
    CHECK(stat(names[name], &by_name) == 0 && fstat(descriptors[0], &by_descriptor) == 0);
    CHECK(by_name.st_size == by_descriptor.st_size);
    return (size_t)by_name.st_size;
}

static void reopen(int which) {
    static const int modes[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_RDWR | O_APPEND};
    int other = descriptors[below(DESCRIPTORS)];
    if (below(3) == 0) {
        CHECK(dup2(other, descriptors[which]) == descriptors[which]);
        return;
    }
    int mode = modes[below(5)];
    mode |= mode != O_RDONLY && below(30) == 0 ? O_TRUNC : 0;
    int old = descriptors[which];
    if (below(3) == 0) {
        descriptors[which] = dup(other);
        CHECK(close(old) == 0);
    } else {
        CHECK(close(old) == 0);
        descriptors[which] = open(names[name], mode);
    }
    show("open", descriptors[which], NULL);
    show("flags", fcntl(descriptors[which], F_GETFL) & (O_ACCMODE | O_APPEND), NULL);
}

static void use_descriptor(int descriptor) {
    size_t size = amount(LONGEST);
    off_t at = (off_t)amount(LARGEST);
    struct iovec parts[] = {{buffer, size / 3}, {NULL, 0}, {buffer + size / 3, size - size / 3}};
    switch (below(10)) {
    case 0:
        show("read", read(descriptor, buffer, size), buffer);
        break;
    case 1:
        show("pread", pread(descriptor, buffer, size, at), buffer);
        break;
    case 2:
        show("readv", readv(descriptor, parts, 3), buffer);
        break;
    case 3:
        show("write", write(descriptor, buffer, invent(buffer, size)), NULL);
        break;
    case 4:
        show("pwrite", pwrite(descriptor, buffer, invent(buffer, size), at), NULL);
        break;
    case 5:
        invent(buffer, size);
        show("pwritev", pwritev(descriptor, parts, 3, at), NULL);
        break;
    case 6:
        show("lseek", lseek(descriptor, at - LARGEST / 2, (int)below(3)), NULL);
        break;
    case 7:
        show("ftruncate", ftruncate(descriptor, at), NULL);
        break;
    case 8:
        show("fallocate", posix_fallocate(descriptor, at, (off_t)size), NULL);
        break;
    default:
        show("fsync", below(4) == 0 ? fsync(descriptor) : 0, NULL);
    }
}

static void remap(int which, int descriptor) {
    if (maps[which].bytes != NULL && below(2) == 0) {
        size_t size = amount(LARGEST) + 1;
        maps[which].bytes = mremap(maps[which].bytes, maps[which].size, size, MREMAP_MAYMOVE);
        maps[which].size = size;
        CHECK(maps[which].bytes != MAP_FAILED);
        return;
    }
    CHECK(maps[which].bytes == NULL || munmap(maps[which].bytes, maps[which].size) == 0);
    maps[which].writes = below(3) != 0;
    maps[which].offset = below(20) * PAGE;
    maps[which].size = amount(LARGEST) + 1;
    int access = PROT_READ | (maps[which].writes ? PROT_WRITE : 0);
    int kind = maps[which].writes || below(2) == 0 ? MAP_SHARED : MAP_PRIVATE;
    void *bytes = mmap(NULL, maps[which].size, access, kind, descriptor, (off_t)maps[which].offset);
    show("mmap", bytes == MAP_FAILED ? -1 : 0, NULL);
    maps[which].bytes = bytes == MAP_FAILED ? NULL : bytes;
}

static void use_map(int which) {
    size_t size = file_size();
    if (maps[which].bytes == NULL || size <= maps[which].offset) {
        return;
    }
    size -= maps[which].offset;
    size = size < maps[which].size ? size : maps[which].size;
    size_t start = amount(size);
    size_t count = amount(size - start + 1);
    unsigned char *bytes = maps[which].bytes + start;
    if (maps[which].writes && below(2) == 0) {
        invent(bytes, count);
    } else if (below(8) == 0) {
        show("msync", msync(maps[which].bytes, size, below(2) ? MS_SYNC : MS_ASYNC), NULL);
    } else {
        show("mapped", (long)count, bytes);
    }
}

/* The first page is changed privately, and the second through a descriptor. */
static void use_private_map(int descriptor) {
    unsigned char *bytes = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    if (bytes != MAP_FAILED && file_size() >= 3 * PAGE) {
        show("private", 3 * PAGE, bytes);
        invent(bytes + 5, 100);
        show("pwrite", pwrite(descriptor, buffer, invent(buffer, PAGE), 2000), NULL);
        bytes = mremap(bytes, 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE);
        show("private", 3 * PAGE, bytes);
        CHECK(madvise(bytes, PAGE, MADV_DONTNEED) == 0);
        show("private", 3 * PAGE, bytes);
        CHECK(munmap(bytes + 3 * PAGE, PAGE) == 0);
    }
    CHECK(bytes == MAP_FAILED || munmap(bytes, 3 * PAGE) == 0);
}

static void use_stream(void) {
    static const char *const modes[] = {"r", "rb+", "a", "a+"};
    const char *mode = modes[below(4)];
    FILE *stream = below(2) ? fopen(names[name], mode) : fdopen(open(names[name], O_RDWR), mode);
    CHECK(stream != NULL);
    show("fileno", fileno(stream), NULL);
    for (size_t steps = below(6); steps > 0; steps--) {
        CHECK(fseek(stream, (long)amount(LARGEST), SEEK_SET) == 0);
        if (mode[0] == 'r' && mode[1] == 'b' && below(2) == 0) {
            show("fwrite", (long)fwrite(buffer, 1, invent(buffer, amount(LONGEST)), stream), NULL);
        } else if (mode[0] == 'a') {
            show("fprintf", fprintf(stream, "line %zu\n", steps), NULL);
        } else {
            show("fread", (long)fread(buffer, 1, amount(LONGEST), stream), buffer);
        }
        show("ftell", ftell(stream), NULL);
    }
    CHECK(fclose(stream) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    state = strtoull(argv[1], NULL, 10);
    for (int i = 0; i < DESCRIPTORS; i++) {
        descriptors[i] = open(names[0], O_RDWR | O_CREAT, 0600);
        CHECK(descriptors[i] >= 0);
    }
    for (long steps = strtol(argv[2], NULL, 10); steps > 0; steps--) {
        int descriptor = descriptors[below(DESCRIPTORS)];
        size_t choice = below(100);
        if (choice < 45) {
            use_descriptor(descriptor);
        } else if (choice < 80) {
            use_map((int)below(MAPS));
        } else if (choice < 88) {
            remap((int)below(MAPS), descriptor);
        } else if (choice < 92) {
            reopen((int)below(DESCRIPTORS));
        } else if (choice < 95) {
            use_private_map(descriptor);
        } else if (choice < 99) {
            use_stream();
        } else {
            CHECK(rename(names[name], names[!name]) == 0);
            name = !name;
        }
        show("size", (long)file_size(), NULL);
    }
    /* Nothing is closed or synced: the exit must do it. */
    return rename(names[name], "last.db");
}
