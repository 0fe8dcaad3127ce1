CREATE TABLE events (id INT PRIMARY KEY, plan TEXT, rev INT) WITH (topic = 'format-2-keyed', format = 'json');
            CREATE VIEW v AS SELECT id, plan FROM events WHERE plan IS NOT NULL AND true;