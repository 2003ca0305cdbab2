CC = ringfort-cc
CFLAGS = -O2 -Wall -Wextra

bank: bank.c ringfort.toml
	$(CC) $(CFLAGS) -fringfort-config=ringfort.toml $< -o $@

# The journal is five times the size of its cache.
check: bank
	test "$$(RINGFORT_OPTIONS=stats=stats.json ./bank)" = \
		"after payment 4999, account 7 has 10 and all have 0"
	grep -q '"accesses": *2[0-9]\{4\}\b' stats.json
	grep -q '"writebacks": *[1-9]' stats.json

clean:
	rm -f bank stats.json

.PHONY: check clean
