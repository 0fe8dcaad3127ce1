-- The queries of nexmark.sql that Flink spells otherwise: chiefly windows, which it closes by watermark.

CREATE VIEW q5 AS
SELECT counted.auction_id, counted.bids FROM (
    SELECT auction_id, count(*) AS bids, window_start, window_end
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY window_start, window_end, auction_id
) counted JOIN (
    SELECT max(bids) AS bids, window_start, window_end FROM (
        SELECT auction_id, count(*) AS bids, window_start, window_end
        FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
        GROUP BY window_start, window_end, auction_id
    ) GROUP BY window_start, window_end
) most ON counted.window_start = most.window_start AND counted.window_end = most.window_end
      AND counted.bids = most.bids;

CREATE VIEW q7 AS
SELECT auction_id, price, bidder, ts, extra FROM (
    SELECT *, row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, ts) AS place
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
) WHERE place <= 1;

CREATE VIEW q8 AS
SELECT p.id, p.name, p.window_start AS opening FROM (
    SELECT id, name, window_start, window_end
    FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
) p JOIN (
    SELECT seller, window_start, window_end
    FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY seller, window_start, window_end
) a ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;

CREATE VIEW q22 AS
SELECT auction_id, bidder, price, channel, split_index(url, '/', 3) AS first_part,
       split_index(url, '/', 4) AS second_part, split_index(url, '/', 5) AS third_part
FROM bid;
