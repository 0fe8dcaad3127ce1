-- Precision marketing for a phone shop: what sells, to whom, and a profile of each user.

SET timezone = 'Asia/Shanghai';

-- A name is a tab-separated list of words.
CREATE TABLE phones (
    id BIGINT PRIMARY KEY, name TEXT, title TEXT, store_name TEXT, store_id INT, link TEXT,
    price DECIMAL(10,2), keyword TEXT, comment_count INT, good_comments INT, brand TEXT,
    model TEXT, color TEXT, listed TEXT, system TEXT
) WITH (topic = 'format-2-phones.phones', file = 'data/phones.csv', header = false, quote = '');

-- A place is a province and a city, separated by a space.
CREATE TABLE users (
    id BIGINT PRIMARY KEY, name TEXT, place TEXT, sex TEXT, birthday DATE
) WITH (topic = 'format-2-phones.users', file = 'data/users.csv', header = false, quote = '');

-- behavior is 0 click, 1 cart, 2 buy, 3 follow.
CREATE TABLE actions (
    user_id BIGINT, item_id BIGINT, behavior INT, month INT, day INT,
    ts TIMESTAMP GENERATED ALWAYS AS (make_date(2018, month, day)) STORED
) WITH (topic = 'format-2-phones.actions', file = 'data/actions.csv', header = false, time = 'ts', batch_rows = 1000);

CREATE TABLE comments (
    item_id BIGINT, text TEXT, time TIMESTAMP, user_id BIGINT, name TEXT, rank TEXT, color TEXT,
    replies INT, score INT, source TEXT
) WITH (topic = 'format-2-phones.comments', file = 'data/comments.tsv', header = false, delimiter = E'\t', quote = '',
        batch_rows = 1000);

-- What the reports build on.

CREATE VIEW handsets WITH (publish = false) AS
SELECT id, replace(name, E'\t', ' ') AS name, brand, model, price
FROM phones WHERE system IS NOT NULL;

CREATE VIEW listings WITH (publish = false) AS
SELECT h.name, h.brand, h.price,
       coalesce(a.purchases, 0) AS purchases, coalesce(a.actions, 0) AS actions
FROM handsets h LEFT JOIN (
    SELECT item_id, count(*) FILTER (WHERE behavior = 2) AS purchases, count(*) AS actions
    FROM actions GROUP BY item_id
) a ON a.item_id = h.id;

CREATE VIEW people WITH (publish = false) AS
SELECT id, sex, province,
       CASE WHEN age < 18 THEN 1 WHEN age < 24 THEN 2 WHEN age < 29 THEN 3 WHEN age < 34 THEN 4
            WHEN age < 39 THEN 5 WHEN age < 49 THEN 6 WHEN age >= 49 THEN 7 END AS age_band
FROM (SELECT id, sex, split_part(place, ' ', 1) AS province, 2019 - year(birthday) AS age
      FROM users) aged;

-- Reports.

CREATE VIEW top_brands AS
SELECT brand, sum(purchases) AS purchases, sum(actions) AS actions
FROM listings WHERE brand IS NOT NULL
GROUP BY brand ORDER BY purchases DESC, brand LIMIT 10;

CREATE VIEW top_huawei AS
SELECT name, sum(purchases) AS purchases, sum(actions) AS actions, count(*) AS listings
FROM listings WHERE brand = '华为（HUAWEI）'
GROUP BY name ORDER BY purchases DESC, name LIMIT 20;

CREATE VIEW top_apple AS
SELECT name, sum(purchases) AS purchases, sum(actions) AS actions, count(*) AS listings
FROM listings WHERE brand IN ('Apple', '苹果')
GROUP BY name ORDER BY purchases DESC, name LIMIT 20;

CREATE VIEW model_by_age AS
SELECT h.model, p.age_band, count(*) FILTER (WHERE a.behavior = 2) AS purchases,
       count(*) AS actions
FROM actions a JOIN handsets h ON h.id = a.item_id JOIN people p ON p.id = a.user_id
WHERE p.age_band IS NOT NULL
GROUP BY h.model, p.age_band ORDER BY purchases DESC, h.model, p.age_band LIMIT 50;

CREATE VIEW model_by_province AS
SELECT h.model, p.province, count(*) FILTER (WHERE a.behavior = 2) AS purchases,
       count(*) AS actions
FROM actions a JOIN handsets h ON h.id = a.item_id JOIN people p ON p.id = a.user_id
GROUP BY h.model, p.province ORDER BY purchases DESC, h.model, p.province;

CREATE VIEW by_day AS
SELECT a.month, a.day, count(*) FILTER (WHERE a.behavior = 2) AS purchases, count(*) AS actions
FROM actions a JOIN handsets h ON h.id = a.item_id
GROUP BY a.month, a.day ORDER BY purchases DESC, a.month, a.day;

CREATE VIEW by_price AS
SELECT CASE WHEN price <= 1000 THEN '1000元以下' WHEN price <= 2000 THEN '1000-2000元'
            WHEN price <= 3000 THEN '2000-3000元' WHEN price <= 5000 THEN '3000-5000元'
            WHEN price <= 10000 THEN '5000-10000元' WHEN price > 10000 THEN '10000以上' END AS band,
       sum(purchases) AS purchases, sum(actions) AS actions, count(*) AS listings
FROM listings GROUP BY band ORDER BY purchases DESC, band;

CREATE VIEW comment_length AS
SELECT sum(length(text)) AS characters FROM comments;

CREATE VIEW comment_words AS
SELECT word, count(*) AS times FROM (SELECT unnest(words(text)) AS word FROM comments) split
GROUP BY word ORDER BY times DESC, word;

-- Boards that move with time.

CREATE VIEW hot_this_week AS
SELECT item_id, count(*) AS actions, count(DISTINCT user_id) AS users
FROM actions WHERE ts > stream_time() - INTERVAL '7 days'
GROUP BY item_id ORDER BY actions DESC, item_id LIMIT 10;

CREATE VIEW trending AS
SELECT item_id, decayed_sum(1, ts, INTERVAL '3 days') AS heat
FROM actions GROUP BY item_id ORDER BY heat DESC, item_id LIMIT 10;

-- Tags. A user's profile is that user's rows from these four views.

CREATE VIEW sex_tags WITH (profile = 'user_id') AS
SELECT id AS user_id,
       'A111U002_00' || CASE sex WHEN '男' THEN '1' WHEN '女' THEN '2' ELSE '0' END AS tag_id,
       CASE WHEN sex IN ('男', '女') THEN sex ELSE '未知' END AS tag_name,
       '用户性别' AS tag_type
FROM people;

CREATE VIEW age_tags WITH (profile = 'user_id') AS
SELECT id AS user_id, 'A111U00100' || CAST(age_band AS TEXT) AS tag_id,
       CASE age_band WHEN 1 THEN '18岁以下' WHEN 2 THEN '24岁以下' WHEN 3 THEN '29岁以下'
                     WHEN 4 THEN '34岁以下' WHEN 5 THEN '39岁以下' WHEN 6 THEN '49岁以下'
                     ELSE '50岁以上' END AS tag_name,
       '用户年龄段' AS tag_type
FROM people WHERE age_band IS NOT NULL;

CREATE VIEW grade_tags WITH (profile = 'user_id') AS
SELECT user_id,
       'A111U003_00' || CASE grade WHEN '注册会员' THEN '1' WHEN '企业会员' THEN '2'
                                   WHEN '铜牌会员' THEN '3' WHEN '银牌会员' THEN '4'
                                   WHEN '金牌会员' THEN '5' WHEN '钻石会员' THEN '6'
                                   WHEN 'PLUS会员[试用]' THEN '7' WHEN 'PLUS会员' THEN '8'
                                   ELSE '0' END AS tag_id,
       grade AS tag_name, '用户等级' AS tag_type
FROM (SELECT user_id, arg_max(rank, time) AS grade FROM comments GROUP BY user_id) latest;

-- weight = type weight * sum(exp(-1.68 * age in days)) * TF * IDF
CREATE VIEW behavior_tags WITH (profile = 'user_id', weighting = 'tfidf') AS
SELECT user_id, 'B21U001_00' || CAST(behavior AS TEXT) AS tag_id,
       CASE behavior WHEN 0 THEN '点击' WHEN 1 THEN '添加购物车' WHEN 2 THEN '购买'
                     WHEN 3 THEN '关注' END AS tag_name,
       '用户行为' AS tag_type, count(*) AS count,
       decayed_sum(CASE behavior WHEN 2 THEN 5 WHEN 1 THEN 4 WHEN 3 THEN 3 ELSE 2 END, ts, 1.68)
           AS weight
FROM actions GROUP BY user_id, behavior;
