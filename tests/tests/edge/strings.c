// <string.h>, <wchar.h> and sorting.
#include "common.h"

#include <libgen.h>
#include <locale.h>
#include <search.h>
#include <strings.h>
#include <wchar.h>

static const char letters[] = "aaabbAB,/\xe9";

/// A string that is the start of `text`, or nearly.
static char *like(const char *text, size_t length) {
    char *other = placed(text);
    other[below(length + 1)] = "\0bB"[below(3)];
    other[length] = 0;
    return other;
}

static void searches(void) {
    const size_t length = any_length(), limit = below(length + 2);
    char *text = text_of(letters, length), *set = text_of(letters, below(9));
    const int wanted = (unsigned char)"z\0a\xe9"[below(4)];
    if (length > 0) {
        text[below(length)] = 'z';
    }
    SEE(strlen(text));
    SEE(strnlen(text, limit));
    SEE_AT(strchr(text, wanted), text);
    SEE_AT(strchrnul(text, wanted), text);
    SEE_AT(strrchr(text, wanted), text);
    SEE_AT(memchr(text, wanted, limit), text);
    SEE_AT(memrchr(text, wanted, limit), text);
    SEE_AT(rawmemchr(text, 0), text);
    SEE(strspn(text, set));
    SEE(strspn(text, placed(letters)));
    SEE(strcspn(text, set));
    SEE_AT(strpbrk(text, placed("yz")), text);

    const size_t start = below(length + 1);
    char *needle = like(text + start, length - start), *other = like(text, length);
    SEE_AT(strstr(text, needle), text);
    SEE_AT(strcasestr(text, needle), text);
    SEE_AT(memmem(text, limit, needle, strlen(needle)), text);
    SEE_SIGN(strcmp(text, other));
    SEE_SIGN(strncmp(text, other, limit));
    SEE_SIGN(strcasecmp(text, other));
    SEE_SIGN(strncasecmp(text, other, limit));
    SEE_SIGN(memcmp(text, other, limit));
    SEE_SIGN(strcoll(text, other));
    SEE_SIGN(strverscmp(text, other));
}

static void copies(void) {
    const size_t length = any_length(), limit = below(length + 2), room = 2 * length + 2;
    char *from = text_of(letters, length), *to = place(room);
    SEE_AT(memcpy(to, from, limit), to), SEE_BYTES(to, room);
    SEE_AT(memmove(to + below(length + 1), to + below(length + 1), limit), to), SEE_BYTES(to, room);
    SEE_AT(mempcpy(to + 1, from, limit), to), SEE_BYTES(to, room);
    SEE_AT(memccpy(to, from, ',', limit), to), SEE_BYTES(to, room);
    SEE_AT(memset(to + 1, (int)below(1000), limit), to), SEE_BYTES(to, room);
    bcopy(from, to, limit), SEE_BYTES(to, room);
    explicit_bzero(to + 1, limit), SEE_BYTES(to, room);
    SEE_AT(stpcpy(to + 1, from), to), SEE_BYTES(to, room);
    SEE_AT(strncpy(to, from, below(room)), to), SEE_BYTES(to, room);
    SEE_AT(stpncpy(to + 1, from, below(room)), to), SEE_BYTES(to, room);
    SEE_AT(strcpy(to, from), to), SEE_BYTES(to, room);
    SEE_AT(strncat(to, from, limit), to), SEE_BYTES(to, room);
    to[limit / 2] = 0;
    SEE_AT(strcat(to, from), to), SEE_BYTES(to, room);
    SEE(strxfrm(to, from, room)), SEE_BYTES(to, room);
    char *copy = strdup(from), *part = strndup(from, limit);
    SEE_TEXT(copy), SEE_TEXT(part);
    free(copy);
    free(part);
    SEE_TEXT(basename(placed(from))), SEE_TEXT(dirname(placed(from)));
    SEE_TEXT(strerror_r((int)below(300), place(40), 40));
}

static void tokens(void) {
    const size_t length = any_length();
    char *text = text_of(letters, length), *delimiters = text_of(",/B", below(4));
    char **state = NEW(char *), *copy = placed(text);
    for (char *at = strtok(copy, delimiters); at; at = strtok(NULL, delimiters)) {
        SEE_AT(at, copy), SEE_TEXT(at);
    }
    copy = placed(text);
    for (char *at = strtok_r(copy, delimiters, state); at; at = strtok_r(NULL, delimiters, state)) {
        SEE_AT(at, copy), SEE_AT(*state, copy);
    }
    SEE_BYTES(copy, length + 1);
    for (*state = text; *state;) {
        SEE_AT(strsep(state, delimiters), text);
    }
    SEE_BYTES(text, length + 1);
}

static wchar_t *wide_text(size_t length) {
    wchar_t *text = ARRAY(wchar_t, length + 1);
    for (size_t i = 0; i < length; i++) {
        text[i] = L"aaab,\u0100\u20ac"[below(7)];
    }
    text[length] = 0;
    return text;
}

static void wide_strings(void) {
    const size_t length = any_length() / 4, limit = below(length + 2), room = 3 * length + 2;
    wchar_t *text = wide_text(length), *set = wide_text(below(5)), *to = ARRAY(wchar_t, room);
    SEE(wcslen(text)), SEE(wcsnlen(text, limit));
    SEE_AT(wcschr(text, *set), text), SEE_AT(wcsrchr(text, *set), text);
    SEE_AT(wmemchr(text, *set, limit), text);
    SEE(wcsspn(text, set)), SEE(wcscspn(text, set)), SEE_AT(wcspbrk(text, set), text);
    SEE_AT(wcsstr(text, set), text);
    SEE_SIGN(wcscmp(text, set)), SEE_SIGN(wcsncmp(text, set, limit));
    SEE_AT(wcsncpy(to, text, below(room)), to), SEE_BYTES(to, room * sizeof *to);
    SEE_AT(wmemset(to, *set, limit), to), SEE_BYTES(to, room * sizeof *to);
    SEE_AT(wcsncat(wcscat(wcscpy(to, text), text), text, limit), to);
    SEE_BYTES(to, room * sizeof *to);
    wchar_t **state = NEW(wchar_t *);
    for (wchar_t *at = wcstok(to, set, state); at; at = wcstok(NULL, set, state)) {
        SEE_AT(at, to), SEE(wcslen(at));
    }

    // A conversion that runs out of room writes no terminator, and no part of a character.
    char *narrow = text_of("x", room);
    narrow[0] = 0;
    SEE(wcstombs(narrow, text, below(room))), SEE_BYTES(narrow, room);
    const wchar_t **source = NEW(const wchar_t *);
    mbstate_t *shift = memset(NEW(mbstate_t), 0, sizeof *shift);
    *source = text;
    SEE(wcsrtombs(narrow, source, limit, shift)), SEE_AT(*source, text);
    SEE(wcstombs(narrow, text, room)), SEE_BYTES(narrow, room);
    SEE(mbstowcs(to, narrow, limit)), SEE_BYTES(to, room * sizeof *to);
    SEE(mbrtowc(to, narrow, limit, shift)), SEE(*to);
}

static int by_first_byte(const void *left, const void *right) {
    return *(const char *)left - *(const char *)right;
}

static int by_byte_at(const void *left, const void *right, void *offset) {
    return by_first_byte((char *)left + *(size_t *)offset, (char *)right + *(size_t *)offset);
}

static void sorting(void) {
    static const size_t sizes[] = {1, 3, 4, 8, 24, 300};
    const size_t size = sizes[below(COUNT(sizes))];
    const size_t count = below(60) == 0 ? 100000 / (size + 8) : below(150);
    char *array = text_of("abcdefghijklmnopqrstuvwxyz", count * size), *key = text_of("amz!", 1);
    size_t *number = NEW(size_t);
    // C does not promise a stable order, but programs rely on that of glibc.
    *number = below(size);
    qsort_r(array, count, size, by_byte_at, number), SEE_BYTES(array, count * size);
    *number = count;
    SEE_AT(lfind(key, array, number, size, by_first_byte), array);
    qsort(array, count, size, by_first_byte), SEE_BYTES(array, count * size);
    SEE_AT(bsearch(key, array, count, size, by_first_byte), array);
}

static void through_pointers(void) {
    static char *(*volatile const searches[])(const char *, int) = {strchr, strrchr, strchrnul};
    static int (*volatile const orders[])(const char *, const char *) = {strcmp, strcoll};
    char *text = text_of(letters, any_length());
    SEE_AT(searches[below(COUNT(searches))](text, ','), text);
    SEE_SIGN(orders[below(COUNT(orders))](text, text_of(letters, 3)));

    // Here libc's function is called by libc's, or by what replaces that.
    enum { WORDS = 20, WORD = 30 };
    char *words = place(WORDS * WORD);
    for (size_t i = 0; i < WORDS; i++) {
        strcpy(words + i * WORD, text_of(letters, WORD - 1));
    }
    qsort(words, WORDS, WORD, (int (*)(const void *, const void *))strcmp);
    SEE_BYTES(words, WORDS * WORD);
}

static void everything(void) {
    searches();
    copies();
    tokens();
    wide_strings();
    sorting();
    through_pointers();
}

int main(int count, char **arguments) {
    MUST(count == 2 && setlocale(LC_CTYPE, "C.UTF-8"));
    return repeat(arguments, 400, everything);
}
