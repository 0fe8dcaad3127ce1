-- The views of tmall.sql that Flink runs better when they are written otherwise.
-- Counting each user's events before the join spares it keeping every event.

CREATE VIEW by_gender AS
SELECT u.gender, sum(l.events) AS events, round(sum(l.events) * 1.0 / count(*), 2) AS events_per_user
FROM (SELECT user_id, count(*) AS events FROM user_log GROUP BY user_id) l
JOIN user_info u ON l.user_id = u.user_id GROUP BY u.gender;

CREATE VIEW by_age AS
SELECT u.age_range, sum(l.events) AS events, round(sum(l.events) * 1.0 / count(*), 2) AS events_per_user
FROM (SELECT user_id, count(*) AS events FROM user_log GROUP BY user_id) l
JOIN user_info u ON l.user_id = u.user_id GROUP BY u.age_range;
