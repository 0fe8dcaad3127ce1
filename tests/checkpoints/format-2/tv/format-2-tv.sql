-- What a broadcaster's subscribers watch.

-- duration is in milliseconds. Only programmes on demand have a category.
CREATE TABLE viewing (
    phone_no BIGINT, duration BIGINT, station_name TEXT, origin_time TIMESTAMP, end_time TIMESTAMP,
    res_name TEXT, owner_code TEXT, owner_name TEXT, category_name TEXT, res_type INT,
    vod_title TEXT, program_title TEXT, day TEXT, origin_time1 TEXT, end_time1 TEXT,
    wat_time BIGINT, data TEXT
) WITH (topic = 'format-2-tv.viewing', file = 'data/viewing.csv', header = false, batch_rows = 1000);

CREATE TABLE subscribers (
    phone_no BIGINT, owner_name TEXT, run_name TEXT, run_time TIMESTAMP, sm_name TEXT,
    owner_code TEXT
) WITH (topic = 'format-2-tv.subscribers', file = 'data/subscribers.csv', header = false, batch_rows = 1000);

CREATE VIEW row_counts WITH (key = 'source') AS
SELECT 'viewing' AS source, count(*) AS total FROM viewing
UNION ALL
SELECT 'subscribers' AS source, count(*) AS total FROM subscribers;

CREATE VIEW longest_viewings AS
SELECT duration, phone_no, origin_time, station_name, program_title FROM viewing
ORDER BY duration DESC, phone_no, origin_time LIMIT 20;

CREATE VIEW top_viewers AS
SELECT phone_no, sum(wat_time) AS watched FROM viewing
GROUP BY phone_no ORDER BY watched DESC, phone_no LIMIT 20;

CREATE VIEW top_stations_by_viewings AS
SELECT station_name, count(*) AS viewings FROM viewing WHERE category_name IS NOT NULL
GROUP BY station_name ORDER BY viewings DESC, station_name LIMIT 20;

CREATE VIEW top_stations_by_duration AS
SELECT station_name, sum(duration) AS total_ms FROM viewing
GROUP BY station_name ORDER BY total_ms DESC, station_name LIMIT 20;

CREATE VIEW by_status AS
SELECT run_name, count(*) AS subscribers FROM subscribers
GROUP BY run_name ORDER BY subscribers DESC, run_name;
