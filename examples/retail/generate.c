/* Writes a year of store sales, with the flaws of the published files: repeated ids, two clocks,
 * quoted commas, unscored and misfiled reviews. It adds empty and malformed ids. The published
 * size is 8100 rows. */
#include "examples/generator.h"

enum { STORES = 5 };

/* A transaction's store follows from its id, so that most reviews can name the right one. */
static uint64_t store_of(uint64_t transaction)
{
    return 1 + scramble(transaction) % STORES;
}

static void write_stores(const struct request *request)
{
    static const char *const names[STORES] = {"Harbour", "Old Town", "Station", "Park", "Campus"};
    struct sheet sheet = sheet_create(request, "store_details.csv", ',');
    sheet_header(&sheet, "store_id,store_name,employee_number");
    for (size_t i = 0; i < STORES; i++) {
        sheet_number(&sheet, i + 1);
        sheet_text(&sheet, names[i]);
        sheet_number(&sheet, 8 + random_below(25));
        sheet_end_row(&sheet);
    }
    sheet_close(&sheet);
}

static void write_customer(struct sheet *sheet, uint32_t id)
{
    static const char *const countries[] = {"China", "United States", "Canada"};
    static const char *const languages[] = {"English", "Chinese", "French", "Spanish"};
    static const char *const jobs[] = {"Teacher", "Nurse",   "Engineer", "Accountant", "Cook",
                                       "Driver",  "Chemist", "Editor",   "Geologist",  "Tailor"};
    static const char *const cards[] = {"jcb", "mastercard", "visa", "maestro", "china-unionpay"};

    sheet_number(sheet, id);
    sheet_format(sheet, "Given%u", random_below(300));
    sheet_format(sheet, "Family%u", random_below(900));
    sheet_format(sheet, "customer%u@mail.example", id);
    sheet_text(sheet, random_chance(0.5) ? "Female" : "Male");
    sheet_format(sheet, "%u Sample Street", 1 + random_below(9999));
    sheet_text(sheet, RANDOM_ITEM(countries));
    sheet_text(sheet, RANDOM_ITEM(languages));
    sheet_text(sheet, RANDOM_ITEM(jobs));
    sheet_text(sheet, RANDOM_ITEM(cards));
    sheet_format(sheet, "0000%012u", random_below(UINT32_MAX));
    sheet_end_row(sheet);
}

static void write_product(struct sheet *sheet)
{
    static const char *const goods[] = {"Bread", "Cheese", "Wine", "Soup",  "Tea",
                                        "Beans", "Pasta",  "Rice", "Sauce", "Juice"};
    const char *good = RANDOM_ITEM(goods);
    unsigned variety = 1 + random_zipf(250, 30);
    if (variety % 4 == 0)
        sheet_format(sheet, "\"%s - No. %u, Large\"", good, variety);
    else
        sheet_format(sheet, "%s - No. %u", good, variety);
}

static void write_time_of_day(struct sheet *sheet)
{
    unsigned hour = random_chance(0.1) ? random_below(24) : 8 + random_below(14);
    unsigned minute = random_below(60);
    if (random_chance(0.12))
        sheet_format(sheet, "%u:%02u", hour, minute);
    else
        sheet_format(sheet, "%u:%02u %s", (hour + 11) % 12 + 1, minute, hour < 12 ? "AM" : "PM");
}

static void write_transaction(struct sheet *sheet, uint32_t serial, uint32_t customers)
{
    uint32_t id = random_chance(0.0125) ? 1 + random_below(serial) : serial;
    if (random_chance(0.001))
        sheet_empty(sheet);
    else
        sheet_format(sheet, "%s%u", random_chance(0.001) ? "T-" : "", id);
    sheet_number(sheet, 1 + random_zipf(customers, customers));
    sheet_number(sheet, store_of(serial));
    sheet_format(sheet, "%.2f", (100 + random_below(4900)) / 100.0);
    write_product(sheet);
    sheet_date(sheet, midnight_of(2017, 4, 1 + (int)random_below(365)));
    write_time_of_day(sheet);
    sheet_end_row(sheet);
}

static void write_review(struct sheet *sheet, size_t transactions)
{
    uint32_t id = 1 + random_below(transactions + transactions / 9); /* a tenth match nothing */
    sheet_number(sheet, id);
    sheet_number(sheet, random_chance(0.2) ? 1 + random_below(STORES) : store_of(id));
    if (random_chance(0.063))
        sheet_empty(sheet);
    else
        sheet_number(sheet, 5 - random_zipf(5, 3));
    sheet_end_row(sheet);
}

int main(int argc, char **argv)
{
    struct request request = request_parse(argc, argv);
    uint32_t customers = (uint32_t)(1 + request.rows / 16);
    write_stores(&request);

    struct sheet sheet = sheet_create(&request, "customer_details.csv", ',');
    sheet_header(&sheet, "customer_id,first_name,last_name,email,gender,address,country,language,"
                         "job,credit_type,credit_no");
    for (uint32_t i = 0; i < customers; i++)
        write_customer(&sheet, i + 1);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "transaction_details.csv", ',');
    sheet_header(&sheet, "transaction_id,customer_id,store_id,price,product,date,time");
    for (uint32_t i = 0; i < request.rows; i++)
        write_transaction(&sheet, i + 1, customers);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "store_review.csv", ',');
    sheet_header(&sheet, "transaction_id,store_id,review_score");
    for (size_t i = 0; i < request.rows / 8; i++)
        write_review(&sheet, request.rows);
    sheet_close(&sheet);
    return 0;
}
