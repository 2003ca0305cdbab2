# SQLite's own shell, unmodified, on encrypted databases. The one flag does it all: the pattern also
# takes in the journal and the log, whose names add to the database's.
CC = ringfort-cc
CFLAGS = -O2
FILES = -fringfort-files='*.db*'

# The folder with sqlite3.c, sqlite3.h and shell.c. If they are not there, they come from Debian.
SQLITE = amalgamation

# An extension would have no checks. Temporary tables would go to files that have no such name.
CPPFLAGS = -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_TEMP_STORE=3 -DSQLITE_DEFAULT_MMAP_SIZE=0x40000000

sqlite3: $(SQLITE)/sqlite3.c
	$(CC) $(CFLAGS) $(CPPFLAGS) $(FILES) $(SQLITE)/shell.c $(SQLITE)/sqlite3.c -lm -o $@

$(SQLITE)/sqlite3.c:
	sh fetch.sh $(SQLITE)

notes.key:
	ringfort file keygen $@

# The database is about five times the size of the trusted cache.
RUN = RINGFORT_OPTIONS=key_file=notes.key,cache=1M,stats=stats.json ./sqlite3 -bail notes.db

check: sqlite3 notes.key
	rm -f notes.db* opened.sqlite
	$(RUN) < notes.sql
	$(RUN) "SELECT count(*) FROM notes WHERE body LIKE 'Secret %7:%'" | grep -x 5000
	cat stats.json
	! grep -q -e Secret -e SQLite notes.db
	ringfort file verify --key-file notes.key notes.db
	ringfort file open --key-file notes.key notes.db opened.sqlite
	grep -q Secret opened.sqlite
	./sqlite3 opened.sqlite 'PRAGMA integrity_check' | grep -x ok

clean:
	rm -f sqlite3 notes.db* notes.key opened.sqlite stats.json

.PHONY: check clean
