/* Writes a synthetic log with the columns, size and skew of the Tmall repeat-buyer data.
 *
 *   build/generate/tmall DIR ROWS SEED [user|time]      (the real log has 54925330 rows)
 *
 * "user" keeps each user's rows together, as the published file does. "time", the default, sorts
 * by day and shuffles within it, as a live stream arrives. Both orders hold the same rows. */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "examples/generator.h"

enum { ITEMS = 1090390, SELLERS = 4995, BRANDS = 8443, CATEGORIES = 1658, DAYS = 186 };
enum { ROWS_PER_USER_MAX = 14468 };
static const double ROWS_PER_USER = 129.49;

struct event {
    uint32_t user, item;
    uint8_t day, action;
};

struct log {
    struct event *events;
    size_t count;
    uint32_t users;
};

static struct event *allocate_events(size_t count)
{
    struct event *events = calloc(count, sizeof *events);
    if (!events)
        err(1, "%zu rows", count);
    return events;
}

/* Item i belongs to seller i % SELLERS, so a lower i / SELLERS is that seller's better seller. */
static uint32_t pick_item(uint32_t seller)
{
    return random_zipf(ITEMS / SELLERS, 3) * SELLERS + seller;
}

/* Day 0 is 11 May and day 184 is 11 November, which holds about a fifth of all rows. */
static uint8_t pick_day(void)
{
    static const double shares[] = {0.19, 0.20, 0.61};
    switch (random_share(shares, LENGTH(shares))) {
    case 0:
        return DAYS - 2;
    case 1:
        return (uint8_t)(DAYS - 3 - random_zipf(10, 2));
    default:
        return (uint8_t)random_below(DAYS);
    }
}

static void browse(struct event *events, size_t count, uint32_t user)
{
    enum { SAME_ITEM, SAME_SELLER, ANY_SELLER };
    static const double moves[] = {0.36, 0.35, 0.29};
    static const double actions[] = {0.8839, 0.0014, 0.0599, 0.0548};

    struct event event = {.user = user};
    for (size_t i = 0; i < count; i++) {
        unsigned move = i == 0 ? ANY_SELLER : random_share(moves, LENGTH(moves));
        if (move == SAME_SELLER) {
            event.item = pick_item(event.item % SELLERS);
        } else if (move == ANY_SELLER) {
            event.item = pick_item(random_zipf(SELLERS, 14));
            event.day = pick_day();
        }
        event.action = (uint8_t)random_share(actions, LENGTH(actions));
        events[i] = event;
    }
}

static struct log make_log(size_t rows)
{
    struct log log = {.events = allocate_events(rows)};
    while (log.count < rows) {
        double activity = 1 + (ROWS_PER_USER - 0.5) * exp(1.2 * random_normal() - 0.72);
        size_t count = (size_t)fmin(fmin(activity, ROWS_PER_USER_MAX), (double)(rows - log.count));
        browse(log.events + log.count, count, log.users++);
        log.count += count;
    }
    return log;
}

/* A shuffle, then a counting sort by day. */
static void order_by_time(struct log *log)
{
    for (size_t left = log->count; left > 1; left--) {
        struct event *chosen = &log->events[random_below(left)];
        struct event last = log->events[left - 1];
        log->events[left - 1] = *chosen;
        *chosen = last;
    }
    size_t next[DAYS + 1] = {0};
    for (size_t i = 0; i < log->count; i++)
        next[log->events[i].day + 1]++;
    for (size_t day = 1; day < DAYS; day++)
        next[day] += next[day - 1];

    struct event *sorted = allocate_events(log->count);
    for (size_t i = 0; i < log->count; i++)
        sorted[next[log->events[i].day]++] = log->events[i];
    free(log->events);
    log->events = sorted;
}

/* Spreads ranks over the id range, so that an id says nothing about popularity. */
static uint64_t id_of(uint64_t rank, uint32_t count, uint64_t seed)
{
    return (rank * UINT64_C(2654435761) + seed % count) % count + 1;
}

static int month_and_day(int day)
{
    static const int lengths[] = {31, 30, 31, 31, 30, 31, 30};
    int month = 0;
    for (day += 11; day > lengths[month]; month++)
        day -= lengths[month];
    return (month + 5) * 100 + day;
}

/* The last share is that of an empty field. */
static void write_code(struct sheet *sheet, const double *shares, size_t count)
{
    unsigned code = random_share(shares, count);
    if (code + 1 < count)
        sheet_number(sheet, code);
    else
        sheet_empty(sheet);
}

static void write_users(const struct request *request, uint32_t users)
{
    static const double ages[] = {.219, .0001, .1246, .263, .1886, .096, .0836, .0165, .003, .0056};
    static const double genders[] = {0.6734, 0.2868, 0.0246, 0.0152};

    struct sheet sheet = sheet_create(request, "user_info_format1.csv", ',');
    sheet_header(&sheet, "user_id,age_range,gender");
    for (uint32_t user = 0; user < users; user++) {
        sheet_number(&sheet, id_of(user, users, request->seed));
        write_code(&sheet, ages, LENGTH(ages));
        write_code(&sheet, genders, LENGTH(genders));
        sheet_end_row(&sheet);
    }
    sheet_close(&sheet);
}

static void write_event(struct sheet *sheet, struct event event, uint32_t users, uint64_t seed)
{
    uint64_t seller = event.item % SELLERS;
    uint64_t trait = scramble(event.item ^ seed);
    uint64_t category = (seller * 7 + (trait >> 16) % 9) % CATEGORIES;
    uint64_t side_brand = SELLERS + (seller * 3 + (trait >> 8) % 3) % (BRANDS - SELLERS);

    sheet_number(sheet, id_of(event.user, users, seed));
    sheet_number(sheet, id_of(event.item, ITEMS, seed));
    sheet_number(sheet, id_of(category, CATEGORIES, seed));
    sheet_number(sheet, id_of(seller, SELLERS, seed));
    if ((trait >> 32) % 600 == 0)
        sheet_empty(sheet);
    else
        sheet_number(sheet, id_of(trait % 8 == 0 ? side_brand : seller, BRANDS, seed));
    sheet_format(sheet, "%04d", month_and_day(event.day));
    sheet_number(sheet, event.action);
    sheet_end_row(sheet);
}

int main(int argc, char **argv)
{
    const char *order = argc == 5 ? argv[--argc] : "time";
    bool by_time = strcmp(order, "time") == 0;
    if (!by_time && strcmp(order, "user") != 0)
        errx(2, "the order is 'user' or 'time', not '%s'", order);
    struct request request = request_parse(argc, argv);

    struct log log = make_log(request.rows);
    write_users(&request, log.users);
    if (by_time)
        order_by_time(&log);

    struct sheet sheet = sheet_create(&request, "user_log_format1.csv", ',');
    sheet_header(&sheet, "user_id,item_id,cat_id,seller_id,brand_id,time_stamp,action_type");
    for (size_t i = 0; i < log.count; i++)
        write_event(&sheet, log.events[i], log.users, request.seed);
    sheet_close(&sheet);
    free(log.events);
    return 0;
}
