/* An ordinary program. It knows nothing of the enclave that `ringfort vm run` puts it in. */
#include <stdio.h>

int main(int argc, char **argv) {
    printf("Hello, %s!\n", argc > 1 ? argv[1] : "enclave");
    return 0;
}
