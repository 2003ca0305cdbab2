# One program with two file-backed stores: the encrypted one, and one of its own.
CC = ringfort-cc
CFLAGS = -O2 -Wall -Wextra
export RINGFORT_OPTIONS = key_file=notes.key

notes: notes.c mirror.c ringfort.toml
	$(CC) $(CFLAGS) -fringfort-config=ringfort.toml notes.c -o $@

notes.key:
	ringfort file keygen $@

check: notes notes.key
	rm -f a.secret a.precious
	./notes a.secret "under the oak"
	! grep -q oak a.secret
	test "$$(./notes a.secret)" = "under the oak"
	./notes a.precious "under the oak"
	printf damage | dd of=a.precious bs=1 seek=12 conv=notrunc status=none
	test "$$(./notes a.precious)" = "under the oak"

clean:
	rm -f notes notes.key a.secret a.precious

.PHONY: check clean
