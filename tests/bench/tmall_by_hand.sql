-- The twelve reports as an expert would rewrite them for a batch engine: the events are grouped
-- once for several reports, and before any join. Views that are not here stay as in tmall.sql.

CREATE VIEW per_user WITH (publish = false) AS
SELECT user_id, count(*) AS n FROM user_log GROUP BY user_id;

CREATE VIEW per_item WITH (publish = false) AS
SELECT brand_id, item_id, count(*) AS n FROM user_log GROUP BY brand_id, item_id;

CREATE VIEW top_items AS
SELECT item_id, sum(n) AS events FROM per_item
GROUP BY item_id ORDER BY events DESC, item_id LIMIT 10;

CREATE VIEW top_brands AS
SELECT brand_id, sum(n) AS events FROM per_item WHERE brand_id IS NOT NULL
GROUP BY brand_id ORDER BY events DESC, brand_id LIMIT 10;

CREATE VIEW top_users AS
SELECT user_id, n AS events FROM per_user ORDER BY events DESC, user_id LIMIT 50;

CREATE VIEW by_gender AS
SELECT u.gender, sum(l.n) AS events, round(sum(l.n) * 1.0 / count(*), 2) AS events_per_user
FROM per_user l JOIN user_info u ON l.user_id = u.user_id GROUP BY u.gender ORDER BY u.gender;

CREATE VIEW by_age AS
SELECT u.age_range, sum(l.n) AS events, round(sum(l.n) * 1.0 / count(*), 2) AS events_per_user
FROM per_user l JOIN user_info u ON l.user_id = u.user_id GROUP BY u.age_range ORDER BY u.age_range;

CREATE VIEW brand_top_items AS
SELECT brand_id, item_id, events, place FROM (
    SELECT brand_id, item_id, n AS events,
           row_number() OVER (PARTITION BY brand_id ORDER BY n DESC, item_id) AS place
    FROM per_item WHERE brand_id IS NOT NULL
) ranked WHERE place <= 3 ORDER BY brand_id, place;
