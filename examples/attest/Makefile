# PREFIX is where Ringfort is installed, or its checkout.
PREFIX = ../..
CC = riscv64-linux-gnu-gcc
CFLAGS = -O2 -Wall -Wextra -I$(PREFIX)/include
LDFLAGS = -static

attest: attest.c

clean:
	rm -f attest

.PHONY: clean
