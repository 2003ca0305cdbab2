// The host of the pipeline. It sees a frame go in and its result come out, and nothing between.
//
//     pipeline ENCLAVE... < FRAMES > RESULTS
//
// The enclaves are `entry resize rotate erode`, or `whole` alone.

#include "../hosting.h"
#include "pipeline.h"
#include <string.h>

enum { NAME_ROOM = 32 };

static struct ringfort_host_port *port;
static uint64_t entry;

struct ends start_pipeline(char **arguments, size_t pixels) {
    int count = 0;
    while (arguments[count])
        count++;
    if (count < 1 || count > STAGES)
        errx(2, "usage: pipeline ENCLAVE... < FRAMES > RESULTS");

    struct contents runtime = contents_of(RUNTIME);
    char names[STAGES][NAME_ROOM];
    void *input = NULL, *output = NULL;
    // From the last, since each looks for the next as it starts.
    for (int i = count - 1; i >= 0; i--) {
        struct ringfort_host_enclave *enclave = create(runtime, contents_of(arguments[i]));
        int is_last = i == count - 1;
        if (i == 0)
            check(ringfort_host_share(enclave, INPUT_BYTES * pixels, &input));
        else if (is_last)
            check(ringfort_host_share(enclave, OUTPUT_BYTES * pixels, &output));

        // A name is the whole machine's, so it has this host's number in it.
        snprintf(names[i], NAME_ROOM, "pipeline-%d-%d", getpid(), i);
        char *command[] = {arguments[i], names[i], is_last ? NULL : names[i + 1], NULL};
        start(enclave, command, STDERR_FILENO, STDERR_FILENO);
        check(ringfort_host_await_server(enclave));
    }
    check(ringfort_host_find(names[0], &entry));
    check(ringfort_host_open_port(&port));
    // One enclave writes its output over its input.
    return (struct ends){input, output ? output : input};
}

void run_pipeline(size_t width, size_t height) {
    uint64_t words[4] = {[WIDTH] = width, [HEIGHT] = height};
    check(ringfort_host_call(port, entry, words));
    if (words[ERROR] != 0)
        errx(2, "a stage refuses the frame: %s", strerror((int)words[ERROR]));
}
