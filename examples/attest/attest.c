/* Answers a verifier's nonce with a signed report, and derives this program's sealing key.
 *
 *     attest NONCE REPORT
 *
 * NONCE is 64 hexadecimal digits, and REPORT is the file to write. */

#include <ringfort_enclave.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A service would put the hash of its public key here, so that the verifier can talk to it alone.
 */
static const uint8_t data[RINGFORT_REPORT_DATA_SIZE] = "Hello from inside the enclave";

static int parse_nonce(const char *text, uint8_t nonce[RINGFORT_NONCE_SIZE]) {
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (digits != 2 * RINGFORT_NONCE_SIZE || text[digits] != '\0') {
        return -1;
    }
    for (size_t i = 0; i < RINGFORT_NONCE_SIZE; i++) {
        char pair[] = {text[2 * i], text[2 * i + 1], '\0'};
        nonce[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return 0;
}

static int save(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "wb");
    if (!file) {
        return -1;
    }
    size_t written = fwrite(bytes, 1, length, file);
    return fclose(file) == 0 && written == length ? 0 : -1;
}

int main(int argc, char **argv) {
    uint8_t nonce[RINGFORT_NONCE_SIZE];
    if (argc != 3 || parse_nonce(argv[1], nonce) != 0) {
        fputs("usage: attest NONCE REPORT, where NONCE is 64 hexadecimal digits\n", stderr);
        return 2;
    }

    uint8_t report[RINGFORT_REPORT_ROOM];
    long length = ringfort_report(nonce, data, report, sizeof report);
    if (length < 0) {
        perror("cannot get a report; is this an enclave?");
        return 1;
    }
    if (save(argv[2], report, (size_t)length) != 0) {
        perror(argv[2]);
        return 1;
    }

    struct ringfort_versions versions;
    uint8_t key[RINGFORT_SEALING_KEY_SIZE];
    if (ringfort_current_versions(&versions) != 0 || ringfort_sealing_key(versions, key) != 0) {
        perror("cannot get a sealing key");
        return 1;
    }
    /* Enough to see that it is the same at each boot. A real program shows none of its key. */
    printf("versions %d %d\nkey %02x%02x%02x%02x\n", versions.monitor, versions.runtime, key[0],
           key[1], key[2], key[3]);
    return 0;
}
