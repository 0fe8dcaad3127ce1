-- Behaviour and brand-affinity tags for every user of the Tmall log.

CREATE TABLE user_log (
    user_id INT, brand_id INT, time_stamp INT, action_type INT,
    ts TIMESTAMP GENERATED ALWAYS AS (make_date(2014, time_stamp // 100, time_stamp % 100)) STORED
) WITH (time = 'ts', batch_rows = 1000);

CREATE VIEW event_count AS
SELECT count(*) AS events FROM user_log;

CREATE VIEW behavior_tags WITH (profile = 'user_id', weighting = 'tfidf') AS
SELECT user_id, 'B' || CAST(action_type AS TEXT) AS tag_id,
       CASE action_type WHEN 0 THEN 'click' WHEN 1 THEN 'cart' WHEN 2 THEN 'buy'
                        ELSE 'favourite' END AS tag_name,
       'behavior' AS tag_type, count(*) AS count,
       decayed_sum(1, ts, INTERVAL '30 days') AS weight
FROM user_log GROUP BY user_id, action_type;

CREATE VIEW brand_tags WITH (profile = 'user_id') AS
SELECT user_id, 'A' || CAST(brand_id AS TEXT) AS tag_id, CAST(brand_id AS TEXT) AS tag_name,
       'brand' AS tag_type, count
FROM (
    SELECT user_id, brand_id, count(*) AS count,
           row_number() OVER (PARTITION BY user_id ORDER BY count(*) DESC, brand_id) AS place
    FROM user_log WHERE brand_id IS NOT NULL GROUP BY user_id, brand_id
) ranked WHERE place <= 5;
