#include "library.h"

#include <stdio.h>
#include <string.h>

static void *remembered;

long sum(const struct point *points, int count) {
    long total = 0;
    for (int i = 0; i < count; i++) {
        total += points[i].x % 1000 + points[i].y % 1000;
    }
    return total;
}

void mirror(struct point *point) {
    *point = (struct point){point->y, point->x};
}

int fill_half(int *cells, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        cells[i] = (int)i;
    }
    return (int)(count / 2);
}

void halve(char *bytes, size_t *size) {
    memset(bytes, 'h', *size /= 2);
}

char *split(char *text, char **rest) {
    *rest = text;
    return strsep(rest, ",");
}

size_t measure(char *const *texts) {
    size_t total = 0;
    for (; *texts; texts++) {
        total += strlen(*texts);
    }
    return total;
}

size_t count_commas(const struct iovec *parts, int count) {
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        for (size_t at = 0; at < parts[i].iov_len; at++) {
            total += ((const char *)parts[i].iov_base)[at] == ',';
        }
    }
    return total;
}

int say(char *to, size_t room, const char *format, ...) {
    va_list list;
    va_start(list, format);
    const int length = vsay(to, room, format, list);
    va_end(list);
    return length;
}

int vsay(char *to, size_t room, const char *format, va_list list) {
    return vsnprintf(to, room, format, list);
}

void remember(void *cookie) {
    remembered = cookie;
}

void *recall(void) {
    return remembered;
}
