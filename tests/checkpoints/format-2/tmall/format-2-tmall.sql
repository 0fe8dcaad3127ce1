-- Purchase behaviour on Tmall, from 11 May to 12 November.

-- time_stamp is mmdd. action_type is 0 click, 1 cart, 2 buy, 3 favourite.
CREATE TABLE user_log (
    user_id INT, item_id INT, cat_id INT, seller_id INT, brand_id INT,
    time_stamp INT, action_type INT,
    happened DATE GENERATED ALWAYS AS (make_date(2014, time_stamp // 100, time_stamp % 100)) STORED
) WITH (topic = 'format-2-tmall.user_log', file = 'data/user_log_format1.csv', time = 'happened', batch_rows = 1000);

CREATE TABLE user_info (
    user_id INT PRIMARY KEY, age_range INT, gender INT
) WITH (topic = 'format-2-tmall.user_info', file = 'data/user_info_format1.csv');

-- The twelve reports of the Tmall workload, in SQL that DuckDB runs as it stands.
-- Every row of user_log counts as a purchase, as in the published exercise.
-- Each ORDER BY ends in a unique key, so each report has exactly one right answer.

CREATE VIEW user_count AS
SELECT count(user_id) AS users FROM user_info;

CREATE VIEW event_count AS
SELECT count(user_id) AS events FROM user_log;

CREATE VIEW seller_count AS
SELECT count(DISTINCT seller_id) AS sellers FROM user_log;

CREATE VIEW top_items AS
SELECT item_id, count(*) AS events FROM user_log
GROUP BY item_id ORDER BY events DESC, item_id LIMIT 10;

CREATE VIEW top_brands AS
SELECT brand_id, count(*) AS events FROM user_log WHERE brand_id IS NOT NULL
GROUP BY brand_id ORDER BY events DESC, brand_id LIMIT 10;

CREATE VIEW top_users AS
SELECT user_id, count(*) AS events FROM user_log
GROUP BY user_id ORDER BY events DESC, user_id LIMIT 50;

CREATE VIEW daily_trend AS
SELECT time_stamp, count(*) AS events FROM user_log
GROUP BY time_stamp ORDER BY time_stamp;

CREATE VIEW daily_users AS
SELECT time_stamp, approx_count_distinct(user_id) AS users FROM user_log
GROUP BY time_stamp ORDER BY time_stamp;

CREATE VIEW brand_repurchase AS
WITH purchases AS (
    SELECT user_id, brand_id, count(*) AS times FROM user_log WHERE brand_id IS NOT NULL
    GROUP BY user_id, brand_id
)
SELECT brand_id, count(*) AS buyers,
       sum(CASE WHEN times >= 2 THEN 1 ELSE 0 END) AS repeat_buyers,
       round(sum(CASE WHEN times >= 2 THEN 1 ELSE 0 END) * 1.0 / count(*), 4) AS rate
FROM purchases GROUP BY brand_id ORDER BY rate DESC, buyers DESC, brand_id LIMIT 10;

CREATE VIEW by_gender AS
SELECT u.gender, count(*) AS events,
       round(count(*) * 1.0 / count(DISTINCT l.user_id), 2) AS events_per_user
FROM user_log l JOIN user_info u ON l.user_id = u.user_id
GROUP BY u.gender ORDER BY u.gender;

CREATE VIEW by_age AS
SELECT u.age_range, count(*) AS events,
       round(count(*) * 1.0 / count(DISTINCT l.user_id), 2) AS events_per_user
FROM user_log l JOIN user_info u ON l.user_id = u.user_id
GROUP BY u.age_range ORDER BY u.age_range;

CREATE VIEW brand_top_items AS
SELECT brand_id, item_id, events, place FROM (
    SELECT brand_id, item_id, count(*) AS events,
           row_number() OVER (PARTITION BY brand_id ORDER BY count(*) DESC, item_id) AS place
    FROM user_log WHERE brand_id IS NOT NULL GROUP BY brand_id, item_id
) ranked WHERE place <= 3 ORDER BY brand_id, place;

-- Four more, which tell a purchase from a click.

CREATE VIEW purchases_by_gender AS
SELECT CASE u.gender WHEN 0 THEN 'female' WHEN 1 THEN 'male' WHEN 2 THEN 'undisclosed'
                     ELSE 'unknown' END AS label,
       count(*) AS events, count(*) FILTER (WHERE l.action_type = 2) AS purchases
FROM user_log l JOIN user_info u ON l.user_id = u.user_id
GROUP BY label ORDER BY purchases DESC, label;

CREATE VIEW november_trend AS
SELECT happened, count(*) AS events, count(*) FILTER (WHERE action_type = 2) AS purchases
FROM user_log WHERE happened BETWEEN DATE '2014-11-01' AND DATE '2014-11-12'
GROUP BY happened ORDER BY happened;

-- One returning buyer out of one would top the list, so a brand needs ten buyers.
CREATE VIEW true_repurchase AS
WITH purchases AS (
    SELECT user_id, brand_id, count(*) AS times FROM user_log
    WHERE action_type = 2 AND brand_id IS NOT NULL GROUP BY user_id, brand_id
)
SELECT brand_id, count(*) AS buyers, count(*) FILTER (WHERE times >= 2) AS repeat_buyers,
       round(count(*) FILTER (WHERE times >= 2) / count(*), 4) AS rate
FROM purchases GROUP BY brand_id HAVING count(*) >= 10
ORDER BY rate DESC, buyers DESC, brand_id LIMIT 10;

-- Each step counts the users who also took the steps before it.
CREATE VIEW funnel AS
WITH steps AS (
    SELECT user_id,
           count(*) FILTER (WHERE action_type = 0) AS clicks,
           count(*) FILTER (WHERE action_type = 1) AS carts,
           count(*) FILTER (WHERE action_type = 2) AS buys
    FROM user_log GROUP BY user_id
)
SELECT count(*) FILTER (WHERE clicks > 0) AS clicked,
       count(*) FILTER (WHERE clicks > 0 AND carts > 0) AS carted,
       count(*) FILTER (WHERE clicks > 0 AND carts > 0 AND buys > 0) AS bought
FROM steps;
