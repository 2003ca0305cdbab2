-- A database file through its journal: a commit, a rollback, a vacuum and a second connection.
PRAGMA cache_size = 20;
CREATE TABLE squares (n INTEGER PRIMARY KEY, square INTEGER, words TEXT);
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 4000)
INSERT INTO squares SELECT n, n * n % 1009, printf('%.80c', char(65 + n % 26)) FROM numbers;
CREATE INDEX by_square ON squares (square, words);
BEGIN;
UPDATE squares SET words = lower(words);
.connection 1
.open squares.db
SELECT 'the first connection has the lock', count(*) FROM squares;
.connection 0
ROLLBACK;
DELETE FROM squares WHERE n % 3 = 0;
VACUUM;
.open squares.db
SELECT square, count(*), substr(min(words), 1, 3) FROM squares GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
UPDATE squares SET square = square + 1;
SELECT sum(square) FROM squares;
PRAGMA integrity_check;
