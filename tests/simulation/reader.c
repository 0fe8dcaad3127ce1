#include "tests/simulation/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/simulation/events.h"
#include "tests/simulation/redis/keyspace.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

#define STATUS_KEY "tally:{shop}"

struct proposal {
    struct version version;
    int64_t total; /* the orders that Redis had shown by then */
    double time;
};

static struct proposal *proposals;
static size_t proposal_count;
static int64_t greatest_total;

static struct {
    int64_t term, snapshot;
    struct version version;
    struct rows views[VIEW_COUNT];
} seen;

/* The number after the next colon; 0 for null. */
static int64_t next_number(const char **json)
{
    const char *colon = strchr(*json, ':');
    if (!colon)
        trace_failure("a row in Redis is cut short");
    *json = colon + 1;
    return strtoll(*json, NULL, 10);
}

static struct rows read_view(enum view view)
{
    bool is_list = view == VIEW_TOTAL || view == VIEW_TOP_USERS;
    const struct key *key = key_named(
        arena_printf(&lasting, STATUS_KEY ":%s:%s", view_name(view), is_list ? "rows" : "hash"));
    struct rows rows = {0};
    for (size_t i = 0; i < key->count; i++) {
        const char *json = is_list ? key->entries[i].name : key->entries[i].value;
        int64_t k = next_number(&json);
        if (k < 0 || k >= KEY_COUNT || rows.of[k].n != 0)
            trace_failure("view %s has a wrong or repeated key %" PRId64, view_name(view), k);
        rows.of[k].n = next_number(&json);
        rows.of[k].s = next_number(&json);
    }
    return rows;
}

static struct version read_version(const struct key *status)
{
    struct version version = {0};
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        const char *field = arena_printf(&lasting, "view:%s", view_name(view));
        version.floors[view] = floor_in_sql(key_field(status, field));
    }
    return version;
}

static void check_growth(enum view view, int floor, const struct rows *rows)
{
    struct rows most = oracle_rows(view, floor), least = {0};
    if (floor == seen.version.floors[view])
        least = seen.views[view];
    for (size_t k = 0; k < KEY_COUNT; k++) {
        if (rows->of[k].n < least.of[k].n || rows->of[k].s < least.of[k].s)
            trace_failure("view %s, key %zu: falls from %" PRId64 " to %" PRId64, view_name(view),
                          k, least.of[k].n, rows->of[k].n);
        if (rows->of[k].n > most.of[k].n || rows->of[k].s > most.of[k].s)
            trace_failure("view %s, key %zu: counts %" PRId64 " events of %" PRId64,
                          view_name(view), k, rows->of[k].n, most.of[k].n);
    }
}

/* A view's floor keeps out at most the small orders of all the input. */
static void check_readiness(enum view view, int floor, const struct rows *rows, int64_t total)
{
    int64_t small = oracle_rows(VIEW_TOTAL, 1).of[0].n - oracle_rows(VIEW_TOTAL, floor).of[0].n;
    int64_t shown = 0;
    for (size_t k = 0; k < KEY_COUNT; k++)
        shown += rows->of[k].n;
    if (shown < total - small)
        trace_failure("view %s appears with %" PRId64 " orders, and needs at least %" PRId64,
                      view_name(view), shown, total - small);
}

static struct proposal find_proposal(struct version version)
{
    for (size_t i = 0; i < proposal_count; i++) {
        if (version_equal(proposals[i].version, version))
            return proposals[i];
    }
    trace_failure("Redis has version %s, which nobody proposed", version_describe(version));
}

static void check_term(void)
{
    int64_t term = strtoll(key_field(key_named(STATUS_KEY "::owner"), "term"), NULL, 10);
    if (term < seen.term)
        trace_failure("term %" PRId64 " returns after term %" PRId64, term, seen.term);
    seen.term = term;
}

void reader_look(void)
{
    check_term();
    const struct key *status = key_named(STATUS_KEY);
    int64_t snapshot = strtoll(key_field(status, "snapshot"), NULL, 10);
    if (snapshot == seen.snapshot)
        return;
    struct version version = read_version(status);
    struct proposal proposal = find_proposal(version);
    if (!version_equal(version, seen.version))
        trace("publishes version %s", version_describe(version));

    for (enum view view = 0; view < VIEW_COUNT; view++) {
        struct rows rows = read_view(view);
        int floor = version.floors[view];
        if (floor != ABSENT && view != VIEW_BY_CITY && view != VIEW_TOP_USERS)
            check_growth(view, floor, &rows);
        if (floor != ABSENT && floor != seen.version.floors[view] &&
            (view == VIEW_BY_ITEM || view == VIEW_BUYERS) && seen.snapshot > 0)
            check_readiness(view, floor, &rows, proposal.total);
        seen.views[view] = rows;
    }
    seen.snapshot = snapshot;
    seen.version = version;
    if (seen.views[VIEW_TOTAL].of[0].n > greatest_total)
        greatest_total = seen.views[VIEW_TOTAL].of[0].n;
}

void reader_allow(struct version version)
{
    proposals = arena_extend(&lasting, proposals, proposal_count, sizeof *proposals);
    proposals[proposal_count++] = (struct proposal){version, greatest_total, scheduler_now()};
}

void reader_forget(void)
{
    memset(&seen, 0, sizeof seen);
}

struct version reader_version(void)
{
    return seen.version;
}

static const char *status_difference(void)
{
    const char *status = key_field(key_named(STATUS_KEY), "status");
    const char *orders = arena_printf(&lasting, "\"orders\":{\"rows\":%" PRId64 ",\"rejects\":0,",
                                      oracle_rows(VIEW_TOTAL, 1).of[0].n);
    if (!strstr(status, orders))
        return arena_printf(&lasting, "the status lacks %s: %s", orders, status);
    if (strstr(status, "\"backfill\":"))
        return arena_printf(&lasting, "an edit does not end: %s", status);
    return NULL;
}

/* An edit that has been committed goes on even if the last of its history is then deleted. */
static bool is_partial_with_cause(enum view view)
{
    bool has_cause = false;
    for (size_t i = 1; i < proposal_count; i++)
        has_cause |= proposals[i].version.floors[view] == seen.version.floors[view] &&
                     proposals[i].time <= events_expired_at();
    const char *name = arena_printf(&lasting, "\"%s\":{\"bytes\"", view_name(view));
    const char *facts = strstr(key_field(key_named(STATUS_KEY), "status"), name);
    const char *flag = facts ? strstr(facts, "\"partial\":") : NULL;
    return has_cause && flag && flag[strlen("\"partial\":")] == 't';
}

const char *reader_difference(void)
{
    if (seen.snapshot == 0)
        return "Redis has no snapshot";
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        if (is_partial_with_cause(view))
            continue;
        int floor = seen.version.floors[view];
        struct rows right = floor == ABSENT ? (struct rows){0} : oracle_rows(view, floor);
        const struct rows *rows = &seen.views[view];
        for (size_t k = 0; k < KEY_COUNT; k++) {
            if (rows->of[k].n != right.of[k].n || rows->of[k].s != right.of[k].s)
                return arena_printf(&lasting,
                                    "view %s, key %zu: has %" PRId64 " and %" PRId64
                                    ", not %" PRId64 " and %" PRId64,
                                    view_name(view), k, rows->of[k].n, rows->of[k].s, right.of[k].n,
                                    right.of[k].s);
        }
    }
    return status_difference();
}
