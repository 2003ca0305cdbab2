// A host for one enclave: loads a program, saves a report on it, and runs it.
//
//     launch RUNTIME NONCE REPORT PROGRAM [ARG...]
//
// NONCE is a file with the verifier's 32 bytes. The report is written to the file REPORT.
// With Ringfort installed in $PREFIX, build it by
//
//     riscv64-linux-gnu-gcc -static -I$PREFIX/include launch.c -o launch $LIBRARY
//
// where $LIBRARY is $PREFIX/lib/ringfort/riscv/libringfort_host.a.

#include <err.h>
#include <fcntl.h>
#include <ringfort_host.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    const void *bytes;
    size_t size;
};

static struct file map(const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        err(2, "%s", path);
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        err(2, "%s", path);
    close(descriptor);
    return (struct file){bytes, status.st_size};
}

static void save(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        err(2, "%s", path);
}

static void check(enum ringfort_host_result result) {
    if (result != RINGFORT_HOST_OK)
        errx(2, "%s", ringfort_host_message());
}

int main(int argc, char **argv) {
    if (argc < 5)
        errx(2, "usage: launch RUNTIME NONCE REPORT PROGRAM [ARG...]");
    struct file runtime = map(argv[1]), nonce = map(argv[2]), program = map(argv[4]);
    if (nonce.size != RINGFORT_HOST_NONCE_SIZE)
        errx(2, "%s: a nonce has %d bytes", argv[2], RINGFORT_HOST_NONCE_SIZE);

    struct ringfort_host_enclave *enclave;
    check(
        ringfort_host_load(&enclave, runtime.bytes, runtime.size, program.bytes, program.size, 0));

    char report[RINGFORT_HOST_REPORT_ROOM];
    size_t size = sizeof report;
    check(ringfort_host_report(enclave, nonce.bytes, report, &size));
    save(argv[3], report, size);

    signal(SIGPIPE, SIG_IGN);
    char *environment[] = {NULL};
    int streams[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, status;
    if (ringfort_host_run(enclave, argv + 4, environment, streams, &status) != RINGFORT_HOST_OK)
        warnx("%s: %s", argv[4], ringfort_host_message());
    ringfort_host_free(enclave);
    return status < 0 ? 2 : status;
}
