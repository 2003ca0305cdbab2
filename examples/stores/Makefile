# Builds one program over the stores in C, and again with `compress` in Rust.
CC = ringfort-cc
CFLAGS = -O2

all: sieve-c sieve-rust

sieve-c: compress.c
sieve-rust: compress-rs/Cargo.toml compress-rs/src/lib.rs

sieve-%: sieve.c flat.c %.toml
	$(CC) $(CFLAGS) -fringfort-config=$*.toml sieve.c -o $@

check: check-c check-rust

check-%: sieve-%
	test "$$(RINGFORT_OPTIONS=stats=$*.json ./$<)" = "148933 primes, of which 37267 end in 7"
	grep -q '"compressed_bytes": *[0-9]' $*.json
	grep -q '"writebacks": *[1-9]' $*.json

clean:
	rm -f sieve-c sieve-rust c.json rust.json

.PHONY: all check clean
