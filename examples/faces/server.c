/* The face verification server of the CoSMIX paper. A kiosk sends a name and a photograph, and the
 * server compares that with the person's image, by local binary patterns.
 *
 * The annotation hides whose image is fetched. It does not hide which counter of a histogram each
 * pixel raises, from an attacker who can watch single cache lines.
 *
 * Usage: server [CONNECTIONS]. It prints its port, and stops after so many connections. */
#include "faces.h"

#include <ringfort.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef STORE
#define STORE oram
#endif

static struct face database[PEOPLE] RINGFORT_STORE(STORE);

/* Of a region's pixels, how many have each pattern of brighter neighbours. */
static void histogram(const struct face *face, int top, int left, int counts[256]) {
    for (int y = top + 1; y < top + REGION - 1; y++) {
        const uint8_t *above = face->pixels[y - 1];
        const uint8_t *row = face->pixels[y];
        const uint8_t *below = face->pixels[y + 1];
        for (int x = left + 1; x < left + REGION - 1; x++) {
            const uint8_t own = row[x];
            counts[(above[x - 1] > own) | (above[x] > own) << 1 | (above[x + 1] > own) << 2 |
                   (row[x + 1] > own) << 3 | (below[x + 1] > own) << 4 | (below[x] > own) << 5 |
                   (below[x - 1] > own) << 6 | (row[x - 1] > own) << 7]++;
        }
    }
}

/* The chi-square distance of the histograms: from 0 to 2. */
static double distance(const struct face *one, const struct face *other) {
    double sum = 0;
    for (int top = 0; top < SIDE; top += REGION) {
        for (int left = 0; left < SIDE; left += REGION) {
            int counts[2][256] = {0};
            histogram(one, top, left, counts[0]);
            histogram(other, top, left, counts[1]);
            for (int pattern = 0; pattern < 256; pattern++) {
                const double difference = counts[0][pattern] - counts[1][pattern];
                sum += difference * difference / (counts[0][pattern] + counts[1][pattern] + 1);
            }
        }
    }
    return sum / (SIDE * SIDE);
}

static bool verify(const struct request *request) {
    static struct face enrolled;
    if (request->person >= PEOPLE) {
        return false;
    }
    enrolled = database[request->person];
    return distance(&enrolled, &request->face) < 0.25;
}

static void serve(int kiosk) {
    static struct request request;
    while (recv(kiosk, &request, sizeof request, MSG_WAITALL) == sizeof request) {
        const uint8_t answer = verify(&request);
        send(kiosk, &answer, 1, MSG_NOSIGNAL);
    }
    close(kiosk);
}

int main(int argc, char **argv) {
    static struct face face;
    for (uint32_t person = 0; person < PEOPLE; person++) {
        photograph(&face, person, 0);
        database[person] = face;
    }

    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        perror("server");
        return 1;
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : -1; left != 0; left--) {
        const int kiosk = accept(listener, NULL, NULL);
        if (kiosk >= 0) {
            serve(kiosk);
        }
    }
    return 0;
}
