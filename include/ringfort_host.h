// Runs static Linux programs in RISC-V enclaves. Link with libringfort_host.a.
//
// Any thread may call these, but one enclave or port takes one call at a time.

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
    // A null pointer, a closed stream, a bad list or size, or an enclave at another stage.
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
    // The manifest is malformed or unsigned, or is another program's.
    RINGFORT_HOST_BAD_MANIFEST = 8,
    // No server has the name, or the server has ended.
    RINGFORT_HOST_NO_SERVER = 9,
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

// A program that is loaded and measured once, and can never run. Its copies share its code.
struct ringfort_host_template;

// Loads as ringfort_host_load does, and checks the program against its owner's manifest, from
// `ringfort attest sign`. If that is null and its size zero, a development key signs one, which
// proves nothing: the key's secret is public. `limit` is each copy's, and counts what it shares.
enum ringfort_host_result ringfort_host_load_template(struct ringfort_host_template **from,
                                                      const void *runtime, size_t runtime_size,
                                                      const void *program, size_t program_size,
                                                      const void *manifest, size_t manifest_size,
                                                      uint64_t limit);

// Makes an enclave as a copy, whose reports name the owner. Any threads may fork at once. At the
// machine's limit it gives RINGFORT_HOST_OUT_OF_MEMORY, and the other copies go on.
enum ringfort_host_result ringfort_host_fork(struct ringfort_host_enclave **enclave,
                                             const struct ringfort_host_template *from);

// Frees the handle, which may be null. The template's memory returns with its last copy.
void ringfort_host_free_template(struct ringfort_host_template *from);

#define RINGFORT_HOST_NONCE_SIZE 32

// Room for a report of any version.
#define RINGFORT_HOST_REPORT_ROOM 4096

// Gives the monitor's signed report on an enclave that has not yet run. `*size` is the room at
// `report`, and becomes the report's length.
enum ringfort_host_result ringfort_host_report(struct ringfort_host_enclave *enclave,
                                               const uint8_t nonce[RINGFORT_HOST_NONCE_SIZE],
                                               void *report, size_t *size);

// Gives an enclave that has not yet run some zeroed memory, of up to 31 GiB, which both sides may
// use at any time. The program finds it by ringfort_untrusted_memory. It stays at `*memory` until
// ringfort_host_free. An enclave can be given memory once, even if that fails for the lack of it.
enum ringfort_host_result ringfort_host_share(struct ringfort_host_enclave *enclave, size_t size,
                                              void **memory);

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

// Runs the program as ringfort_host_run does, but in a new thread, and returns at once. The lists
// and the streams are copied. The process may exit while the program runs, which destroys it.
enum ringfort_host_result ringfort_host_start(struct ringfort_host_enclave *enclave,
                                              char *const arguments[], char *const environment[],
                                              const int streams[3]);

// Waits until a program that was started has published its name, and so can be found and called.
// Gives RINGFORT_HOST_NO_SERVER if it ended without one.
enum ringfort_host_result ringfort_host_await_server(struct ringfort_host_enclave *enclave);

// Waits until a program that was started has ended. The results are those of ringfort_host_run.
enum ringfort_host_result ringfort_host_wait(struct ringfort_host_enclave *enclave, int *status);

// Destroys the enclave, whatever it is doing, and frees the handle, which may be null. If it was
// started and is in a system call, such as a read, its thread stays until that returns.
void ringfort_host_free(struct ringfort_host_enclave *enclave);

// Gives the id of the server that has this name, of 1 to 64 bytes. No id is ever used twice.
enum ringfort_host_result ringfort_host_find(const char *name, uint64_t *server);

// What the host calls servers through. Between calls it may hold relay pages, which no enclave can
// touch. A child of `fork` does not get their mapping.
struct ringfort_host_port;

// Makes a port that has no pages. After a failure, `*port` is null.
enum ringfort_host_result ringfort_host_open_port(struct ringfort_host_port **port);

// Replaces the port's pages by enough zeroed ones for `size` bytes, from 0 to 1 GiB. After
// RINGFORT_HOST_OUT_OF_MEMORY it has none.
enum ringfort_host_result ringfort_host_make_relay(struct ringfort_host_port *port, size_t size);

// Gives the address and size of the port's pages, or null and zero. The address lasts until the
// port makes a call, is given other pages or is closed.
enum ringfort_host_result ringfort_host_get_relay(struct ringfort_host_port *port, void **pages,
                                                  size_t *size);

#define RINGFORT_HOST_MESSAGE_WORDS 4

// Sends the words and the port's pages to a server, and waits, through any signal, until it replies
// or ends. The words become the reply's, and the port holds the reply's pages. None is copied.
//
// After RINGFORT_HOST_NO_SERVER the port has its pages again, unless the server had received them.
// A reply whose pages an enclave still shares gives RINGFORT_HOST_FAILED, and the port has none.
enum ringfort_host_result ringfort_host_call(struct ringfort_host_port *port, uint64_t server,
                                             uint64_t words[RINGFORT_HOST_MESSAGE_WORDS]);

// Frees the port, which may be null, and its pages.
void ringfort_host_close_port(struct ringfort_host_port *port);

// The state of the whole machine. Peaks count from when the driver was loaded.
struct ringfort_host_figures {
    uint64_t secure_bytes; // donated to the monitor
    uint64_t peak_secure_bytes;
    uint64_t fixed_bytes; // the monitor, its metadata and the table area
    uint64_t enclaves;    // with templates, and the ports that have made a call
    uint64_t peak_enclaves;
};

enum ringfort_host_result ringfort_host_get_figures(struct ringfort_host_figures *figures);

#ifdef __cplusplus
}
#endif

#endif
