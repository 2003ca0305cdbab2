/* A file-backed store that survives damage: each page is kept twice, with a checksum.
 *
 * It encrypts nothing, and makes no promise about crashes. The file starts with its size. */
#include <errno.h>
#include <ringfort/format.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { PAGE = 4096, COPIES = 2 };

struct record {
    unsigned char bytes[PAGE];
    uint64_t checksum; /* Zero for a page of zeros, so that holes are sound. */
};

struct file {
    const struct ringfort_host *host;
    int descriptor;
    uint64_t size;
};

static off_t place(uint64_t page, int copy) {
    return (off_t)(sizeof(uint64_t) + (page * COPIES + copy) * sizeof(struct record));
}

static uint64_t checksum(const struct record *record) {
    return crc32(UINT32_MAX, record->bytes, PAGE) ^ UINT32_MAX;
}

static int put(const struct file *file, const void *bytes, size_t size, off_t at) {
    ssize_t written = pwrite(file->descriptor, bytes, size, at);
    if (written < 0) {
        return errno;
    }
    return (size_t)written < size ? ENOSPC : 0;
}

static int load(const struct file *file, uint64_t page, struct record *record) {
    for (int copy = 0; copy < COPIES; copy++) {
        memset(record, 0, sizeof *record);
        if (pread(file->descriptor, record, sizeof *record, place(page, copy)) >= 0 &&
            record->checksum == checksum(record)) {
            return 0;
        }
    }
    return EIO;
}

/* Replaces some bytes of one page. */
static int edit(const struct file *file, uint64_t offset, const void *from, size_t size) {
    struct record record;
    int error = load(file, offset / PAGE, &record);
    memcpy(record.bytes + offset % PAGE, from, size);
    record.checksum = checksum(&record);
    for (int copy = 0; copy < COPIES && error == 0; copy++) {
        error = put(file, &record, sizeof record, place(offset / PAGE, copy));
    }
    return error;
}

static size_t piece(uint64_t offset, size_t size) {
    return size < PAGE - offset % PAGE ? size : PAGE - offset % PAGE;
}

static int mirror_open(const struct ringfort_opening *opening, void **opened) {
    struct file found = {opening->host, opening->descriptor, 0};
    if (pread(found.descriptor, &found.size, sizeof found.size, 0) < 0) {
        return errno;
    }
    *opened = found.host->trusted_alloc(sizeof found);
    if (*opened == NULL) {
        return ENOMEM;
    }
    *(struct file *)*opened = found;
    return 0;
}

static uint64_t mirror_size(void *file) {
    return ((struct file *)file)->size;
}

static int mirror_read(void *file, uint64_t offset, void *to, size_t size) {
    for (size_t done = 0, step = 0; done < size; done += step) {
        struct record record;
        if (load(file, (offset + done) / PAGE, &record) != 0) {
            return EIO;
        }
        step = piece(offset + done, size - done);
        memcpy((char *)to + done, record.bytes + (offset + done) % PAGE, step);
    }
    return 0;
}

static int mirror_resize(void *opened, uint64_t size) {
    static const unsigned char zeros[PAGE];
    struct file *file = opened;
    int error = size < file->size ? edit(file, size, zeros, piece(size, PAGE)) : 0;
    if (error == 0 && ftruncate(file->descriptor, place(size / PAGE + 1, 0)) != 0) {
        error = errno;
    }
    error = error != 0 ? error : put(file, &size, sizeof size, 0);
    file->size = error != 0 ? file->size : size;
    return error;
}

static int mirror_write(void *file, uint64_t offset, const void *from, size_t size) {
    int error = offset + size > mirror_size(file) ? mirror_resize(file, offset + size) : 0;
    for (size_t done = 0, step = 0; done < size && error == 0; done += step) {
        step = piece(offset + done, size - done);
        error = edit(file, offset + done, (const char *)from + done, step);
    }
    return error;
}

static int mirror_sync(void *file) {
    return fdatasync(((struct file *)file)->descriptor) == 0 ? 0 : errno;
}

static void mirror_close(void *file) {
    ((struct file *)file)->host->trusted_free(file, sizeof(struct file));
}

const struct ringfort_format ringfort_format_mirror = {
    .version = RINGFORT_FORMAT_VERSION,
    .open = mirror_open,
    .size = mirror_size,
    .read = mirror_read,
    .write = mirror_write,
    .resize = mirror_resize,
    .sync = mirror_sync,
    .close = mirror_close,
};
