#include "tests/simulation/version.h"

#include <stdlib.h>

#include "tests/simulation/chance.h"
#include "tests/simulation/scheduler.h"

#define FLOOR "WHERE amount >= "

static const char TABLES[] =
    "CREATE TABLE orders (user_id INT, item INT, amount INT) WITH (format = 'json');\n"
    "CREATE TABLE users (user_id INT PRIMARY KEY, city INT) WITH (format = 'json');\n";
static const char REFUNDS[] =
    "CREATE TABLE refunds (user_id INT, item INT, amount INT) WITH (format = 'json');\n";

static const struct {
    const char *name, *select, *rest;
} VIEWS[] = {
    [VIEW_TOTAL] = {"total", "0 AS k, count(*) AS n, sum(amount) AS s FROM orders", ""},
    [VIEW_BY_ITEM] = {"by_item", "item AS k, count(*) AS n, sum(amount) AS s FROM orders",
                      "GROUP BY item"},
    [VIEW_BY_CITY] = {"by_city",
                      "city AS k, count(*) AS n, sum(amount) AS s "
                      "FROM orders JOIN users USING (user_id)",
                      "GROUP BY city"},
    [VIEW_BUYERS] = {"buyers", "item AS k, count(*) AS n, count(DISTINCT user_id) AS s FROM orders",
                     "GROUP BY item"},
    [VIEW_TOP_USERS] = {"top_users", "user_id AS k, count(*) AS n, sum(amount) AS s FROM orders",
                        "GROUP BY user_id ORDER BY s DESC, k LIMIT 5"},
    [VIEW_REFUNDED] = {"refunded", "item AS k, count(*) AS n, sum(amount) AS s FROM refunds",
                       "GROUP BY item"},
};

const char *view_name(enum view view)
{
    return VIEWS[view].name;
}

/* The lowest comes often, so that views share their operators. */
static int choose_floor(void)
{
    if (chance_of(0.3))
        return ABSENT;
    return chance_of(0.4) ? 1 : 1 + (int)chance_below(FLOOR_MAX);
}

struct version version_at_random(void)
{
    struct version version = {.floors[VIEW_TOTAL] = 1};
    for (enum view view = VIEW_TOTAL + 1; view < VIEW_COUNT; view++)
        version.floors[view] = choose_floor();
    return version;
}

struct version version_edited(struct version version)
{
    version.is_invalid = false;
    struct version edited = version;
    while (version_equal(edited, version) || chance_of(0.3))
        edited.floors[1 + chance_below(VIEW_COUNT - 1)] = choose_floor();
    return edited;
}

bool version_equal(struct version a, struct version b)
{
    return memcmp(a.floors, b.floors, sizeof a.floors) == 0 && a.is_invalid == b.is_invalid;
}

bool version_needs_orders(struct version from, struct version to)
{
    bool needs = false;
    for (enum view view = 0; view < VIEW_REFUNDED; view++)
        needs |= to.floors[view] != ABSENT && to.floors[view] != from.floors[view];
    return needs;
}

void version_write_sql(struct buffer *out, struct version version)
{
    /* The table that comes and goes is first, so that it moves the others. */
    buffer_append_string(out, version.floors[VIEW_REFUNDED] != ABSENT ? REFUNDS : "");
    buffer_append_string(out, TABLES);
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        if (version.floors[view] != ABSENT)
            buffer_printf(out, "CREATE VIEW %s AS SELECT %s " FLOOR "%d %s;\n", VIEWS[view].name,
                          VIEWS[view].select, version.floors[view], VIEWS[view].rest);
    }
    if (version.is_invalid)
        buffer_append_string(out, "CREATE VIEW broken AS SELECT no_such_column FROM orders;\n");
}

int floor_in_sql(const char *sql)
{
    const char *found = strstr(sql, FLOOR);
    return found ? (int)strtol(found + strlen(FLOOR), NULL, 10) : ABSENT;
}

const char *version_describe(struct version version)
{
    const char *text = "";
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        if (version.floors[view] != ABSENT)
            text =
                arena_printf(&lasting, "%s %s>=%d", text, VIEWS[view].name, version.floors[view]);
    }
    return arena_printf(&lasting, "[%s ]%s", text, version.is_invalid ? ", invalid" : "");
}
