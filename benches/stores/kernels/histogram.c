/* Counts the values of each colour in a 24 MB picture. */
#include "kernel.h"

static unsigned char *picture;
static int bytes;

void prepare(void) {
    bytes = given(24000000);
    picture = INPUT(bytes);
    for (int i = 0; i < bytes; i++) {
        picture[i] = (unsigned char)draw();
    }
}

uint64_t compute(void) {
    int blue[256] = {0};
    int green[256] = {0};
    int red[256] = {0};
    for (int i = 0; i + 2 < bytes; i += 3) {
        blue[picture[i]]++;
        green[picture[i + 1]]++;
        red[picture[i + 2]]++;
    }
    uint64_t checksum = 0;
    for (int value = 0; value < 256; value++) {
        checksum = checksum * 31 + blue[value] + 2 * green[value] + 3 * red[value];
    }
    return checksum;
}
