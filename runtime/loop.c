#include "runtime/loop.h"

#include <math.h>

#include "core/clock.h"
#include "runtime/signals.h"

/* Of a cycle: what live input gets beside a backfill while it keeps up, and the least that history
 * gets. */
static const double LIVE_SHARE = 0.2, HISTORY_SHARE_MIN = 0.1;

/* Leaves room for a tick like the last, but never spends most of the time ticking. */
static double reading_seconds(const struct runtime *runtime, double cycle)
{
    double tick = runtime->driver->tick_seconds;
    return fmax(cycle - 1.25 * tick, fmin(cycle, tick));
}

static struct table_status total_status(const struct pump *pump)
{
    struct table_status total = {0};
    for (size_t table = 0; pump->consumer && table < pump->plan->schema->table_count; table++) {
        struct table_status status = consumer_table(pump->consumer, table);
        total.records += status.records;
        total.lag += status.lag;
    }
    return total;
}

/* Reads until the deadline, and then on for as long as each turn leaves more than it took. */
static enum read_result pump_live(struct runtime *runtime, double deadline, struct error *error)
{
    struct pump *pump = runtime->pump;
    double limit = runtime->driver->ticked_at + reading_seconds(runtime, runtime->catch_up_seconds);
    for (;;) {
        int64_t before = total_status(pump).records;
        enum read_result result = pump_run(pump, deadline, error);
        struct table_status after = total_status(pump);
        int64_t taken = after.records - before;
        if (result != READ_BATCH || taken == 0 || after.lag <= taken || clock_seconds() >= limit ||
            stop_requested() || pump_is_blocked(pump))
            return result;
        deadline = fmin(limit, clock_seconds() + runtime->cycle_seconds);
    }
}

static bool read_live(struct runtime *runtime, double deadline, struct error *error)
{
    enum read_result result = pump_live(runtime, deadline, error);
    runtime->has_input_ended = result == READ_END;
    runtime->has_read = true;
    return result != READ_FAILED &&
           (!runtime->consumer || consumer_maintain(runtime->consumer, error));
}

/* So much that, with the tick that it causes, it fills the rest of a cycle. */
static double history_seconds(const struct runtime *runtime)
{
    double last = runtime->history_seconds, tick = runtime->driver->tick_seconds;
    double share = last > 0 ? (1 - LIVE_SHARE) * last / (last + tick) : 0;
    return fmax(share, HISTORY_SHARE_MIN) * runtime->cycle_seconds;
}

/* History comes first, so that live input does not wait behind it for the tick. */
static enum step read_input(struct runtime *runtime, struct error *error)
{
    if (runtime->skips_input)
        return STEP_ON;
    struct backfill *backfill = runtime->backfill;
    bool is_converging = backfill && backfill_is_converging(backfill);
    double deadline = runtime->driver->ticked_at + reading_seconds(runtime, runtime->cycle_seconds);
    if (backfill && backfill_has_work(backfill)) {
        runtime->history_seconds = is_converging
                                       ? reading_seconds(runtime, runtime->catch_up_seconds)
                                       : history_seconds(runtime);
        backfill_step(backfill, runtime->consumer, runtime->history_seconds);
        runtime->has_read = true;
        deadline = clock_seconds() + LIVE_SHARE * runtime->cycle_seconds;
    }
    bool ok = runtime->has_input_ended || is_converging || read_live(runtime, deadline, error);
    return ok ? STEP_ON : STEP_FAILED;
}

static enum step read_clock(struct runtime *runtime, struct error *)
{
    runtime->now = clock_utc_micros();
    return STEP_ON;
}

static enum step tick(struct runtime *runtime, struct error *)
{
    driver_tick(runtime->driver, runtime->now);
    return STEP_ON;
}

static void fill_snapshot(void *context, struct snapshot *snapshot)
{
    struct runtime *runtime = context;
    struct report report = {
        .schema = runtime->pump->plan->schema,
        .engine = runtime->driver->engine,
        .strays = runtime->pump->strays,
        .interval = runtime->options->interval,
        .memory_limit = runtime->options->memory_limit,
        .is_disconnected = outage_is_on(runtime->outage_watch),
    };
    runtime->mode->describe(runtime, &report, &snapshot->arena);
    publishing_fill(runtime->publishing, &report, snapshot);
}

static enum step publish(struct runtime *runtime, struct error *error)
{
    bool ok = !runtime->publishing || runtime->skips_snapshot ||
              publishing_offer(runtime->publishing, fill_snapshot, runtime, error);
    return ok ? STEP_ON : STEP_FAILED;
}

bool loop_run(struct runtime *runtime, struct error *error)
{
    const struct mode *mode = runtime->mode;
    step_hook *const steps[] = {
        mode->begin_cycle, read_input, read_clock,      mode->before_tick, tick,
        mode->after_tick,  publish,    mode->end_cycle,
    };
    enum step step = STEP_ON;
    while (step != STEP_END && step != STEP_FAILED) {
        runtime->skips_input = runtime->skips_snapshot = runtime->has_read = false;
        step = STEP_ON;
        for (size_t i = 0; step == STEP_ON && i < COUNT_OF(steps); i++)
            step = steps[i] ? steps[i](runtime, error) : STEP_ON;
    }
    return step == STEP_END;
}

bool loop_publish_last(struct runtime *runtime, struct error *error)
{
    return !runtime->publishing ||
           publishing_finish(runtime->publishing, fill_snapshot, runtime, error);
}

void runtime_read_topics(struct runtime *runtime, const struct plan *plan,
                         struct consumer *consumer)
{
    runtime_stop_reading(runtime);
    runtime->consumer = consumer;
    runtime->pump = pump_create(runtime->driver, plan, INPUT_LIVE, (struct file_list){0});
    pump_read_topics(runtime->pump, consumer, runtime->options->exits_at_end);
}

void runtime_stop_reading(struct runtime *runtime)
{
    backfill_destroy(runtime->backfill);
    pump_destroy(runtime->pump);
    consumer_close(runtime->consumer);
    runtime->backfill = NULL;
    runtime->pump = NULL;
    runtime->consumer = NULL;
    runtime->has_input_ended = false;
}

bool runtime_watch_topics(struct runtime *runtime, const struct schema *schema, struct error *error)
{
    const struct runtime_options *options = runtime->options;
    outage_watch_stop(runtime->outage_watch);
    runtime->outage_watch =
        outage_watch_start(schema, &options->source.kafka, options->redis_url, error);
    return runtime->outage_watch;
}

void runtime_close(struct runtime *runtime)
{
    publishing_destroy(runtime->publishing);
    runtime_stop_reading(runtime);
    outage_watch_stop(runtime->outage_watch);
    driver_destroy(runtime->driver);
}
