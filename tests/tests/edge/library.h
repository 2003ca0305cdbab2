// A library that is not instrumented. library.txt has its summaries.
#ifndef LIBRARY_H
#define LIBRARY_H

#include <stdarg.h>
#include <stddef.h>
#include <sys/uio.h>

struct point {
    long x, y;
};

long sum(const struct point *points, int count);
void mirror(struct point *point);
/// Fills half of the cells, and returns how many that is.
int fill_half(int *cells, size_t count);
/// Fills half of the bytes, and leaves that number in `size`.
void halve(char *bytes, size_t *size);
/// Ends the text at its first comma. Returns the text, and leaves what follows in `rest`.
char *split(char *text, char **rest);
size_t measure(char *const *texts);
size_t count_commas(const struct iovec *parts, int count);
int say(char *to, size_t room, const char *format, ...);
int vsay(char *to, size_t room, const char *format, va_list list);
void remember(void *cookie);
void *recall(void);

#endif
