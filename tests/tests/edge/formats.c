// Numbers, and the families of printf and scanf.
#include "common.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <time.h>
#include <wchar.h>

static FILE *file;

static void see_real(int line, double value) {
    see_bytes(line, (const char *)&value, sizeof value);
}

/// Text made of the parts of numbers, in any order.
static char *numeral(void) {
    static const char *const parts[] = {
        " ",   "\t\n", "-",     "+",   "0",   "0x", "0X", "0b", "1",   "7",  "9",
        "123", "f",    "z",     ".",   ".",   ",",  "e",  "E-", "p",   "P+", "99999999999999999999",
        "inf", "INF",  "inity", "nan", "NaN", "(",  ")",  "_",  "\xe9"};
    char text[200] = "";
    for (size_t count = below(8); count > 0; count--) {
        strcat(text, parts[below(COUNT(parts))]);
    }
    return placed(text);
}

static void numbers(void) {
    static const int bases[] = {0, 0, 2, 8, 10, 16, 36, 1, -1, 37};
    const int base = bases[below(COUNT(bases))];
    char *text = below(50) ? numeral() : text_of("0000000001", any_length()), **end = NEW(char *);
    *end = NULL;
    errno = 0;
    SEE(strtol(text, end, base)), SEE_AT(*end, text), SEE(errno);
    SEE(strtoull(text, end, base)), SEE_AT(*end, text);
    SEE(strtoimax(text, NULL, base));
    SEE(atoi(text)), SEE(atoll(text));
    errno = 0;
    see_real(__LINE__, strtod(text, end)), SEE_AT(*end, text), SEE(errno);
    see_real(__LINE__, strtof(text, end)), SEE_AT(*end, text);
    see_real(__LINE__, (double)strtold(text, end)), SEE_AT(*end, text);
    see_real(__LINE__, atof(text));

    const size_t size = strlen(text) + 1;
    wchar_t *wide = ARRAY(wchar_t, size), **wide_end = NEW(wchar_t *);
    for (size_t i = 0; i < size; i++) {
        wide[i] = (unsigned char)text[i];
    }
    see_real(__LINE__, wcstod(wide, wide_end)), SEE_AT(*wide_end, wide);
    SEE(wcstol(wide, wide_end, base)), SEE_AT(*wide_end, wide);

    int *exponent = NEW(int);
    see_real(__LINE__, frexp((double)below(1000), exponent)), SEE(*exponent);
}

/// Records what has been written to the file, and empties it.
static void see_file(int line) {
    const long size = ftell(file);
    rewind(file);
    for (long i = 0; i < size; i++) {
        see(line, getc(file));
    }
    rewind(file);
}

/// Gives the arguments to each function that takes a `va_list`.
static void print_list(int line, size_t room, const char *format, ...) {
    char *to = place(room), **made = NEW(char *);
    va_list *list = NEW(va_list), again;
    va_start(again, format);
    va_copy(*list, again);
    see(line, vsnprintf(to, below(room), format, *list)), see_bytes(line, to, room);
    va_end(*list);
    va_copy(*list, again);
    see(line, vsprintf(to, format, *list)), see_bytes(line, to, room);
    va_end(*list);
    va_copy(*list, again);
    see(line, vasprintf(made, format, *list)), see_text(line, *made), free(*made);
    va_end(*list);
    see(line, vfprintf(file, format, again)), see_file(line);
    va_end(again);
}

/// Prints in every way. The text must be shorter than `room`.
#define PRINT(room, format, ...)                                                                   \
    do {                                                                                           \
        char *to = place(room), **made = NEW(char *);                                              \
        const char *how = below(2) ? (format) : placed(format);                                    \
        SEE(snprintf(to, below(room), how, __VA_ARGS__)), SEE_BYTES(to, room);                     \
        SEE(snprintf(NULL, 0, how, __VA_ARGS__));                                                  \
        SEE(sprintf(to, how, __VA_ARGS__)), SEE_BYTES(to, room);                                   \
        SEE(asprintf(made, how, __VA_ARGS__)), SEE_TEXT(*made), free(*made);                       \
        SEE(fprintf(file, how, __VA_ARGS__)), see_file(__LINE__);                                  \
        print_list(__LINE__, room, how, __VA_ARGS__);                                              \
    } while (0)

static void printing(void) {
    const size_t length = any_length(), room = 3 * length + 400;
    const int some = (int)below(length + 2) - 1;
    char *text = text_of("abc%", length), *word = text_of("xyz", below(9));
    char *unended = memset(place(5), 'u', 5);
    wchar_t *wide = wcscpy(ARRAY(wchar_t, 5), L"wide");
    PRINT(room, "%s|%%|%-12s|%.5s|%ls|%.2ls|%c", text, word, unended, wide, wide, 'c');
    PRINT(room, "%*d|%.*s|%*.*s", 7, some, some, text, -9, 3, unended);
    PRINT(room, "%3$.2s|%1$s|%3$.*2$s|%4$Lf|%5$g|%3$s", word, some, text, 1.5L, 2.5);
    // More of each class than there are registers.
    PRINT(room, "%d %f %s %Lg %f %f %f %lld %f %f %hhd %f %f %zu %s %La %f %#x %s", 1, 2.0, word,
          3.0L, 4.0, 5.0, 6.0, 7LL, 8.0, 9.0, 10, 11.0, 12.0, length, text, 13.0L, 14.0, 15, word);
    PRINT(room, "%s %p", word, (void *)NULL);

    int *count = NEW(int);
    signed char *small = NEW(signed char);
    SEE(snprintf(place(room), room, "%s%n%s%hhn", text, count, word, small));
    SEE_BYTES(count, sizeof *count), SEE_BYTES(small, 1);
    errno = ENOENT;
    SEE(fprintf(file, "%m %s", word)), see_file(__LINE__);

    // The arguments that come before a failure are still printed.
    char *partial = place(room);
    wide[0] = 0x20ac;
    SEE_CALL(snprintf(partial, room, "%s%ls", word, wide)), SEE_BYTES(partial, room);

    wchar_t *line = ARRAY(wchar_t, 40);
    SEE(swprintf(line, 40, L"%s %ls %.3s", word, wide, unended)),
        SEE_BYTES(line, 40 * sizeof *line);
}

static int scan_list(const char *text, const char *format, ...) {
    va_list list;
    va_start(list, format);
    const int count = vsscanf(text, format, list);
    va_end(list);
    return count;
}

static int scan_file(const char *text, const char *format, ...) {
    FILE *input = fopen("input", "w+");
    MUST(input != NULL);
    fputs(text, input);
    rewind(input);
    va_list list;
    va_start(list, format);
    const int count = vfscanf(input, format, list);
    va_end(list);
    fclose(input);
    return count;
}

static void scanning(void) {
    static int (*volatile const ways[])(const char *, const char *, ...) = {sscanf, scan_list,
                                                                            scan_file};
    int (*scan)(const char *, const char *, ...) = ways[below(COUNT(ways))];
    const size_t length = any_length(), room = length + 100;
    char *text = place(room), *word = place(room), *set = place(room), *three = place(3);
    sprintf(text, "-12 300 7 w%s 2.5 1e3 ]ab]%% xyz tail", text_of("abc", length));
    text[below(3) ? strlen(text) : below(strlen(text))] = 0;

    struct numbers {
        long double extended;
        float single;
        int whole, count;
        short half;
        char byte;
    } *got = NEW(struct numbers);
    SEE(scan(text, placed("%d %hd %hhd %s %f %Lf %[]ab]%% %3c%n"), &got->whole, &got->half,
             &got->byte, word, &got->single, &got->extended, set, three, &got->count));
    SEE_BYTES(got, sizeof *got), SEE_BYTES(word, room), SEE_BYTES(set, room), SEE_BYTES(three, 3);
    SEE(scan(text, "%3$d %*d %2$2s %1$[^.]", set, word, &got->count));
    SEE_BYTES(got, sizeof *got), SEE_BYTES(word, room), SEE_BYTES(set, room);
    // Programs skip fields by reading them all into one buffer.
    SEE(scan(text, "%s %s %s", word, word, word)), SEE_BYTES(word, room);

    char **made = NEW(char *);
    wchar_t *wide = ARRAY(wchar_t, 5);
    *made = NULL;
    SEE(scan(text, "%4ls %ms", wide, made)), SEE_BYTES(wide, 5 * sizeof *wide), SEE_TEXT(*made);
    free(*made);
    SEE(swscanf(wcscpy(ARRAY(wchar_t, 9), L"42 ab cd"), L"%d %s %ls", &got->whole, word, wide));
    SEE(got->whole), SEE_TEXT(word), SEE_BYTES(wide, 5 * sizeof *wide);
}

static void dates(void) {
    time_t *moment = NEW(time_t);
    struct tm *date = NEW(struct tm);
    char *text = place(40), *format = placed("%Y-%m-%d %H:%M");
    *moment = (time_t)below(1U << 31);
    SEE_AT(gmtime_r(moment, date), date);
    SEE(strftime(text, 40, format, date)), SEE_BYTES(text, 40);
    SEE_AT(strptime(text, format, date), text), SEE(timegm(date));
    SEE_AT(asctime_r(date, text), text), SEE_BYTES(text, 40);
}

static void everything(void) {
    for (int i = 0; i < 30; i++) {
        numbers();
    }
    printing();
    scanning();
    dates();
}

int main(int count, char **arguments) {
    file = fopen("text", "w+");
    MUST(count == 2 && file);
    return repeat(arguments, 120, everything);
}
