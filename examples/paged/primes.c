/* Counts the primes below a limit, with a sieve that lives encrypted in untrusted memory. Only the
 * annotation sets this apart from ordinary C, and any other compiler ignores it. */
#include <ringfort.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    const size_t limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 10000000;
    bool *composite = RINGFORT_IN(paged, calloc(limit, sizeof *composite));
    if (composite == NULL) {
        perror("primes");
        return EXIT_FAILURE;
    }

    size_t count = 0;
    for (size_t n = 2; n < limit; n++) {
        if (composite[n]) {
            continue;
        }
        count++;
        if (n <= limit / n) {
            for (size_t multiple = n * n; multiple < limit; multiple += n) {
                composite[multiple] = true;
            }
        }
    }
    printf("%zu primes below %zu\n", count, limit);
    free(composite);
    return EXIT_SUCCESS;
}
