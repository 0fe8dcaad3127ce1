-- Nexmark: an auction site's people, auctions and bids. Each query runs on its own.

CREATE TABLE person (
    id BIGINT, name TEXT, email TEXT, credit_card TEXT, city TEXT, state TEXT, ts TIMESTAMP, extra TEXT
) WITH (file = 'person.csv', format = 'json', time = 'ts');

CREATE TABLE auction (
    id BIGINT, item_name TEXT, description TEXT, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP,
    expires TIMESTAMP, seller BIGINT, category BIGINT, extra TEXT
) WITH (file = 'auction.csv', format = 'json', time = 'ts');

CREATE TABLE bid (
    auction_id BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT, ts TIMESTAMP, extra TEXT
) WITH (file = 'bid.csv', format = 'json', time = 'ts');

CREATE TABLE side_input (id BIGINT, label TEXT) WITH (file = 'side_input.csv', format = 'json');

-- Pass through.
CREATE VIEW q0 AS SELECT auction_id, bidder, price, ts, extra FROM bid;

-- Dollars to euros.
CREATE VIEW q1 AS SELECT auction_id, bidder, 0.908 * price AS euros, ts, extra FROM bid;

-- Bids on some auctions.
CREATE VIEW q2 AS SELECT auction_id, price FROM bid WHERE auction_id % 123 = 0;

-- Who sells in one category in three states.
CREATE VIEW q3 AS
SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- The average closing price of each category.
CREATE VIEW q4 AS
SELECT category, avg(CAST(closing AS DOUBLE)) AS average FROM (
    SELECT a.id, a.category, max(b.price) AS closing
    FROM auction a JOIN bid b ON a.id = b.auction_id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY a.id, a.category
) closed GROUP BY category;

-- The auctions with the most bids in ten seconds, every two seconds.
CREATE VIEW q5 AS
SELECT auction_id, bids FROM (
    SELECT auction_id, count(*) AS bids, rank() OVER (PARTITION BY opening ORDER BY count(*) DESC) AS place
    FROM (
        SELECT auction_id, time_bucket(INTERVAL '2 seconds', ts) - hop * INTERVAL '2 seconds' AS opening
        FROM bid, unnest(ARRAY[0, 1, 2, 3, 4]) AS hops(hop)
    ) hopped GROUP BY opening, auction_id
) ranked WHERE place <= 1;

-- The average closing price of each seller's last ten auctions.
CREATE VIEW q6 AS
SELECT seller, avg(CAST(closing AS DOUBLE)) AS average FROM (
    SELECT seller, closing, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS place
    FROM (
        SELECT a.id, a.seller, a.expires, max(b.price) AS closing
        FROM auction a JOIN bid b ON a.id = b.auction_id AND b.ts BETWEEN a.ts AND a.expires
        GROUP BY a.id, a.seller, a.expires
    ) closed
) ranked WHERE place <= 10 GROUP BY seller;

-- The highest bid of every ten seconds.
CREATE VIEW q7 AS
SELECT auction_id, price, bidder, ts, extra FROM (
    SELECT *, row_number() OVER (
        PARTITION BY time_bucket(INTERVAL '10 seconds', ts) ORDER BY price DESC, ts
    ) AS place FROM bid
) ranked WHERE place <= 1;

-- People who opened an auction in the ten seconds in which they joined.
CREATE VIEW q8 AS
SELECT p.id, p.name, p.opening
FROM (SELECT id, name, time_bucket(INTERVAL '10 seconds', ts) AS opening FROM person) p
JOIN (SELECT DISTINCT seller, time_bucket(INTERVAL '10 seconds', ts) AS opening FROM auction) a
ON p.id = a.seller AND p.opening = a.opening;

-- Each auction with its winning bid.
CREATE VIEW q9 AS
SELECT * FROM (
    SELECT a.*, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra,
           row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
    FROM auction a JOIN bid b ON a.id = b.auction_id AND b.ts BETWEEN a.ts AND a.expires
) ranked WHERE place <= 1;

-- Bids with a label from a small table. Both engines read that from a topic.
CREATE VIEW q13 AS
SELECT b.auction_id, b.bidder, b.price, b.ts, s.label
FROM bid b JOIN side_input s ON b.auction_id % 10000 = s.id;

-- Calculations on each row.
CREATE VIEW q14 AS
SELECT auction_id, bidder, 0.908 * price AS euros, ts, extra,
       CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day'
            WHEN hour(ts) <= 6 OR hour(ts) >= 20 THEN 'night' ELSE 'other' END AS time_of_day,
       char_length(extra) - char_length(replace(extra, 'c', '')) AS letters
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- Bids, bidders and auctions of each day, in all and in three bands of price.
CREATE VIEW q15 AS
SELECT CAST(ts AS DATE) AS bid_day,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
       count(DISTINCT auction_id) AS auctions,
       count(DISTINCT auction_id) FILTER (WHERE price < 10000) AS low_auctions,
       count(DISTINCT auction_id) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
       count(DISTINCT auction_id) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bid GROUP BY CAST(ts AS DATE);

-- The same for each channel.
CREATE VIEW q16 AS
SELECT channel, CAST(ts AS DATE) AS bid_day, max(hour(ts) * 60 + minute(ts)) AS last_minute,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
       count(DISTINCT auction_id) AS auctions,
       count(DISTINCT auction_id) FILTER (WHERE price < 10000) AS low_auctions,
       count(DISTINCT auction_id) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
       count(DISTINCT auction_id) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bid GROUP BY channel, CAST(ts AS DATE);

-- The prices of each auction and day.
CREATE VIEW q17 AS
SELECT auction_id, CAST(ts AS DATE) AS bid_day, count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       min(price) AS lowest, max(price) AS highest, avg(CAST(price AS DOUBLE)) AS average,
       sum(price) AS total
FROM bid GROUP BY auction_id, CAST(ts AS DATE);

-- Each bidder's last bid on each auction.
CREATE VIEW q18 AS
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY bidder, auction_id ORDER BY ts DESC) AS place FROM bid
) ranked WHERE place <= 1;

-- The ten highest bids of each auction.
CREATE VIEW q19 AS
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY auction_id ORDER BY price DESC, ts) AS place FROM bid
) ranked WHERE place <= 10;

-- The bids of one category, with their auctions.
CREATE VIEW q20 AS
SELECT b.*, a.item_name, a.description, a.initial_bid, a.reserve, a.ts AS auction_ts, a.expires,
       a.seller, a.category, a.extra AS auction_extra
FROM bid b JOIN auction a ON b.auction_id = a.id WHERE a.category = 10;

-- A channel's id, from its name or from the URL.
CREATE VIEW q21 AS
SELECT auction_id, bidder, price, channel,
       CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
            WHEN 'baidu' THEN '3' ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
FROM bid WHERE url LIKE '%&channel_id=%' OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu');

-- The directories of the URL.
CREATE VIEW q22 AS
SELECT auction_id, bidder, price, channel, split_part(url, '/', 4) AS first_part,
       split_part(url, '/', 5) AS second_part, split_part(url, '/', 6) AS third_part
FROM bid;
