-- Every operator, and every accumulator in both its layouts, for the fixtures of each format.
-- The lines marked "first" or "edited" are only in that version of the file.

SET timezone = 'America/New_York';

CREATE TABLE sales (
    id BIGINT, user_id INT, item TEXT, labels TEXT[], price DECIMAL(12,2), quantity INT,
    volume DECIMAL(30,2), score DOUBLE, card TEXT, details JSON, stamp TEXT,
    due TIMESTAMP, ts TIMESTAMP,
    amount DECIMAL(18,2) GENERATED ALWAYS AS (price * quantity) STORED,
    day DATE GENERATED ALWAYS AS (ts::DATE) STORED
) WITH (topic = 'format-2-cluster.sales', format = 'json', time = 'ts', dedupe = 'id', mask = 'card');

CREATE TABLE users (
    user_id INT PRIMARY KEY, city TEXT, age INT, email TEXT, balance DOUBLE
) WITH (topic = 'format-2-cluster.users', format = 'json', mask = 'email');

CREATE TABLE items (
    item TEXT PRIMARY KEY, kind TEXT, cost DECIMAL(8,2), updated TIMESTAMP
) WITH (topic = 'format-2-cluster.items', format = 'json', version = 'updated');

CREATE TABLE stock (
    shop INT, item TEXT, units INT, revision INT, PRIMARY KEY (shop, item)
) WITH (topic = 'format-2-cluster.stock', format = 'json', version = 'revision');

-- Accumulators of a stream that only grows.

CREATE VIEW totals AS
SELECT count(*) AS n, count(score) AS scored, sum(quantity) AS units, sum(amount) AS revenue,
       sum(volume) AS volume, sum(score) AS score, avg(score) AS mean, stddev(score) AS spread,
       min(price) AS cheapest, max(volume) AS largest, max(item) AS last_item, max(ts) AS newest,
       approx_count_distinct(id) AS ids, approx_quantile(score, 0.5) AS middle
FROM sales;

CREATE VIEW per_item AS
SELECT item, count(*) AS n, count(DISTINCT user_id) AS buyers, count(DISTINCT card) AS cards,
       approx_count_distinct(user_id) AS about, approx_quantile(quantity, 0.9) AS many,
       histogram(quantity % 3) AS thirds, arg_max(user_id, id) AS last_buyer,
       first(price ORDER BY id) AS first_price, bool_or(price > 98) AS was_dear,
       quantile_disc(quantity, 0.25) AS few, median(quantity) AS usual,
       sum(DISTINCT quantity) AS sizes, list_sort(list(DISTINCT quantity)) AS quantities,
       sum(price) FILTER (WHERE quantity > 2) AS bulk,
       decayed_sum(price, ts, INTERVAL '1 day') AS heat
FROM sales GROUP BY item;

CREATE VIEW per_size AS
SELECT quantity, count(*) AS n, count(DISTINCT user_id) AS buyers FROM sales GROUP BY quantity;

CREATE VIEW per_day_and_size AS
SELECT day, quantity, count(*) AS n, count(score) AS scored, sum(price) AS revenue
FROM sales GROUP BY day, quantity;

CREATE VIEW per_day AS
SELECT day, count(*) AS n, count(score) AS scored, sum(price) AS revenue FROM sales GROUP BY day;

-- The same, where rows are taken back.

CREATE VIEW last_hours AS
SELECT user_id % 5 AS team, count(*) AS n, count(score) AS scored, sum(quantity) AS units,
       sum(volume) AS volume, sum(score) AS score, var_pop(score) AS spread,
       min(price) AS cheapest, max(volume) AS largest, min(item) AS first_item,
       approx_count_distinct(item) AS items, approx_quantile(score, 0.9) AS high,
       count(DISTINCT user_id) AS buyers, histogram(quantity) AS sizes,
       arg_min(item, id) AS oldest, decayed_sum(price, ts, INTERVAL '6 hours') AS heat
FROM sales WHERE ts > stream_time() - INTERVAL '14 hours' GROUP BY 1;

CREATE VIEW residents AS
SELECT city, count(*) AS n, avg(balance) AS balance, stddev_pop(balance) AS spread,
       string_agg(user_id::TEXT, '+' ORDER BY user_id) AS ids, min(email) AS first_email
FROM users GROUP BY city;

-- Windows.

CREATE VIEW recent AS
SELECT count(*) AS n, min(ts) AS oldest FROM sales WHERE ts >= stream_time() - INTERVAL '10 hours';

CREATE VIEW settled AS
SELECT count(*) AS n, max(ts) AS newest FROM sales WHERE ts <= stream_time() - INTERVAL '2 hours';

CREATE VIEW earlier_days AS
SELECT day, count(*) AS n FROM sales WHERE day < stream_time()::DATE GROUP BY day;

CREATE VIEW this_day AS SELECT count(*) AS n FROM sales WHERE ts::DATE = stream_time()::DATE;

CREATE VIEW idle_users AS
SELECT user_id, max(ts) AS seen FROM sales GROUP BY user_id
HAVING max(ts) < stream_time() - INTERVAL '3 hours';

-- A sale is due either years ago or in two centuries.
CREATE VIEW by_the_wall_clock WITH (key = 'side') AS
SELECT 'after' AS side, count(*) AS n FROM sales WHERE due > now() AND quantity = 1
UNION ALL SELECT 'from', count(*) FROM sales WHERE due >= current_date AND quantity = 2
UNION ALL SELECT 'before', count(*) FROM sales WHERE due < now() - INTERVAL '1 day' AND quantity = 3
UNION ALL SELECT 'until', count(*) FROM sales WHERE due <= now() AND quantity = 4;

-- Rankings.

CREATE VIEW top_users AS
SELECT user_id, count(*) AS n FROM sales GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;

CREATE VIEW dearest AS SELECT id, price, ts FROM sales ORDER BY price DESC, id LIMIT 5 OFFSET 2;

CREATE VIEW trending AS
SELECT item, decayed_sum(1, ts, 1.68) AS heat FROM sales GROUP BY item
ORDER BY heat DESC, item LIMIT 5;

CREATE VIEW favourites AS
SELECT * FROM (
    SELECT user_id % 4 AS team, item,
           rank() OVER (PARTITION BY user_id % 4 ORDER BY count(*) DESC) AS place
    FROM sales GROUP BY 1, 2
) ranked WHERE place <= 2;

CREATE VIEW eldest AS
SELECT * FROM (
    SELECT user_id, dense_rank() OVER (ORDER BY age DESC) AS place FROM users
) ranked WHERE place <= 4;

CREATE VIEW seniority AS
SELECT user_id, dense_rank() OVER (PARTITION BY city ORDER BY age DESC) AS place,
       rank() OVER (ORDER BY age NULLS FIRST) AS youth,
       row_number() OVER (PARTITION BY city ORDER BY user_id) AS nth
FROM users;

CREATE VIEW last_sales AS
SELECT DISTINCT ON (user_id) user_id, id, item FROM sales ORDER BY user_id, id DESC;

-- Keyed tables, joins and set operations.

CREATE VIEW catalogue AS SELECT item, kind, cost, updated FROM items;

CREATE VIEW shelves AS SELECT shop, item, units, revision FROM stock;

CREATE VIEW per_city AS
SELECT city, count(*) AS n, sum(price) AS revenue, max(age) AS oldest
FROM sales LEFT JOIN users USING (user_id) GROUP BY city;

CREATE VIEW margins AS
SELECT kind, count(*) AS n, sum(price - cost) AS margin
FROM sales JOIN items USING (item) WHERE price > cost GROUP BY kind;

CREATE VIEW stocked AS
SELECT kind, shop, sum(units) AS units, count(*) AS n
FROM items FULL JOIN stock USING (item) GROUP BY kind, shop;

CREATE VIEW shares AS
SELECT item, sum(price) / sum(sum(price)) OVER () AS share FROM sales GROUP BY item;

CREATE VIEW thrifty AS
SELECT user_id FROM users u
WHERE NOT EXISTS (SELECT 1 FROM sales s WHERE s.user_id = u.user_id AND price > 97)
  AND age > (SELECT avg(age) / 2 FROM users);

CREATE VIEW unlisted AS SELECT item FROM sales EXCEPT SELECT item FROM items;

CREATE VIEW words AS
SELECT word, count(*) AS n FROM (
    SELECT unnest(labels) AS word FROM sales UNION ALL SELECT city FROM users
) both_tables GROUP BY word;

CREATE VIEW sizes AS
SELECT name, count(*) AS n
FROM sales JOIN (VALUES (1, 'one'), (2, 'two')) AS names(quantity, name) USING (quantity)
GROUP BY name;

-- Functions that prepare something when they are bound.

CREATE VIEW matches AS
SELECT count(*) FILTER (WHERE user_id IN (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233)) AS listed,
       count(*) FILTER (WHERE item NOT IN ('item 0', 'item 2', 'item 4', 'item 6', 'item 8',
                                           'item 10', 'item 12', 'item 14', 'item 16')) AS others,
       count(*) FILTER (WHERE regexp_matches(item, 'ITEM 1\d', 'i')) AS teens,
       count(*) FILTER (WHERE item LIKE '%3 with_a%') AS threes,
       count(*) FILTER (WHERE item ILIKE 'ITEM _') AS short,
       count(*) FILTER (WHERE list_contains(labels, 'label 1')) AS labelled,
       sum(CASE quantity WHEN 1 THEN 10 WHEN 2 THEN 20 WHEN 3 THEN 35 WHEN 4 THEN 45 WHEN 5 THEN 50
                         WHEN 6 THEN 52 WHEN 7 THEN 54 WHEN 8 THEN 56 ELSE 0 END) AS points,
       sum(regexp_extract(item, '(\d+)', 1)::INT) AS numbers,
       max(regexp_replace(item, '[aeiou]', '_', 'g')) AS consonants,
       sum(round(price / 3, 1)::DECIMAL(8,1)) AS thirds, sum(price::INT // 7 % 5) AS rests,
       sum(TRY(CAST(details ->> 'code' AS INT))) AS codes,
       sum((details -> '$.box.sides[1]')::INT) AS widths,
       max(json_extract_string(details, '/box/colour')) AS colour,
       min(md5(item || '/' || quantity)) AS digest
FROM sales;

CREATE VIEW calendar AS
SELECT strftime(due, '%Y-%m') AS month, count(*) AS n, min(date_trunc('week', due)) AS week,
       max(time_bucket(INTERVAL '6 hours', ts)) AS bucket, sum(extract(hour FROM ts)) AS hours,
       sum(date_diff('day', ts, due)) AS days, max(due + INTERVAL '1 month') AS reminder,
       min(strptime(stamp, '%d/%m/%Y %H.%M')) AS stamped, max(due::TEXT) AS spelt,
       min(ts AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'Europe/Oslo') AS abroad
FROM sales GROUP BY 1;

-- Tags.

CREATE VIEW item_tags WITH (profile = 'user_id', weighting = 'tfidf') AS
SELECT user_id, item AS tag_id, item AS tag_name, 'item' AS tag_type, count(*) AS count,
       decayed_sum(quantity, ts, INTERVAL '12 hours') AS weight
FROM sales GROUP BY user_id, item;

CREATE VIEW city_tags WITH (profile = 'user_id') AS
SELECT user_id, city AS tag_id, upper(city) AS tag_name, 'city' AS tag_type
FROM users WHERE city IS NOT NULL;

-- The edit. The first of these shares its group with top_users.

CREATE VIEW ages AS SELECT age // 20 AS score, count(*) AS n FROM users GROUP BY 1; -- edited
CREATE VIEW spend AS SELECT user_id, sum(amount) AS spend FROM sales GROUP BY user_id; -- edited
CREATE VIEW kinds AS SELECT kind, max(updated) AS updated FROM items GROUP BY kind; -- edited
