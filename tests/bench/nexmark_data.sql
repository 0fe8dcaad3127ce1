-- Nexmark's events, made by DuckDB from the variable `events`.
-- There is one a millisecond. Of every 50, one is a person, three are auctions and the rest are bids.
-- Half of the bids go to a hot auction; three in four bidders and sellers are hot; the hot ones move on.

CREATE MACRO pick(i, salt, choices) AS (hash(i::TEXT || salt) % choices)::BIGINT;
CREATE MACRO letters(i, salt, length) AS repeat(md5(i::TEXT || salt), 1 + length // 32)[:length];
CREATE MACRO price(i, salt) AS round(100 * pow(10, pick(i, salt, 600000) / 1e5))::BIGINT;
CREATE MACRO recent(i, salt, newest, span, hot_quarters) AS CASE
    WHEN pick(i, salt || ' is hot', 4) < hot_quarters THEN newest // 100 * 100
    ELSE newest - pick(i, salt, least(span, newest + 1))
END;

CREATE VIEW event AS
SELECT i, i % 50 AS slot, i // 50 AS last_person, i // 50 * 3 + least(i % 50, 3) - 1 AS last_auction,
       TIMESTAMP '2024-01-01 07:55:00' + to_milliseconds(i) AS ts
FROM range(getvariable('events')) counted(i);

CREATE VIEW person AS
SELECT last_person AS id, letters(i, 'name', 8 + pick(i, 'name', 8)) AS name,
       letters(i, 'email', 10) || '@mail.example' AS email, letters(i, 'card', 19) AS credit_card,
       'city ' || pick(i, 'city', 10) AS city,
       ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'][1 + pick(i, 'state', 6)] AS state,
       ts, letters(i, 'extra', 100 + pick(i, 'extra', 40)) AS extra
FROM event WHERE slot = 0;

CREATE VIEW auction AS
SELECT last_auction AS id, letters(i, 'item', 5 + pick(i, 'item', 15)) AS item_name,
       letters(i, 'about', 10 + pick(i, 'about', 90)) AS description, price(i, 'initial') AS initial_bid,
       price(i, 'initial') + price(i, 'reserve') AS reserve,
       ts, ts + to_milliseconds(1 + pick(i, 'length', 3333)) AS expires,
       recent(i, 'seller', last_person, 1000, 3) AS seller, 10 + pick(i, 'category', 5) AS category,
       letters(i, 'extra', 300 + pick(i, 'extra', 150)) AS extra
FROM event WHERE slot BETWEEN 1 AND 3;

CREATE VIEW bid AS
SELECT recent(i, 'auction', last_auction, 100, 2) AS auction_id,
       recent(i, 'bidder', last_person, 1000, 3) AS bidder, price(i, 'price') AS price,
       coalesce(['Apple', 'Google', 'Facebook', 'Baidu'][1 + pick(i, 'known', 8)],
                'channel-' || pick(i, 'channel', 10000)) AS channel,
       format('https://shop.example/{}/{}/{}/item.htm?query=1{}', letters(i, 'a', 3 + i % 3),
              letters(i, 'b', 4), letters(i, 'c', 5),
              if(pick(i, 'tagged', 10) > 0, '&channel_id=' || pick(i, 'channel', 10000), '')) AS url,
       ts, letters(i, 'extra', 55 + pick(i, 'extra', 25)) AS extra
FROM event WHERE slot > 3;

CREATE VIEW side_input AS SELECT id, 'label ' || id AS label FROM range(10000) counted(id);
