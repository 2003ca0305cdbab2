CC = ringfort-cc
CFLAGS = -O2 -Wall -Wextra -ffreestanding -fno-stack-protector
INCLUDE = $$(dirname "$$(readlink -f "$$(command -v $(CC))")")/../include

squares: main.c platform.o
	$(CC) $(CFLAGS) -nostdlib -static -Wl,--entry=enter -fringfort-options=cache=1M -o $@ $^

# The runtime calls the hooks, so they must not be instrumented.
platform.o: platform.c
	clang-19 $(CFLAGS) -I"$(INCLUDE)" -c $<

check: squares
	./squares >stats.json
	grep '"misses":[1-9]' stats.json

clean:
	rm -f squares platform.o stats.json

.PHONY: check clean
