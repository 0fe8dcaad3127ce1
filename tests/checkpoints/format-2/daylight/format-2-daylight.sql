-- What must go by the instant when the clocks change. DuckDB checks it with TIMESTAMPTZ columns.

SET timezone = 'America/New_York';

CREATE TABLE events (
    id INT, user_id INT, ts TIMESTAMP
) WITH (topic = 'format-2-daylight.events', format = 'json', time = 'ts', dedupe = 'id', dedupe_horizon = '2 hours');

CREATE TABLE orders (
    id INT PRIMARY KEY, user_id INT, upd TIMESTAMP
) WITH (topic = 'format-2-daylight.orders', format = 'json', version = 'upd');

CREATE VIEW clock AS SELECT stream_time()::TIMESTAMP AS shown;

CREATE VIEW latest AS SELECT id, user_id, upd::TIMESTAMP AS upd FROM orders;

CREATE VIEW per_hour AS
SELECT hour(ts) AS hour, count(*) AS n, count(DISTINCT ts::TIMESTAMP) AS times,
       min(ts::TIMESTAMP) AS least, max(ts::TIMESTAMP) AS greatest
FROM events GROUP BY 1;

-- Windows.

CREATE VIEW last_quarter AS
SELECT id, ts::TIMESTAMP AS ts FROM events WHERE ts > stream_time() - INTERVAL '15 minutes';

CREATE VIEW settled AS
SELECT count(*) AS n, sum(id) AS ids FROM events WHERE ts <= stream_time() - INTERVAL '30 minutes';

CREATE VIEW whole_minutes AS
SELECT count(*) AS n, sum(id) AS ids FROM events
WHERE date_trunc('minute', ts) >= date_trunc('minute', stream_time() - INTERVAL '20 minutes');

CREATE VIEW unexpired AS
SELECT count(*) AS n, sum(id) AS ids FROM events WHERE ts + INTERVAL '45 minutes' > stream_time();

CREATE VIEW this_day AS SELECT count(*) AS n FROM events WHERE ts::DATE = stream_time()::DATE;

CREATE VIEW fresh_orders AS SELECT id FROM orders WHERE upd > stream_time() - INTERVAL '20 minutes';

CREATE VIEW open_orders AS
SELECT id FROM orders WHERE upd + INTERVAL '25 minutes' > stream_time();

CREATE VIEW idle_users AS
SELECT user_id, max(ts)::TIMESTAMP AS seen FROM events GROUP BY user_id
HAVING max(ts) < stream_time() - INTERVAL '10 minutes';

CREATE VIEW waiting_users AS
SELECT user_id FROM orders GROUP BY user_id HAVING min(upd) > stream_time() - INTERVAL '25 minutes';

CREATE VIEW joined AS
SELECT count(*) AS n, sum(e.id) AS ids FROM events e LEFT JOIN orders o ON o.id = e.user_id
WHERE coalesce(o.upd, e.ts) > stream_time() - INTERVAL '15 minutes';

CREATE VIEW united AS
SELECT count(*) AS n FROM (SELECT ts FROM events UNION ALL SELECT upd FROM orders) times
WHERE ts > stream_time() - INTERVAL '35 minutes';

-- Decay.

CREATE VIEW heat AS
SELECT o.user_id, decayed_sum(1, ts, INTERVAL '30 minutes') AS heat
FROM events e JOIN orders o ON o.id = e.user_id GROUP BY 1;

CREATE VIEW recent_heat AS
SELECT decayed_sum(id, ts, 24) AS heat FROM events WHERE ts > stream_time() - INTERVAL '50 minutes';

CREATE VIEW tags WITH (profile = 'user_id') AS
SELECT user_id, 'seen' AS tag_id, 'seen' AS tag_name, 'event' AS tag_type,
       decayed_sum(1, ts, INTERVAL '30 days') AS weight
FROM events GROUP BY user_id;
