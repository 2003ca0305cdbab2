// The one program of every mapper and reducer. Each deals only with enclaves that run it too.
//
//     worker map REDUCER...        counts standard input, and relays a part to each reducer
//     worker reduce NAME MAPPERS   adds up the mappers' parts, and prints the counts

#include "words.h"
#include <err.h>
#include <ringfort_services.h>
#include <string.h>

static struct ringfort_identity self;
static struct table table;

static void map(char **reducers, size_t count) {
    count_input(&table);
    // One relay serves for all the parts, since each reply brings it back.
    struct ringfort_message part = {0};
    part.relay = ringfort_new_region((table.used + 1) * sizeof(struct entry));
    if (!part.relay)
        err(1, "cannot make a relay");
    for (size_t i = 0; i < count; i++) {
        uint64_t reducer;
        if (ringfort_find(reducers[i], self.measurement, NULL, &reducer) != 0)
            err(1, "cannot trust %s", reducers[i]);
        part.words[0] = select_part(&table, i, count, part.relay);
        if (ringfort_call(reducer, &part) != 0)
            err(1, "cannot call %s", reducers[i]);
    }
}

static void reduce(const char *name, size_t mappers) {
    if (ringfort_serve(name) != 0)
        err(1, "cannot serve as %s", name);
    while (mappers > 0) {
        struct ringfort_message part;
        if (ringfort_receive(&part, 0) != 0)
            err(1, "cannot receive a part");
        if (ringfort_check(part.sender, self.measurement, NULL) == 0) {
            add_entries(&table, part.relay, part.words[0]);
            mappers--;
        }
        // This fails only if the caller has ended.
        ringfort_reply(&part);
    }
    print_counts(&table);
}

int main(int argc, char **argv) {
    if (ringfort_identify(RINGFORT_SELF, &self) != 0)
        err(1, "is this an enclave?");
    if (argc > 2 && strcmp(argv[1], "map") == 0)
        map(argv + 2, argc - 2);
    else if (argc == 4 && strcmp(argv[1], "reduce") == 0)
        reduce(argv[2], parse_count(argv[3], SIZE_MAX));
    else
        errx(2, "usage: worker map REDUCER..., or worker reduce NAME MAPPERS");
    return 0;
}
