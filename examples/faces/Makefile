# `make STORE=oram_paged` keeps the ORAM itself in encrypted untrusted memory.
CC = ringfort-cc
CFLAGS = -O2 -Wall -Wextra
STORE = oram

all: server kiosk

server kiosk: %: %.c faces.h
	$(CC) $(CFLAGS) -DSTORE=$(STORE) $< -o $@

# All 1,024 people take 1 GiB, so the check enrols 32.
small-%: %.c faces.h
	$(CC) $(CFLAGS) -DSTORE=$(STORE) -DPEOPLE=32 $< -o $@

# An image is 64 blocks. Each is accessed once when a person is enrolled, and once for a request.
check: small-server small-kiosk
	RINGFORT_OPTIONS=stats=stats.json ./small-server 1 | { read -r port && ./small-kiosk "$$port" 20; }
	grep "\"accesses\": *$$(((32 + 20) * 64))\b" stats.json

clean:
	rm -f server kiosk small-server small-kiosk stats.json

.PHONY: all check clean
