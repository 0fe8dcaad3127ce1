#include "tests/simulation/scenario.h"

#include "tests/simulation/chance.h"
#include "tests/simulation/events.h"
#include "tests/simulation/fleet.h"
#include "tests/simulation/kafka/broker.h"
#include "tests/simulation/reader.h"
#include "tests/simulation/redis/keyspace.h"
#include "tests/simulation/redis/server.h"
#include "tests/simulation/trace.h"

enum { HISTORY_EVENTS_MAX = 2000, BURST_EVENTS_MAX = 12, AMBUSH_STEPS_MAX = 16 };

static const double STORM_SECONDS = 40, STEP_SECONDS = 0.25, EDIT_SECONDS = 60;

/* The views must be right within the first of these, and stay so for the second. */
static const double SETTLE_SECONDS = 120, STEADY_SECONDS = 2;

static struct instance_flags flags;

/* Many outlast a session, and some a transaction. */
static double choose_duration(void)
{
    return chance_between(0.1, chance_of(0.3) ? 1 : 2 * flags.session_seconds);
}

static void strike(enum mishap_kind kind)
{
    struct instance *victim = fleet_pick();
    if (!victim)
        return;
    bool lasts = kind == MISHAP_PAUSE || kind == MISHAP_CUT_OFF;
    struct mishap mishap = {kind, lasts ? choose_duration() : 0};
    if (chance_of(0.6))
        process_ambush(&victim->process, mishap, 1 + (int)chance_below(AMBUSH_STEPS_MAX));
    else
        process_suffer(&victim->process, mishap);
}

static void kill_one(void)
{
    strike(MISHAP_KILL);
}

static void stop_one(void)
{
    strike(MISHAP_STOP);
}

static void pause_one(void)
{
    strike(MISHAP_PAUSE);
}

static void cut_one_off(void)
{
    strike(MISHAP_CUT_OFF);
}

static void refuse_one(void)
{
    strike(MISHAP_REFUSAL);
}

static void resize(void)
{
    fleet_resize(1 + chance_below(MACHINES_MAX));
}

static void flush_redis(void)
{
    trace("Redis is flushed");
    keyspace_flush();
    reader_forget();
}

static void upset_redis(void)
{
    if (chance_of(0.7))
        redis_server_go_down(choose_duration());
    else
        flush_redis();
}

static void edit(void)
{
    struct instance *instance = fleet_pick();
    struct version version = version_edited(fleet_newest_file());
    version.is_invalid = chance_of(0.15);
    if (instance)
        fleet_edit(instance, version);
}

/* A backfill this small is over before another hazard would come by chance. */
static void edit_amid_trouble(void)
{
    static void (*const TROUBLES[])(void) = {
        kill_one, stop_one, pause_one, cut_one_off, refuse_one, edit,
    };
    edit();
    events_send(chance_below(BURST_EVENTS_MAX));
    fleet_run(chance_between(0, 3 * flags.interval));
    TROUBLES[chance_below(COUNT_OF(TROUBLES))]();
}

/* From then on most edits must fail, so it is rare. */
static void expire_history(void)
{
    if (chance_of(0.15))
        events_expire_orders();
}

static void (*const HAZARDS[])(void) = {
    kill_one,
    stop_one,
    pause_one,
    cut_one_off,
    refuse_one,
    resize,
    upset_redis,
    events_compact_users,
    events_add_partition,
    edit,
    edit_amid_trouble,
    expire_history,
};

static void flow(double seconds)
{
    events_send(chance_below(BURST_EVENTS_MAX));
    fleet_run(seconds);
}

/* Each seed leaves out some hazards, so that the others meet more often. */
static void storm(void)
{
    double rates[COUNT_OF(HAZARDS)]; /* per second */
    for (size_t i = 0; i < COUNT_OF(HAZARDS); i++)
        rates[i] = chance_of(0.3) ? 0 : chance_between(0, 0.12);
    while (scheduler_now() < STORM_SECONDS) {
        flow(chance_between(0, 2 * STEP_SECONDS));
        for (size_t i = 0; i < COUNT_OF(HAZARDS); i++) {
            if (chance_of(rates[i] * STEP_SECONDS))
                HAZARDS[i]();
        }
    }
}

static void await_oracle(void)
{
    double deadline = scheduler_now() + SETTLE_SECONDS, wrong_at = scheduler_now();
    while (scheduler_now() < wrong_at + STEADY_SECONDS) {
        fleet_run(STEP_SECONDS);
        const char *difference = reader_difference();
        if (difference && scheduler_now() > deadline)
            trace_failure("%s", difference);
        if (difference)
            wrong_at = scheduler_now();
    }
    trace("the views are right");
}

static void calm(void)
{
    trace("the storm is over");
    fleet_calm_down();
    events_send(BURST_EVENTS_MAX);
    await_oracle();
}

/* One that has been refused, or is about to be, would not do. */
static struct instance *await_member(void)
{
    struct instance *instance;
    while (!(instance = fleet_pick()) || !instance->process.has_served)
        fleet_run(STEP_SECONDS);
    return instance;
}

static void edit_in_peace(void)
{
    struct version before = reader_version(), after = version_edited(before);
    bool must_succeed = events_expired_at() == 0 || !version_needs_orders(before, after);
    struct instance *editor = await_member();
    editor->remark_count++; /* the edit may lead back to its old file, which would be refused */
    fleet_edit(editor, after);
    double deadline = scheduler_now() + (must_succeed ? EDIT_SECONDS : 4 * flags.interval);
    while (!version_equal(reader_version(), after) && scheduler_now() < deadline)
        flow(STEP_SECONDS);
    if (must_succeed && !version_equal(reader_version(), after))
        trace_failure("the edit is not made");
    await_oracle();
}

static void restart(void)
{
    struct version version = reader_version();
    fleet_check_refusal(version);
    fleet_shut_down(chance_of(0.5) ? MISHAP_KILL : MISHAP_STOP);
    flush_redis();
    events_send(BURST_EVENTS_MAX);
    fleet_resize(1);
    await_oracle();
    if (!version_equal(reader_version(), version))
        trace_failure("the cluster ran %s before its restart", version_describe(version));
}

static void *play(void *)
{
    flags.interval = chance_between(0.5, 2);
    flags.checkpoint_interval = chance_between(1, chance_of(0.5) ? 5 : 60);
    flags.session_seconds = chance_between(3, 10);
    flags.transaction_seconds = chance_between(5, 30);
    broker_start();
    redis_server_start(reader_look);
    events_create_topics();
    events_send(chance_below(HISTORY_EVENTS_MAX));
    fleet_open(version_at_random(), flags);
    fleet_resize(2 + chance_below(MACHINES_MAX - 1));

    storm();
    calm();
    edit_in_peace();
    restart();
    fleet_close();
    broker_stop();
    return NULL;
}

void scenario_play(uint64_t seed)
{
    chance_seed(seed);
    scheduler_run(play, NULL);
}
