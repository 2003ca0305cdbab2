# Where Ringfort is installed.
PREFIX = $(shell dirname "$$(realpath "$$(command -v ringfort)")")/..

# The files of Debian's libmbedtls-dev for riscv64. If they are not there, they are fetched.
MBEDTLS = mbedtls

CC = riscv64-linux-gnu-gcc
CFLAGS = -O2 -Wall -Wextra -I$(MBEDTLS)/usr/include -I"$(PREFIX)/include"
LDFLAGS = -static -L$(MBEDTLS)/usr/lib/riscv64-linux-gnu
LDLIBS = -lmbedtls -lmbedx509 -lmbedcrypto

server: server.c | $(MBEDTLS)

$(MBEDTLS):
	sh fetch.sh $@

check: server
	echo hello | python3 client.py server ringfort vm run ./server | grep -x HELLO

clean:
	rm -f server

.PHONY: check clean
