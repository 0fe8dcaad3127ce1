-- Uses every operator and every accumulator, for the tests of what a checkpoint holds.

CREATE TABLE sales (
    id BIGINT, user_id INT, item TEXT, labels TEXT[], price DECIMAL(12,2), volume DECIMAL(30,2),
    score DOUBLE, ts TIMESTAMP
) WITH (topic = 'everything_sales', format = 'json', time = 'ts', dedupe = 'id',
        dedupe_horizon = '2 days');

CREATE TABLE users (user_id INT PRIMARY KEY, city TEXT, age INT)
WITH (topic = 'everything_users', format = 'json');

CREATE VIEW totals AS
SELECT count(*) AS n, count(score) AS scored, sum(price) AS revenue, sum(volume) AS volume,
       sum(score) AS score, stddev(score) AS spread, min(price) AS cheapest,
       max(volume) AS largest, max(item) AS last_item, approx_count_distinct(id) AS ids,
       approx_quantile(score, 0.5) AS middle
FROM sales;

CREATE VIEW per_item AS
SELECT item, count(*) AS n, count(DISTINCT user_id) AS buyers,
       approx_count_distinct(user_id) AS about, histogram(user_id % 3) AS thirds,
       decayed_sum(price, ts, INTERVAL '1 day') AS heat
FROM sales GROUP BY item;

CREATE VIEW top_users AS
SELECT user_id, count(*) AS n FROM sales GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;

CREATE VIEW dearest AS SELECT id, price FROM sales ORDER BY price DESC, id LIMIT 5;

CREATE VIEW favourites AS
SELECT * FROM (
    SELECT user_id % 4 AS team, item,
           rank() OVER (PARTITION BY user_id % 4 ORDER BY count(*) DESC) AS place
    FROM sales GROUP BY 1, 2
) ranked WHERE place <= 2;

CREATE VIEW seniority AS
SELECT user_id, dense_rank() OVER (PARTITION BY city ORDER BY age DESC) AS place FROM users;

CREATE VIEW per_city AS
SELECT city, count(*) AS n, sum(price) AS revenue, max(age) AS oldest
FROM sales LEFT JOIN users USING (user_id) GROUP BY city;

CREATE VIEW last_day AS
SELECT user_id % 5 AS team, count(*) AS n, sum(score) AS score, stddev(score) AS spread,
       min(item) AS first_item, approx_quantile(score, 0.9) AS high,
       decayed_sum(price, ts, INTERVAL '6 hours') AS heat
FROM sales WHERE ts > stream_time() - INTERVAL '1 day' GROUP BY 1;

CREATE VIEW settled AS
SELECT count(*) AS n FROM sales WHERE ts <= stream_time() - INTERVAL '1 hour';

CREATE VIEW words AS
SELECT word, count(*) AS n FROM (
    SELECT unnest(labels) AS word FROM sales UNION ALL SELECT city FROM users
) both_tables GROUP BY word;

CREATE VIEW item_tags WITH (profile = 'user_id') AS
SELECT user_id, item AS tag_id, item AS tag_name, 'item' AS tag_type, count(*) AS count
FROM sales GROUP BY user_id, item;
