/* What the server and the kiosk share: the protocol, and a stand-in for a camera. */
#ifndef FACES_H
#define FACES_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#ifndef PEOPLE
#define PEOPLE 1024
#endif

enum { SIDE = 512, REGION = 64 };

struct face {
    uint8_t pixels[SIDE][SIDE];
};

/* The answer is one byte: 1 if the face is that person's, and otherwise 0. */
struct request {
    uint32_t person;
    struct face face;
};

static inline uint32_t scatter(uint32_t number) {
    number = (number ^ number >> 15) * 0x9e3779b1U;
    return (number ^ number >> 13) * 0x2c1b3c6dU;
}

/* Each region has stripes whose slope depends on the person. Each shot has its own noise. */
static inline void photograph(struct face *face, uint32_t person, uint32_t shot) {
    for (uint32_t y = 0; y < SIDE; y++) {
        for (uint32_t left = 0; left < SIDE; left += REGION) {
            const uint32_t slope = scatter((person * SIDE + y / REGION) * SIDE + left + 1);
            const uint32_t across = (slope >> 28) - 8;
            const uint32_t down = (slope >> 24 & 15) - 8;
            for (uint32_t x = left; x < left + REGION; x++) {
                const uint32_t noise = scatter((shot * SIDE + y) * SIDE + x) >> 30;
                face->pixels[y][x] = (uint8_t)(x * across + y * down + noise);
            }
        }
    }
}

static inline struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

#endif
