/* An ordinary program, which knows nothing of enclaves. Its first argument says what to do. */

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

/* It leaves the file open, so that only the exit saves it. */
static int put(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    return !file || fputs(text, file) < 0;
}

static int get(const char *name) {
    char text[100] = "nothing";
    FILE *file = fopen(name, "r");
    if (file && (!fgets(text, sizeof text, file) || fclose(file) != 0)) {
        return 1;
    }
    return puts(text) < 0;
}

/* Adds a byte at the end. Without the lock, copies would overwrite each other's. */
static int count(void) {
    int file = open("count", O_RDWR | O_CREAT, 0600);
    if (file < 0 || flock(file, LOCK_EX) != 0) {
        return 1;
    }
    off_t end = lseek(file, 0, SEEK_END);
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    return pwrite(file, "x", 1, end) != 1;
}

static int tour(void) {
    static char large[100000], back[sizeof large];
    for (size_t index = 0; index < sizeof large; index++) {
        large[index] = (char)(index % 127);
    }
    SHOW(mkdir("folder", 0750));
    SHOW(chdir("folder"));
    int file = open("large", O_RDWR | O_CREAT | O_EXCL, 0640);
    if (file < 0) {
        return 1;
    }
    SHOW(write(file, large, sizeof large));
    SHOW(pread(file, back, sizeof back, 0) == sizeof back && !memcmp(large, back, sizeof back));
    SHOW(ftruncate(file, 5000));
    SHOW(lseek(dup(file), 9000, SEEK_SET));
    SHOW(write(file, "end", 3));
    const char *mapped = mmap(NULL, 9003, PROT_READ, MAP_PRIVATE, file, 0);
    SHOW(mapped != MAP_FAILED && mapped[4999] == large[4999] && !mapped[5000] &&
         mapped[9002] == 'd');
    SHOW(fsync(file));
    SHOW(isatty(file));
    SHOW(fcntl(file, F_GETFL));
    SHOW(rename("large", "../moved"));
    SHOW(utimensat(AT_FDCWD, "../moved", (struct timespec[]){{1, 2}, {3, 4}}, 0));
    struct stat status = {0};
    SHOW(stat("../moved", &status));
    printf("%o %ld %ld\n", status.st_mode, (long)status.st_size, (long)status.st_mtime);
    SHOW(chmod("../moved", 0700) + access("../moved", X_OK));
    SHOW(unlink("../moved"));
    SHOW(pread(file, back, 100, 9000));

    SHOW(put("one", "1") + put("two", "2") + mkdir("three", 0700));
    struct dirent **entries = NULL;
    int found = scandir(".", &entries, NULL, alphasort);
    for (int index = 0; index < found; index++) {
        printf("%s %d\n", entries[index]->d_name, entries[index]->d_type);
    }
    SHOW(getcwd(back, sizeof back) && !strcmp(strrchr(back, '/'), "/folder"));
    FILE *scratch = tmpfile();
    SHOW(scratch && fputs("scratch", scratch) >= 0 && fclose(scratch) == 0);
    SHOW(rmdir("../folder"));
    printf("%m\n");
    return 0;
}

int main(int argc, char **argv) {
    switch (argc) {
    case 4:
        return put(argv[2], argv[3]);
    case 3:
        return get(argv[2]);
    default:
        return argc == 2 && strcmp(argv[1], "count") == 0 ? count() : tour();
    }
}
