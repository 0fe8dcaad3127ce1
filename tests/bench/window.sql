-- A one-hour window with a count, a distinct count and a sketch.

CREATE TABLE clicks (user_id BIGINT, item_id BIGINT, ts TIMESTAMP) WITH (time = 'ts');

CREATE VIEW hot_items AS
SELECT item_id, count(*) AS clicks, count(DISTINCT user_id) AS users
FROM clicks WHERE ts > stream_time() - INTERVAL '1 hour'
GROUP BY item_id ORDER BY clicks DESC, item_id LIMIT 10;

CREATE VIEW audience AS
SELECT approx_count_distinct(user_id) AS users
FROM clicks WHERE ts > stream_time() - INTERVAL '1 hour';
