/* Uses the heap in each way that depends on the CPU's conventions. */
#include <fenv.h>
#include <ringfort.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define APART __attribute__((noinline)) static

/* Room that crosses the edge of a page, so that it is lent as a copy of the size in its summary. */
APART void *straddling(size_t before) {
    char *pages = aligned_alloc(4096, 8192);
    memset(pages, 0x55, 8192);
    return pages + 4096 - before;
}

APART void print_twice(const char *format, ...) {
    va_list *lists = straddling(8);
    va_start(lists[0], format);
    va_copy(lists[1], lists[0]);
    vprintf(format, lists[0]);
    char *text = malloc(300);
    vsnprintf(text, 300, format, lists[1]);
    va_end(lists[0]);
    va_end(lists[1]);
    fputs(text, stdout);
}

APART void formats(void) {
    char *word = strcpy(straddling(2), "store");
    char *text = malloc(300);
    print_twice("%s %Lf %d %f %s %Lg %d %d %s\n", word, 1.5L, -2, 3.25, word, 4e100L, 5, 6, word);
    print_twice("%3$s %1$Lf %2$d\n", 7.5L, 8, word);
    sprintf(text, "%Lf %s %d %d %d %d %f %s", 0.5L, word, 1, 2, 3, -4, 2.5, word);
    puts(text);
    snprintf(text, 20, "%Lf %s %s", 9.5L, word, "and too much else");
    puts(text);
    if (asprintf(&text, "%s %d", word, -1) > 0) {
        puts(text);
    }
    int (*volatile print)(const char *, ...) = printf;
    print("%s %Lf %d\n", word, 6.5L, -7);
    long double *number = straddling(16);
    const int scanned = sscanf("2.75 word", "%Lf %s", number, word);
    printf("%d %Lf %s\n", scanned, *number * 2, word);
}

APART void leave(jmp_buf *to) {
    longjmp(*to, 3);
}

APART void jumps(void) {
    jmp_buf *buffer = straddling(64);
    if (setjmp(*buffer) == 0) {
        leave(buffer);
    }
    /* The mask is the last of the buffer. */
    if (sigsetjmp(*buffer, 1) == 0) {
        siglongjmp(*buffer, 1);
    }
    printf("jumped %x\n", *(unsigned char *)(buffer + 1));
}

struct pair {
    char *text;
    double number;
};

struct large {
    char *texts[5];
};

APART struct large by_value(struct large large, struct pair pair, ...) {
    va_list list;
    va_start(list, pair);
    large.texts[0] = va_arg(list, struct large).texts[4];
    va_end(list);
    large.texts[1] = pair.text;
    return large;
}

APART void structures(void) {
    struct large *large = straddling(16);
    struct pair *pair = malloc(sizeof *pair);
    *large = (struct large){{[4] = strdup("last")}};
    *pair = (struct pair){strdup("pair"), 1.5};
    *large = by_value(*large, *pair, *large);
    printf("%c %c\n", *large->texts[0], *large->texts[1]);

    struct stat *status = straddling(64);
    const int result = stat("/", status);
    printf("%d %d %x\n", result, S_ISDIR(status->st_mode), *(unsigned char *)(status + 1));
    fexcept_t *flags = straddling(0);
    feclearexcept(FE_ALL_EXCEPT);
    fegetexceptflag(flags, FE_ALL_EXCEPT);
    printf("%x\n", *flags);
}

APART void atomics(void) {
    _Atomic uint64_t *wide = calloc(2, sizeof *wide);
    _Atomic uint32_t *narrow = calloc(2, sizeof *narrow);
    uint32_t expected = 0;
    atomic_fetch_sub(&wide[1], 5);
    atomic_compare_exchange_strong(&narrow[1], &expected, 0x80000000U);
    printf("%lx %x %x\n", atomic_load(&wide[1]), atomic_load(&narrow[1]), atomic_load(narrow));
}

static int compare(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

APART void library(void) {
    enum { COUNT = 30 };
    int *numbers = straddling(COUNT / 2 * sizeof *numbers);
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = (i * 7919) % COUNT - 10;
    }
    qsort(numbers, COUNT, sizeof *numbers, compare);
    char *text = strcpy(straddling(1), "a\xe9z");
    printf("%d %d %d %s\n", numbers[0], numbers[COUNT - 1], strcmp(text, "ab") > 0,
           strchr(text, 0xe9) + 1);
    const char *store = ringfort_store_of(numbers);
    fprintf(stderr, "%s\n", store != NULL ? store : "plain");
}

int main(void) {
    formats();
    jumps();
    structures();
    atomics();
    library();
    return 0;
}
