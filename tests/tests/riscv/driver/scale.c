// The scenarios that need a large machine.

#include "host.h"

#include <sys/resource.h>

enum { CROWD = 1000, LARGE_MIB = 600 };

static void crowd(void) {
    static struct tenant tenants[CROWD];
    struct rlimit files = {8 * CROWD, 8 * CROWD};
    MUST(setrlimit(RLIMIT_NOFILE, &files) == 0);

    // Two load at any time, one on each hart.
    struct line line = open_line();
    for (int index = 0; index < CROWD + 2; index++) {
        if (index >= 2)
            await(&line);
        if (index < CROWD) {
            tenants[index] = (struct tenant){.line = &line, .job = "hold", .number = index};
            start(&tenants[index]);
        }
    }
    struct ringfort_host_figures full = figures();
    fact("enclaves", (int64_t)full.enclaves);
    fact("peak_enclaves", (int64_t)full.peak_enclaves);
    fact("secure", (int64_t)full.secure_bytes);
    fact("fixed", (int64_t)full.fixed_bytes);
    fact("free", free_bytes());

    MUST(close(line.orders[1]) == 0);
    int intact = 0;
    for (int index = 0; index < CROWD; index++)
        intact += finish(&tenants[index]) == 0;
    fact("intact", intact);
}

// The physical page behind each of these pages, or zero.
static void read_frames(const char *memory, size_t pages, uint64_t *frames) {
    int map = open("/proc/self/pagemap", O_RDONLY);
    MUST(map >= 0);
    ssize_t size = (ssize_t)(pages * sizeof *frames);
    MUST(pread(map, frames, size, (off_t)((uintptr_t)memory / PAGE * sizeof *frames)) == size);
    for (size_t page = 0; page < pages; page++)
        frames[page] &= (1UL << 55) - 1;
    MUST(close(map) == 0);
}

static int is_pin(uint64_t frame) {
    return frame != 0 && frame % 4 == 0;
}

// Linux's free memory in blocks of four pages or more.
static int64_t unbroken_bytes(void) {
    FILE *file = fopen("/proc/buddyinfo", "r");
    MUST(file);
    int64_t pages = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        // The counts follow the zone's name, which has a column of its own.
        char *at = strstr(line, "zone") + strlen("zone") + 9;
        for (int order = 0; order <= 10; order++) {
            int64_t blocks = strtoll(at, &at, 10);
            pages += order >= 2 ? blocks << order : 0;
        }
    }
    MUST(fclose(file) == 0);
    return pages * PAGE;
}

// Keeps every fourth physical page, so that no four free pages are neighbours.
static void fragmented(void) {
    static uint64_t frames[(1 << 30) / PAGE];
    memset(frames, 0, sizeof frames);
    fact("unbroken_before", unbroken_bytes());
    size_t size;
    char *memory = take_memory(8 << 20, &size);
    size_t pages = size / PAGE, pins = 0;
    read_frames(memory, pages, frames);
    for (size_t page = 0, first = 0; page <= pages; page++) {
        if (page == pages || is_pin(frames[page])) {
            MUST(madvise(memory + first * PAGE, (page - first) * PAGE, MADV_DONTNEED_LOCKED) == 0);
            first = page + 1;
            pins += page < pages;
        }
    }
    fact("unbroken", unbroken_bytes());

    struct line line = open_line();
    struct tenant tenant = {.line = &line, .job = "take", .number = LARGE_MIB};
    start(&tenant);
    await(&line);
    fact("secure", (int64_t)figures().secure_bytes);
    read_frames(memory, pages, frames);
    for (size_t page = 0; page < pages; page++)
        pins -= is_pin(frames[page]);
    fact("pins_moved", (int64_t)pins);

    release(&line);
    await(&line);
    fact("secure_once_freed", (int64_t)figures().secure_bytes);
    release(&line);
    fact("status", finish(&tenant));
}

static void nothing(void) {
    fact("free", free_bytes());
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        {"first", nothing}, {"crowd", crowd}, {"fragmented", fragmented}, {"last", nothing}};
    return argc == 2 ? play(scenarios, argv[1]) : 2;
}
