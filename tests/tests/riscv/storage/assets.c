/* The PSA calls and the store's root, through their headers. */

#include <psa/internal_trusted_storage.h>
#include <psa/protected_storage.h>
#include <ringfort_storage.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(value, expected) expect(__LINE__, (long)(value), (long)(expected))

static int failures;

static void expect(int line, long value, long expected) {
    if (value != expected) {
        printf("line %d: %ld, not %ld\n", line, value, expected);
        failures++;
    }
}

static void tour(void) {
    static char large[16321];
    char text[16] = "...............";
    size_t length = 99;
    struct psa_storage_info_t info = {0};

    EXPECT(psa_ps_get_info(5, &info), PSA_ERROR_DOES_NOT_EXIST);
    EXPECT(psa_ps_set(5, 9, "protected", PSA_STORAGE_FLAG_NO_CONFIDENTIALITY), PSA_SUCCESS);
    EXPECT(psa_its_get_info(5, &info), PSA_ERROR_DOES_NOT_EXIST);
    EXPECT(psa_its_set(5, 8, "internal", PSA_STORAGE_FLAG_WRITE_ONCE), PSA_SUCCESS);
    EXPECT(psa_its_set(5, 0, NULL, 0), PSA_ERROR_NOT_PERMITTED);
    EXPECT(psa_its_remove(5), PSA_ERROR_NOT_PERMITTED);
    EXPECT(psa_its_get(5, 5, sizeof text, text, &length), PSA_SUCCESS);
    EXPECT(length == 3 && strncmp(text, "nal.", 4) == 0, 1);
    EXPECT(psa_ps_get(5, 10, 1, text, &length), PSA_ERROR_INVALID_ARGUMENT);
    EXPECT(psa_ps_get(5, 0, 1, NULL, &length), PSA_ERROR_INVALID_ARGUMENT);
    EXPECT(psa_ps_set(0, 1, "x", 0), PSA_ERROR_INVALID_ARGUMENT);
    EXPECT(psa_ps_set(6, 1, "x", 8), PSA_ERROR_NOT_SUPPORTED);
    EXPECT(psa_ps_set(6, sizeof large, large, 0), PSA_ERROR_INSUFFICIENT_STORAGE);
    EXPECT(psa_ps_set(6, sizeof large - 1, large, 0), PSA_SUCCESS);
    EXPECT(psa_ps_create(6, 10, 0), PSA_ERROR_ALREADY_EXISTS);
    EXPECT(psa_ps_remove(6), PSA_SUCCESS);

    EXPECT(psa_ps_get_support(), PSA_STORAGE_SUPPORT_SET_EXTENDED);
    EXPECT(psa_ps_create(6, 10, PSA_STORAGE_FLAG_NO_REPLAY_PROTECTION), PSA_SUCCESS);
    EXPECT(psa_ps_set_extended(6, 1, 1, "x"), PSA_ERROR_INVALID_ARGUMENT);
    EXPECT(psa_ps_set_extended(6, 0, 4, "abcd"), PSA_SUCCESS);
    EXPECT(psa_ps_set_extended(6, 2, 4, "CDEF"), PSA_SUCCESS);
    EXPECT(psa_ps_get_info(6, &info), PSA_SUCCESS);
    EXPECT(info.capacity == 10 && info.size == 6 && info.flags == 4, 1);
    EXPECT(psa_ps_get(6, 0, sizeof text, text, &length), PSA_SUCCESS);
    EXPECT(length == 6 && strncmp(text, "abCDEF.", 7) == 0, 1);
    printf("%d failures\n", failures);
}

/* Counts its runs in an asset, and prints the count and the new root. It first pins `pinned`. */
static void count(const char *pinned) {
    uint8_t root[RINGFORT_STORAGE_ROOT_SIZE] = {0};
    if (pinned && strlen(pinned) == 2 * sizeof root) {
        for (size_t index = 0; index < sizeof root; index++) {
            char digits[] = {pinned[2 * index], pinned[2 * index + 1], 0};
            root[index] = (uint8_t)strtoul(digits, NULL, 16);
        }
        if (ringfort_storage_pin(root) != 0) {
            printf("%m, ");
        }
    }
    int runs = 0;
    size_t length = 0;
    psa_status_t status = psa_ps_get(1, 0, sizeof runs, &runs, &length);
    if (status != PSA_SUCCESS && status != PSA_ERROR_DOES_NOT_EXIST) {
        printf("status %d\n", status);
        return;
    }
    runs++;
    EXPECT(psa_ps_set(1, sizeof runs, &runs, 0), PSA_SUCCESS);
    EXPECT(ringfort_storage_root(root), 0);
    printf("run %d ", runs);
    for (size_t index = 0; index < sizeof root; index++) {
        printf("%02x", root[index]);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    if (argc == 1) {
        tour();
    } else {
        count(argv[2]);
    }
    return failures;
}
