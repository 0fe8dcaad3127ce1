-- A year of store sales. Needs TALLY_MASK_KEY: e-mail addresses, street addresses and card
-- numbers become keyed digests as they are read, and go no further.

CREATE TABLE customers (
    customer_id INT PRIMARY KEY, first_name TEXT, last_name TEXT, email TEXT, gender TEXT,
    address TEXT, country TEXT, language TEXT, job TEXT, credit_type TEXT, credit_no TEXT
) WITH (topic = 'format-2-retail.customers', file = 'data/customer_details.csv', mask = 'email, address, credit_no');

CREATE TABLE stores (
    store_id INT PRIMARY KEY, store_name TEXT, employee_number INT
) WITH (topic = 'format-2-retail.stores', file = 'data/store_details.csv');

-- Ids repeat and may be malformed, so the id is text and no key. Every row counts.
CREATE TABLE transactions (
    transaction_id TEXT, customer_id INT, store_id INT, price DECIMAL(10,2), product TEXT,
    date DATE, time TIME
) WITH (topic = 'format-2-retail.transactions', file = 'data/transaction_details.csv', batch_rows = 1000);

CREATE TABLE reviews (
    transaction_id TEXT, store_id INT, review_score INT
) WITH (topic = 'format-2-retail.reviews', file = 'data/store_review.csv', batch_rows = 1000);

-- What the reports build on.

CREATE VIEW sales WITH (publish = false) AS
SELECT customer_id, store_id, price, product, date,
       year(date) AS year, quarter(date) AS quarter, month(date) AS month, hour(time) AS hour,
       CASE WHEN hour(time) <= 5 OR hour(time) > 22 THEN 'night'
            WHEN hour(time) <= 8 THEN 'early morning' WHEN hour(time) <= 11 THEN 'morning'
            WHEN hour(time) <= 13 THEN 'noon' WHEN hour(time) <= 18 THEN 'afternoon'
            WHEN hour(time) <= 22 THEN 'evening' END AS part_of_day
FROM transactions;

CREATE VIEW customer_totals WITH (publish = false) AS
SELECT s.customer_id, c.first_name || ' ' || c.last_name AS name,
       count(*) AS transactions, sum(s.price) AS spend
FROM sales s JOIN customers c ON c.customer_id = s.customer_id
GROUP BY s.customer_id, c.first_name, c.last_name;

CREATE VIEW customer_months WITH (publish = false) AS
SELECT year, month, customer_id, count(*) AS transactions, sum(price) AS spend
FROM sales GROUP BY year, month, customer_id;

CREATE VIEW store_totals WITH (publish = false) AS
SELECT t.store_name, t.employee_number, count(*) AS transactions, sum(s.price) AS revenue,
       count(DISTINCT s.customer_id) AS customers
FROM sales s JOIN stores t ON t.store_id = s.store_id
GROUP BY t.store_name, t.employee_number;

-- Quality.

CREATE VIEW quality AS
SELECT count(*) AS all_rows,
       count(transaction_id) - count(DISTINCT transaction_id) AS repeated_ids,
       count(*) - count(transaction_id) AS empty_ids,
       count(*) FILTER (WHERE NOT regexp_matches(transaction_id, '^[0-9]+$')) AS malformed_ids
FROM transactions;

CREATE VIEW repeats WITH (key = 'new_id') AS
SELECT transaction_id || '_' || CAST(nth - 1 AS TEXT) AS new_id, customer_id, price, date, time
FROM (
    SELECT transaction_id, customer_id, price, date, time,
           row_number() OVER (PARTITION BY transaction_id
                              ORDER BY date, time, customer_id, price) AS nth
    FROM transactions WHERE transaction_id IS NOT NULL
) numbered WHERE nth > 1;

-- Customers.

CREATE VIEW directory WITH (key = 'customer_id') AS
SELECT customer_id, first_name, last_name, email, address, credit_no FROM customers;

CREATE VIEW commonest_card AS
SELECT credit_type, count(*) AS customers FROM customers
GROUP BY credit_type ORDER BY customers DESC, credit_type LIMIT 1;

CREATE VIEW top_jobs AS
SELECT job, count(*) AS customers FROM customers
GROUP BY job ORDER BY customers DESC, job LIMIT 5;

CREATE VIEW commonest_card_of_us_women AS
SELECT credit_type, count(*) AS customers FROM customers
WHERE country = 'United States' AND gender = 'Female'
GROUP BY credit_type ORDER BY customers DESC, credit_type LIMIT 1;

CREATE VIEW by_country_and_gender AS
SELECT country, gender, count(*) AS customers FROM customers
GROUP BY country, gender ORDER BY country, gender;

-- Revenue over time.

CREATE VIEW by_year AS
SELECT year, sum(price) AS revenue, count(*) AS transactions,
       count(DISTINCT customer_id) AS customers
FROM sales GROUP BY year ORDER BY year;

CREATE VIEW by_quarter AS
SELECT year, quarter, sum(price) AS revenue, count(DISTINCT customer_id) AS customers
FROM sales GROUP BY year, quarter ORDER BY year, quarter;

CREATE VIEW by_month AS
SELECT year, month, sum(price) AS revenue, count(*) AS transactions
FROM sales GROUP BY year, month ORDER BY year, month;

CREATE VIEW by_day AS
SELECT date, count(*) AS transactions FROM sales GROUP BY date ORDER BY date;

CREATE VIEW by_weekday AS
SELECT isodow(date) AS weekday, sum(price) AS revenue FROM sales GROUP BY weekday ORDER BY weekday;

CREATE VIEW workday_average AS
SELECT isodow(date) AS weekday, round(avg(price), 2) AS average
FROM sales WHERE isodow(date) <= 5 GROUP BY weekday ORDER BY weekday;

CREATE VIEW by_hour AS
SELECT hour, sum(price) AS revenue FROM sales GROUP BY hour ORDER BY hour;

CREATE VIEW by_part_of_day AS
SELECT part_of_day, sum(price) AS revenue, round(avg(price), 2) AS average
FROM sales GROUP BY part_of_day ORDER BY revenue DESC, part_of_day;

-- Who buys, and what.

CREATE VIEW top_customers_by_transactions AS
SELECT customer_id, name, transactions FROM customer_totals
ORDER BY transactions DESC, customer_id LIMIT 10;

CREATE VIEW top_customers_by_spend AS
SELECT customer_id, name, spend FROM customer_totals ORDER BY spend DESC, customer_id LIMIT 10;

CREATE VIEW rarest_customer AS
SELECT customer_id, name, transactions FROM customer_totals
ORDER BY transactions, customer_id LIMIT 1;

CREATE VIEW highest_average_spend AS
SELECT customer_id, name, round(spend / transactions, 2) AS average FROM customer_totals
ORDER BY average DESC, customer_id LIMIT 1;

CREATE VIEW biggest_spender_by_month AS
SELECT year, month, customer_id, spend FROM (
    SELECT *, rank() OVER (PARTITION BY year, month ORDER BY spend DESC) AS place
    FROM customer_months
) ranked WHERE place = 1 ORDER BY year, month, customer_id;

CREATE VIEW most_frequent_by_month AS
SELECT year, month, customer_id, transactions FROM (
    SELECT *, rank() OVER (PARTITION BY year, month ORDER BY transactions DESC) AS place
    FROM customer_months
) ranked WHERE place = 1 ORDER BY year, month, customer_id;

CREATE VIEW top_products_by_revenue AS
SELECT product, sum(price) AS revenue FROM sales
GROUP BY product ORDER BY revenue DESC, product LIMIT 5;

CREATE VIEW top_products_by_purchases AS
SELECT product, count(*) AS purchases FROM sales
GROUP BY product ORDER BY purchases DESC, product LIMIT 5;

CREATE VIEW top_products_by_customers AS
SELECT product, count(DISTINCT customer_id) AS customers FROM sales
GROUP BY product ORDER BY customers DESC, product LIMIT 5;

-- Stores.

CREATE VIEW stores_by_customers AS
SELECT store_name, customers FROM store_totals ORDER BY customers DESC, store_name;

CREATE VIEW stores_by_revenue AS
SELECT store_name, revenue, round(revenue / sum(revenue) OVER (), 4) AS share
FROM store_totals ORDER BY revenue DESC, store_name;

CREATE VIEW stores_by_transactions AS
SELECT store_name, transactions FROM store_totals ORDER BY transactions DESC, store_name;

CREATE VIEW per_employee AS
SELECT store_name, round(revenue / employee_number, 2) AS revenue_each,
       round(transactions / employee_number, 2) AS visits_each
FROM store_totals ORDER BY revenue_each DESC, store_name;

CREATE VIEW store_top_product AS
SELECT store_id, product, purchases FROM (
    SELECT store_id, product, count(*) AS purchases,
           row_number() OVER (PARTITION BY store_id ORDER BY count(*) DESC, product) AS place
    FROM sales GROUP BY store_id, product
) ranked WHERE place = 1 ORDER BY store_id;

CREATE VIEW store_top_customers AS
SELECT store_id, customer_id, spend, place FROM (
    SELECT store_id, customer_id, sum(price) AS spend,
           row_number() OVER (PARTITION BY store_id ORDER BY sum(price) DESC, customer_id) AS place
    FROM sales GROUP BY store_id, customer_id
) ranked WHERE place <= 5 ORDER BY store_id, place;

CREATE VIEW store_busiest_part_of_day AS
SELECT store_id, part_of_day, transactions FROM (
    SELECT store_id, part_of_day, count(*) AS transactions,
           row_number() OVER (PARTITION BY store_id ORDER BY count(*) DESC, part_of_day) AS place
    FROM sales GROUP BY store_id, part_of_day
) ranked WHERE place = 1 ORDER BY store_id;

CREATE VIEW store_by_month AS
SELECT store_id, year, month, sum(price) AS revenue FROM sales
GROUP BY store_id, year, month ORDER BY store_id, year, month;

-- Reviews.

CREATE VIEW misfiled_reviews AS
SELECT r.transaction_id, t.store_id AS sold_by, r.store_id AS reviewed, count(*) AS reviews
FROM reviews r JOIN transactions t ON t.transaction_id = r.transaction_id
WHERE r.store_id <> t.store_id
GROUP BY r.transaction_id, t.store_id, r.store_id;

CREATE VIEW review_coverage AS
SELECT t.store_id, count(*) AS transactions, count(r.transaction_id) AS reviewed,
       round(count(r.transaction_id) / count(*), 4) AS share
FROM transactions t
LEFT JOIN (SELECT DISTINCT transaction_id FROM reviews) r ON r.transaction_id = t.transaction_id
GROUP BY t.store_id ORDER BY t.store_id;

-- A repeated id would count its review twice in a join, so reviews are counted apart.
CREATE VIEW by_score AS
WITH scored AS (
    SELECT transaction_id, coalesce(CAST(review_score AS TEXT), 'unscored') AS score FROM reviews
)
SELECT n.score, n.reviews, coalesce(c.customers, 0) AS customers
FROM (SELECT score, count(*) AS reviews FROM scored GROUP BY score) n
LEFT JOIN (
    SELECT r.score, count(DISTINCT t.customer_id) AS customers
    FROM scored r JOIN transactions t ON t.transaction_id = r.transaction_id GROUP BY r.score
) c ON c.score = n.score
ORDER BY n.score;

CREATE VIEW loyal_reviewers AS
SELECT t.customer_id, min(r.store_id) AS favourite_store, count(*) AS five_stars
FROM reviews r JOIN transactions t ON t.transaction_id = r.transaction_id
WHERE r.review_score = 5
GROUP BY t.customer_id HAVING count(DISTINCT r.store_id) = 1;
