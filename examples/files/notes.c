/* `notes FILE TEXT` adds a line through a stream, and `notes FILE` prints the file through a
 * mapping. It knows nothing of Ringfort. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int add(const char *path, const char *text) {
    FILE *file = fopen(path, "a");
    if (file == NULL) {
        return 0;
    }
    int written = fprintf(file, "%s\n", text);
    return fclose(file) == 0 && written > 0;
}

static int print(const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        return 0;
    }
    size_t size = (size_t)status.st_size;
    const char *text = size == 0 ? "" : mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    return text != MAP_FAILED && fwrite(text, 1, size, stdout) == size;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: notes FILE [TEXT]\n", stderr);
        return 2;
    }
    if (!(argc == 3 ? add(argv[1], argv[2]) : print(argv[1]))) {
        perror(argv[1]);
        return 1;
    }
    return 0;
}
