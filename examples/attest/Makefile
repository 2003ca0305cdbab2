# Where Ringfort is installed.
PREFIX = $(shell dirname "$$(realpath "$$(command -v ringfort)")")/..

CC = riscv64-linux-gnu-gcc
CFLAGS = -O2 -Wall -Wextra -I"$(PREFIX)/include"
LDFLAGS = -static

attest: attest.c

# Prints the measurement that its reports will carry. This needs no virtual machine.
check: attest
	ringfort attest measure attest

clean:
	rm -f attest

.PHONY: check clean
