CC = ringfort-cc
CFLAGS = -O2 -Wall -Wextra

primes: primes.c

# The sieve is six times the size of the trusted cache.
check: primes
	RINGFORT_OPTIONS=cache=1M,stats=stats.json ./primes 6000000 | grep "^412849 primes"
	cat stats.json

clean:
	rm -f primes stats.json

.PHONY: check clean
