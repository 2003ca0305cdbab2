/* Counts the primes below two million. The sieve is in the store `compress`, and is twice as
 * large as its cache. The counts of last digits are in the store `flat`. */
#include <ringfort.h>
#include <stdio.h>
#include <stdlib.h>

enum { LIMIT = 2 * 1000 * 1000 };

static int ending_in[10] RINGFORT_STORE(flat);

int main(void) {
    char *composite = RINGFORT_IN(compress, calloc(LIMIT, 1));
    if (!composite) {
        return 1;
    }
    for (long number = 2; number < LIMIT; number++) {
        if (composite[number]) {
            continue;
        }
        ending_in[number % 10]++;
        for (long multiple = number * number; multiple < LIMIT; multiple += number) {
            composite[multiple] = 1;
        }
    }
    free(composite);

    int primes = 0;
    for (int digit = 0; digit < 10; digit++) {
        primes += ending_in[digit];
    }
    printf("%d primes, of which %d end in 7\n", primes, ending_in[7]);
    return 0;
}
