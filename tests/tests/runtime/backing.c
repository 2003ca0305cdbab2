/* The backing file and fork. Where a case waits, the test looks at the file or changes it. */
#include "check.h"

#include <signal.h>
#include <sys/wait.h>

#define SIZE (4 * MIB)

static const char secret[] = "sixteen secrets!";

static void wait_for_the_test(void) {
    char byte;
    CHECK(write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1);
}

static void carry_on(int signal) {
    _exit(signal - SIGABRT);
}

static void write_secrets(char *block, char version) {
    for (size_t i = 0; i < SIZE; i += 16) {
        memcpy(block + i, secret, 16); /* NOLINT(bugprone-not-null-terminated-result) */
        block[i + 15] = version;
    }
    ringfort_flush(block, SIZE);
}

static void rewrite(void) {
    char *block = paged(SIZE);
    CHECK(signal(SIGABRT, carry_on) != SIG_ERR);
    write_secrets(block, '1');
    wait_for_the_test();
    write_secrets(block, '2');
    wait_for_the_test();
    for (size_t i = 0; i < SIZE; i += 16) {
        CHECK(memcmp(block + i, secret, 15) == 0 && block[i + 15] == '2');
    }
}

static void expect_success(pid_t child) {
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void snapshots(void) {
    size_t *block = paged(SIZE);
    int go[2];
    char byte = 0;
    fill(block, SIZE, 1);
    CHECK(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(read(go[0], &byte, 1) == 1 && is_filled(block, SIZE, 1));
        fill(block, SIZE, 3);
        size_t *more = paged(64 * MIB);
        fill(more, SIZE, 4);
        pid_t grandchild = fork();
        CHECK(is_filled(block, SIZE, 3) && is_filled(more, SIZE, 4));
        if (grandchild != 0) {
            expect_success(grandchild);
        }
        exit(0);
    }
    fill(block, SIZE, 2);
    CHECK(write(go[1], &byte, 1) == 1);
    expect_success(child);
    CHECK(is_filled(block, SIZE, 2));
}

/* Both write the same pages with the same versions, so only their keys can differ. */
static void same_writes(void) {
    char *block = paged(SIZE);
    write_secrets(block, '1');
    pid_t child = fork();
    if (child != 0) {
        expect_success(child);
    }
    write_secrets(block, '2');
    CHECK(printf("%d", (int)getpid()) > 0 && fflush(stdout) == 0);
    wait_for_the_test();
}

static void closed_descriptors(void) {
    fill(paged(SIZE), SIZE, 1);
    FILE *own = fopen("own", "w");
    for (int descriptor = 10; descriptor < 600; descriptor++) {
        CHECK(own != NULL && dup2(fileno(own), descriptor) == descriptor);
    }
    paged(256 * MIB);
}

int main(int argc, char **argv) {
    CASE(rewrite)
    CASE(snapshots)
    CASE(same_writes)
    CASE(closed_descriptors)
    return 1;
}
