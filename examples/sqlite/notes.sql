CREATE TABLE notes(id INTEGER PRIMARY KEY, body TEXT);
INSERT INTO notes
SELECT value, printf('Secret %d: %s', value, hex(randomblob(40))) FROM generate_series(1, 50000);
