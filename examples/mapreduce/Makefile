# Where Ringfort is installed.
PREFIX = $(shell dirname "$$(realpath "$$(command -v ringfort)")")/..

CC = riscv64-linux-gnu-gcc
CFLAGS = -O2 -Wall -Wextra -I"$(PREFIX)/include"
LDFLAGS = -static

all: wordcount worker plain

wordcount: LDLIBS = "$(PREFIX)/lib/ringfort/riscv/libringfort_host.a"
wordcount worker plain: words.o
wordcount.o worker.o plain.o words.o: words.h ../hosting.h

# Prints the measurement of every worker. This needs no virtual machine.
check: worker
	ringfort attest measure worker

clean:
	rm -f *.o wordcount worker plain part-*

.PHONY: all check clean
