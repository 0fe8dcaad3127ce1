-- Members whose attributes are nested. The same four come twice: as a JSON object, and as
-- key:value pairs. The reports read them by field, as a map and as a list.

CREATE TABLE members (
    id BIGINT, name TEXT, sex TEXT, age INT, address TEXT, registered TIMESTAMP, level INT,
    attributes JSON, pairs TEXT
) WITH (topic = 'format-2-members.members', file = 'data/members.tsv', header = false, delimiter = E'\t', quote = '',
        batch_rows = 1000);

CREATE VIEW sex_by_month AS
SELECT strftime(registered, '%Y-%m') AS month, address AS city,
       count(*) FILTER (WHERE sex = 'male') AS men, count(*) FILTER (WHERE sex = 'female') AS women
FROM members GROUP BY 1, 2 ORDER BY 1, 2;

CREATE VIEW system_by_age AS
SELECT address AS city,
       CASE WHEN age < 35 THEN 'young'
            WHEN age < CASE sex WHEN 'male' THEN 65 ELSE 55 END THEN 'middle-aged'
            ELSE 'old' END AS bracket,
       count(*) FILTER (WHERE (attributes ->> 'systemtype') = 'android') AS android,
       count(*) FILTER (WHERE (attributes ->> 'systemtype') = 'ios') AS ios
FROM members GROUP BY city, bracket ORDER BY city, bracket;

CREATE VIEW brands_by_education AS
SELECT city, traits['education'] AS education,
       list_sort(list(DISTINCT traits['phonebrand'])) AS brands
FROM (SELECT address AS city, str_to_map(pairs, ',', ':') AS traits FROM members) mapped
GROUP BY city, education ORDER BY city, education;

CREATE VIEW brands_by_level AS
SELECT level, histogram(attributes ->> 'phonebrand') AS users
FROM members GROUP BY level ORDER BY level;

CREATE VIEW top_attributes AS
SELECT attribute, count(*) AS members
FROM (SELECT unnest(string_split(pairs, ',')) AS attribute FROM members) listed
GROUP BY attribute ORDER BY members DESC, attribute LIMIT 10;
