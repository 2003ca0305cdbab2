// Runs static Linux programs in RISC-V enclaves. Link with libringfort_host.a.
//
// Any thread may call these, but one enclave takes one call at a time.

#ifndef RINGFORT_HOST_H
#define RINGFORT_HOST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Later versions may add values.
enum ringfort_host_result {
    RINGFORT_HOST_OK = 0,
    // A null pointer, a closed stream, a bad list, too little room, or an enclave that has run.
    RINGFORT_HOST_BAD_CALL = 1,
    // The bytes are not a signed runtime.
    RINGFORT_HOST_BAD_RUNTIME = 2,
    // The bytes are not a static RISC-V program.
    RINGFORT_HOST_BAD_PROGRAM = 3,
    // /dev/ringfort is missing, or is not this user's.
    RINGFORT_HOST_NO_DRIVER = 4,
    // The machine, or the enclave's limit, has no more memory.
    RINGFORT_HOST_OUT_OF_MEMORY = 5,
    // The program did not exit: it faulted or raised a signal, or its runtime stopped it.
    RINGFORT_HOST_STOPPED = 6,
    // The monitor or Linux refused for another reason.
    RINGFORT_HOST_FAILED = 7,
};

// Describes this thread's last result other than RINGFORT_HOST_OK. The text lasts until the next.
const char *ringfort_host_message(void);

struct ringfort_host_enclave;

// Loads and measures the contents of runtime.img and of a program's file, neither of which is
// needed afterwards. The enclave may hold `limit` bytes of secure memory; zero sets no limit.
// After a failure, `*enclave` is null.
enum ringfort_host_result ringfort_host_load(struct ringfort_host_enclave **enclave,
                                             const void *runtime, size_t runtime_size,
                                             const void *program, size_t program_size,
                                             uint64_t limit);

#define RINGFORT_HOST_NONCE_SIZE 32

// Room for a report of any version.
#define RINGFORT_HOST_REPORT_ROOM 4096

// Gives the monitor's signed report on an enclave that has not yet run. `*size` is the room at
// `report`, and becomes the report's length.
enum ringfort_host_result ringfort_host_report(struct ringfort_host_enclave *enclave,
                                               const uint8_t nonce[RINGFORT_HOST_NONCE_SIZE],
                                               void *report, size_t *size);

// Runs the program to its end in this thread, and gives back its memory. The two lists end with a
// null pointer, as for `execve`. `streams` are its standard input, output and error, and stay open.
// The program's name is required, and the lists may hold 1 MiB. /proc must be mounted, and SIGPIPE
// ignored if the program may write to a closed pipe.
//
// `*status` becomes what a shell would give: the exit status with RINGFORT_HOST_OK, or 128 plus a
// signal's number if the program was stopped or ran out of memory. Otherwise it becomes -1.
enum ringfort_host_result ringfort_host_run(struct ringfort_host_enclave *enclave,
                                            char *const arguments[], char *const environment[],
                                            const int streams[3], int *status);

// Destroys the enclave if it has not run, and frees the handle, which may be null.
void ringfort_host_free(struct ringfort_host_enclave *enclave);

// The state of the whole machine. Peaks count from when the driver was loaded.
struct ringfort_host_figures {
    uint64_t secure_bytes; // donated to the monitor
    uint64_t peak_secure_bytes;
    uint64_t fixed_bytes; // the monitor, its metadata and the table area
    uint64_t enclaves;
    uint64_t peak_enclaves;
};

enum ringfort_host_result ringfort_host_get_figures(struct ringfort_host_figures *figures);

#ifdef __cplusplus
}
#endif

#endif
