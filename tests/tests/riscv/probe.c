/* Does what its first argument names, for the tests of the virtual machine. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 1 << 20 };

static int copy(void) {
    static char bytes[4096];
    size_t count = 0;
    while ((count = fread(bytes, 1, sizeof bytes, stdin)) > 0) {
        fwrite(bytes, 1, count, stdout);
    }
    return 7;
}

static int edit(void) {
    FILE *file = fopen("in/kept", "a");
    if (file == NULL) {
        return 1;
    }
    fputs("after\n", file);
    return fclose(file) != 0 || remove("doomed") != 0;
}

static int hoard(void) {
    static void *volatile last;
    void **block = NULL;
    while ((block = (void **)malloc(BLOCK)) != NULL) {
        memset((void *)block, 1, BLOCK);
        *block = last;
        last = (void *)block;
    }
    return 1;
}

int main(int argc, char **argv) {
    const char *task = argc > 1 ? argv[1] : "";
    if (strcmp(task, "copy") == 0) {
        for (int index = 0; index < argc; index++) {
            fprintf(stderr, "%s|", argv[index]);
        }
        const char *colour = getenv("COLOUR");
        fputs(colour != NULL ? colour : "", stderr);
        return copy();
    }
    if (strcmp(task, "hoard") == 0) {
        return hoard();
    }
    if (strcmp(task, "fault") == 0) {
        return *(const volatile char *)strchr(task, '?'); /* There is none. */
    }
    while (strcmp(task, "chatter") == 0) {
        puts("more");
    }
    if (strcmp(task, "spin") == 0 && edit() == 0) {
        for (;;) {
        }
    }
    return 1;
}
