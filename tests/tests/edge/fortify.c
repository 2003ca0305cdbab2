// Usage: WAY SIZE. Writes that many bytes to a buffer of 16.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROOM = 16 };

// The headers of older glibcs call these only under GCC.
// NOLINTBEGIN(*-reserved-identifier, cert-dcl*)
ssize_t __read_chk(int file, void *to, size_t size, size_t room);
size_t __fread_chk(void *to, size_t room, size_t each, size_t count, FILE *stream);
char *__fgets_chk(char *to, size_t room, int size, FILE *stream);
// NOLINTEND(*-reserved-identifier, cert-dcl*)

int main(int count, char **arguments) {
    if (count != 3) {
        return 2;
    }
    const char *way = arguments[1];
    const size_t size = strtoul(arguments[2], NULL, 10);
    char *text = calloc(size + 1, 1), *to = calloc(ROOM, 1);
    memset(text, 'x', size - 1);

    if (strcmp(way, "memcpy") == 0) {
        memcpy(to, text, size);
    } else if (strcmp(way, "memset") == 0) {
        memset(to, 'x', size);
    } else if (strcmp(way, "strcpy") == 0) {
        strcpy(to, text);
    } else if (strcmp(way, "strncpy") == 0) {
        strncpy(to, text, size);
    } else if (strcmp(way, "strcat") == 0) {
        *to = 'y';
        strcat(to, text + 1);
    } else if (strcmp(way, "sprintf") == 0) {
        sprintf(to, "%s%d", text + 1, count);
    } else if (strcmp(way, "snprintf") == 0) {
        snprintf(to, size, "%d%s", count, text);
    } else if (strcmp(way, "read") == 0) {
        printf("%zd ", __read_chk(STDIN_FILENO, to, size, ROOM));
    } else if (strcmp(way, "fread") == 0) {
        printf("%zu ", __fread_chk(to, ROOM, 1, size, stdin));
    } else if (strcmp(way, "fgets") == 0) {
        printf("%d ", __fgets_chk(to, ROOM, 2 * ROOM, stdin) == to);
    }
    printf("%.16s\n", to);
    free(text);
    free(to);
    return 0;
}
