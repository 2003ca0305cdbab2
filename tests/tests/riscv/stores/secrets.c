/* Uses an array at the places that two characters choose, and exits with what it finds there. */
#include <ringfort.h>
#include <stdint.h>
#include <string.h>

enum { ROWS = 8, WORDS = 512 };

static uint64_t rows[ROWS][WORDS] RINGFORT_STORE(STORE);
static uint64_t plain[WORDS];

__attribute__((noinline)) static uint64_t use(size_t i, size_t j) {
    rows[i][j] = j;
    for (int k = 0; k < WORDS; k++) {
        rows[i][k] += k ^ i;
    }
    memcpy((char *)rows + i * 1000 + j, plain, 100);
    memcpy(plain, rows[j % ROWS], sizeof plain);
    return rows[i][j] + plain[3] + ((unsigned char *)rows)[j * 50];
}

int main(int argc, char **argv) {
    if (argc != 2) {
        return 2;
    }
    return (int)(use((size_t)argv[1][0] % ROWS, (size_t)argv[1][1] * 4) % 100);
}
