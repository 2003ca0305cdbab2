/* Sends the server travellers, of whom every second is an impostor, and checks its answers.
 *
 * Usage: kiosk PORT REQUESTS */
#include "faces.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double micros(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
    const long requests = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (requests <= 0) {
        fputs("usage: kiosk PORT REQUESTS\n", stderr);
        return 2;
    }
    const struct sockaddr_in address = loopback((uint16_t)strtol(argv[1], NULL, 10));
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    if (server < 0 || connect(server, (const struct sockaddr *)&address, sizeof address) != 0) {
        perror("kiosk");
        return 1;
    }
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    static struct request request;
    long right = 0;
    double waited = 0;
    for (uint32_t shot = 1; shot <= requests; shot++) {
        const uint32_t impostor = shot % 2;
        request.person = (scatter(shot + (uint32_t)micros()) >> 8) % PEOPLE;
        photograph(&request.face, request.person + impostor, shot);

        uint8_t accepted = 0;
        const double start = micros();
        if (send(server, &request, sizeof request, MSG_NOSIGNAL) != sizeof request ||
            recv(server, &accepted, 1, 0) != 1) {
            fputs("kiosk: the server has gone\n", stderr);
            return 1;
        }
        waited += micros() - start;
        right += accepted != impostor;
    }
    printf("%ld of %ld answers right, %.0f us each\n", right, requests, waited / (double)requests);
    return right != requests;
}
