-- Fills, indexes, joins, sorts and rewrites a table of orders in memory, and prints digests.
-- The parameter @percent (1 to 100) shrinks the data.

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, note TEXT);

INSERT INTO customers
SELECT value, 'customer ' || (value * 7919 % 10007), value % 97
FROM generate_series(1, 200 * @percent);

INSERT INTO orders
SELECT value, 1 + value * 48271 % (200 * @percent), value * 16807 % 100003,
    printf('%x %.*c', value * 2654435761 % 4294967296, value % 200, 'x')
FROM generate_series(1, 5000 * @percent);

CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_note ON orders (note);

SELECT hex(sha3_query('
    SELECT region, sum(cents), length(group_concat(note))
    FROM customers JOIN orders ON customer = customers.id GROUP BY region'));

UPDATE orders SET note = upper(note) || cents WHERE id % 3 = 0;
DELETE FROM orders WHERE id % 5 = 0;
VACUUM;

SELECT hex(sha3_query('SELECT json_object(''id'', id, ''note'', note) FROM orders ORDER BY cents, id'));
