#include "tests/simulation/events.h"

#include "core/clock.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/log.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

enum { USER_COUNT = KEY_COUNT, ITEM_COUNT = 30, CITY_COUNT = 8, AMOUNT_MAX = 100 };
enum { PARTITIONS_MAX = 6, NO_CITY = 0 };

struct sale {
    int user, item, amount;
};

struct sales {
    struct topic *topic;
    struct sale *items;
    size_t count;
};

static struct sales orders, refunds;
static struct topic *users;
static int cities[USER_COUNT];
static double expired_at;

/* It shows only some of its partitions, so that it can grow. */
static struct topic *create_topic(const char *name)
{
    struct topic *topic = topic_create(name, PARTITIONS_MAX);
    topic->partition_count = 1 + (int)chance_below(PARTITIONS_MAX);
    return topic;
}

void events_create_topics(void)
{
    orders.topic = create_topic("orders");
    refunds.topic = create_topic("refunds");
    users = create_topic("users");
    users->is_compacted = chance_of(0.5);
}

static void append(const struct topic *topic, size_t spread, struct text key, struct text value)
{
    struct log_record record = {key, value, .timestamp = clock_utc_micros() / 1000};
    log_append(&topic->logs[spread % (size_t)topic->partition_count], record);
}

static void send_sale(struct sales *sales)
{
    struct sale sale;
    sale.user = (int)chance_below(USER_COUNT);
    sale.item = (int)chance_below(ITEM_COUNT);
    sale.amount = 1 + (int)chance_below(AMOUNT_MAX);
    sales->items = arena_extend(&lasting, sales->items, sales->count, sizeof sale);
    sales->items[sales->count++] = sale;
    const char *json = arena_printf(&lasting, "{\"user_id\":%d,\"item\":%d,\"amount\":%d}",
                                    sale.user, sale.item, sale.amount);
    append(sales->topic, chance_word(), (struct text){0}, text_of(json));
}

/* A user moves, or is deleted by a tombstone. */
static void send_user(void)
{
    size_t user = chance_below(USER_COUNT);
    int city = cities[user] = (int)chance_below(CITY_COUNT);
    const char *json = arena_printf(&lasting, "{\"user_id\":%zu,\"city\":%d}", user, city);
    append(users, user, text_of(arena_printf(&lasting, "%zu", user)),
           city == NO_CITY ? (struct text){0} : text_of(json));
}

void events_send(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (chance_of(0.2))
            send_user();
        else
            send_sale(chance_of(0.2) ? &refunds : &orders);
    }
}

void events_add_partition(void)
{
    struct topic *topic = chance_of(0.5) ? orders.topic : refunds.topic;
    if (topic->partition_count < PARTITIONS_MAX)
        trace("topic %s grows to %d partitions", topic->name, ++topic->partition_count);
}

void events_compact_users(void)
{
    if (!users->is_compacted)
        return;
    trace("Kafka compacts the users");
    for (int partition = 0; partition < users->partition_count; partition++)
        log_compact(&users->logs[partition]);
}

void events_expire_orders(void)
{
    trace("Kafka deletes the orders that were read");
    for (int partition = 0; partition < orders.topic->partition_count; partition++) {
        struct log *log = &orders.topic->logs[partition];
        if (log->committed_offset > log->low) {
            log->low = log->committed_offset;
            expired_at = scheduler_now();
        }
    }
}

double events_expired_at(void)
{
    return expired_at;
}

static int key_of(enum view view, struct sale sale)
{
    switch (view) {
    case VIEW_TOTAL:
        return 0;
    case VIEW_BY_CITY:
        return cities[sale.user];
    case VIEW_TOP_USERS:
        return sale.user;
    default:
        return sale.item;
    }
}

static struct rows keep_top(struct rows all)
{
    struct rows top = {0};
    for (int place = 0; place < TOP_USERS; place++) {
        size_t best = 0;
        for (size_t key = 1; key < KEY_COUNT; key++)
            best = all.of[key].s > all.of[best].s ? key : best;
        if (all.of[best].s > 0)
            top.of[best] = all.of[best];
        all.of[best].s = 0;
    }
    return top;
}

struct rows oracle_rows(enum view view, int floor)
{
    const struct sales *sales = view == VIEW_REFUNDED ? &refunds : &orders;
    struct rows rows = {0};
    bool has_bought[USER_COUNT][ITEM_COUNT] = {0};
    for (size_t i = 0; i < sales->count; i++) {
        struct sale sale = sales->items[i];
        int key = key_of(view, sale);
        if (sale.amount < floor || (view == VIEW_BY_CITY && key == NO_CITY))
            continue;
        rows.of[key].n++;
        rows.of[key].s += view == VIEW_BUYERS ? !has_bought[sale.user][sale.item] : sale.amount;
        has_bought[sale.user][sale.item] = true;
    }
    return view == VIEW_TOP_USERS ? keep_top(rows) : rows;
}
