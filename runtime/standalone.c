#include "runtime/standalone.h"

#include <math.h>

#include "core/clock.h"
#include "core/log.h"
#include "runtime/edit.h"
#include "runtime/recovery.h"
#include "runtime/resync.h"
#include "runtime/server.h"
#include "runtime/signals.h"

/* Offsets are committed to the consumer group this often, for lag tools. */
static const double COMMIT_SECONDS = 2;

static const double CATCH_UP_INTERVALS = 4, CATCH_UP_SECONDS_MAX = 1;

/* Checkpoints, straight after a tick */

static bool begin_checkpoint(struct server *server, struct error *error)
{
    /* A record behind the saved offsets is never read again, so its dead letter must be safe. */
    struct runtime *runtime = &server->runtime;
    if (!consumer_flush(runtime->consumer, error))
        return false;
    publishing_save(runtime->publishing);
    struct arena arena = {0};
    struct manifest manifest = manifest_of(server->lineage, &arena);
    manifest.positions = positions_text(&arena, consumer_positions(runtime->consumer, &arena));
    manifest.publisher = buffer_text(&runtime->publishing->saved);
    checkpointer_begin(&server->checkpointer, runtime->driver, manifest);
    arena_free(&arena);
    schedule_note_saved(&server->schedule, WHOLE_STATE, server->checkpointer.pending.pause_seconds);
    return true;
}

static bool checkpoint_now(struct server *server, struct error *error)
{
    return begin_checkpoint(server, error) && checkpointer_finish(&server->checkpointer, error);
}

static bool checkpoint_when_due(struct server *server, struct error *error)
{
    if (checkpointer_is_busy(&server->checkpointer))
        return true;
    struct error failure;
    if (!checkpointer_finish(&server->checkpointer, &failure))
        log_warning("%s; the last one still stands, and tally will try again", failure.message);
    uint64_t units = 1 << WHOLE_STATE;
    return !schedule_take_due(&server->schedule, &units, false, &(size_t){0}) ||
           begin_checkpoint(server, error);
}

/* The loop */

static void describe(struct runtime *runtime, struct report *report, struct arena *arena)
{
    const struct server *server = (struct server *)runtime;
    report_add_consumer(report, runtime->consumer, arena);
    report->views = server->lineage->views;
    report->checkpoint = server->checkpointer.stats;
    report->edit.failure = text_of(server->edit_failure.message);
    report->edit.lineage = server->edit;
    if (server->edit)
        report->edit.extent = backfill_measure(
            server->edit, backfill_progress(runtime->backfill, runtime->consumer, arena));
}

/* Until then, publishing would make counts go back. */
static bool has_caught_up(struct server *server)
{
    const struct runtime *runtime = &server->runtime;
    if (server->has_caught_up || consumer_at_end(runtime->consumer))
        return server->has_caught_up = true;
    struct arena arena = {0};
    struct report report = {.schema = &server->pipeline->schema};
    report_add_consumer(&report, runtime->consumer, &arena);
    server->has_caught_up = !publisher_is_behind(runtime->publishing->publisher, report.positions,
                                                 report.position_count);
    arena_free(&arena);
    return server->has_caught_up;
}

static bool can_publish(struct server *server)
{
    return !server->is_in_doubt && has_caught_up(server);
}

/* Until the views that the checkpoint lacked are built, nothing is published or saved. */
static enum step follow_first_backfill(struct server *server, struct error *error)
{
    struct runtime *runtime = &server->runtime;
    enum backfill_state state = backfill_state(runtime->backfill);
    bool ok = true;
    if (state == BACKFILL_FAILED) {
        *error = *backfill_failure(runtime->backfill);
        ok = false;
    } else if (stop_requested()) {
        ok = error_set(error, "stopped while building views; the checkpoint is as it was");
    } else if (state == BACKFILL_MATCHED) {
        backfill_destroy(runtime->backfill);
        runtime->backfill = NULL;
        ok = backfill_hand_over(server->lineage, runtime->consumer, error);
        plan_settle(&server->pipeline->plan);
        driver_run_plan(runtime->driver, &server->pipeline->plan, NULL);
        ok = ok && checkpoint_now(server, error);
    }
    return ok ? STEP_AGAIN : STEP_FAILED;
}

static enum step after_tick(struct runtime *runtime, struct error *error)
{
    struct server *server = (struct server *)runtime;
    if (runtime->backfill && !server->edit)
        return follow_first_backfill(server, error);
    enum resync_result result = resync_if_in_doubt(runtime->pump, error);
    server->is_in_doubt = result != RESYNC_DONE;
    if (result == RESYNC_FAILED)
        return STEP_FAILED;
    runtime->skips_snapshot = !can_publish(server);
    return stop_requested() || (runtime->has_input_ended && !server->edit) ? STEP_END : STEP_ON;
}

static enum step end_cycle(struct runtime *runtime, struct error *error)
{
    struct server *server = (struct server *)runtime;
    if (clock_seconds() >= server->commit_due) {
        consumer_commit(runtime->consumer);
        server->commit_due = clock_seconds() + COMMIT_SECONDS;
    }

    /* An edit has pauses of its own, to which a checkpoint's is not added. */
    if (!runtime->skips_snapshot && reload_take_request()) {
        reload_begin(server);
        return STEP_ON;
    }
    if (server->edit && backfill_state(runtime->backfill) != BACKFILL_BEHIND) {
        reload_advance(server);
        return STEP_ON;
    }
    return checkpoint_when_due(server, error) ? STEP_ON : STEP_FAILED;
}

static const struct mode STANDALONE = {
    .after_tick = after_tick,
    .end_cycle = end_cycle,
    .describe = describe,
};

/* Starting and stopping */

static bool connect_servers(struct server *server, struct manifest manifest, struct error *error)
{
    struct runtime *runtime = &server->runtime;
    const struct runtime_options *options = runtime->options;
    const struct schema *schema = &server->pipeline->schema;
    struct consumer_options source = options->source;
    source.resume = manifest.positions;
    struct consumer *consumer = consumer_open(schema, &source, error);
    if (!consumer)
        return false;
    runtime_read_topics(runtime, &server->pipeline->plan, consumer);

    const struct state_directory *directory = &server->checkpointer.directory;
    struct publisher_options redis = {options->redis_url, directory->identity,
                                      .saved = manifest.publisher, .directory = directory};
    runtime->publishing = publishing_create(schema, redis);
    return publishing_connect(runtime->publishing, error) &&
           options->on_start(options->context, error) &&
           runtime_watch_topics(runtime, schema, error);
}

static bool load_checkpoint(struct server *server, struct recovery *recovery, struct error *error)
{
    edit_log(server->lineage);
    double started = clock_seconds();
    server->checkpointer.keep_previous = checkpoint_is_fallback(recovery->checkpoint);
    if (!recovery_load(recovery, server->runtime.driver, error))
        return false;
    log_info("loaded the checkpoint in %.2f s", clock_seconds() - started);
    return true;
}

static bool start(struct server *server, struct recovery *recovery, struct error *error)
{
    struct runtime *runtime = &server->runtime;
    const struct runtime_options *options = runtime->options;
    runtime->driver = driver_create(options->worker_count, options->memory_limit);
    if (!state_directory_open(&server->checkpointer.directory, options->state, error) ||
        !recovery_plan(recovery, options->state, server->pipeline, error) ||
        !connect_servers(server, recovery->manifest, error))
        return false;

    server->lineage = recovery->lineage;
    struct plan *plan = &server->pipeline->plan;
    bool is_first_run = !recovery->checkpoint, needs_backfill = recovery_needs_backfill(recovery);
    if (!needs_backfill)
        plan_settle(plan);
    driver_run_plan(runtime->driver, plan, needs_backfill ? plan : NULL);
    if (!is_first_run && !load_checkpoint(server, recovery, error))
        return false;
    driver_tick(runtime->driver, clock_utc_micros());
    schedule_reset(&server->schedule, WHOLE_STATE);

    if (is_first_run) /* this settles where the pipeline began */
        return checkpoint_now(server, error);
    if (needs_backfill) {
        struct backfill_options backfill = {options->source,
                                            .accepts_partial = options->accepts_partial};
        runtime->backfill =
            backfill_create(runtime->driver, server->lineage, runtime->consumer, backfill);
        backfill_converge(runtime->backfill);
    } else {
        checkpointer_adopt(&server->checkpointer, recovery->manifest);
    }
    return true;
}

/* The checkpoint is written while the last snapshot is, and is kept even if Redis is away. */
static bool finish(struct server *server, struct error *error)
{
    if (server->edit) {
        log_info("stopping before the edit is ready; the next start builds it again");
        reload_abandon(server);
    }
    struct error superseded;
    checkpointer_finish(&server->checkpointer, &superseded);
    if (!begin_checkpoint(server, error))
        return false;
    bool published = !can_publish(server) || loop_publish_last(&server->runtime, error);
    if (!checkpointer_finish(&server->checkpointer, error))
        return false;
    consumer_commit(server->runtime.consumer);
    return published;
}

bool standalone_serve(struct pipeline *pipeline, const struct runtime_options *options,
                      struct error *error)
{
    double interval = options->interval;
    double catch_up = fmax(interval, fmin(CATCH_UP_INTERVALS * interval, CATCH_UP_SECONDS_MAX));
    struct server server = {
        .runtime = {&STANDALONE, options, interval, .catch_up_seconds = catch_up},
        .pipeline = pipeline,
        .schedule.interval = options->checkpoint_interval,
    };
    struct recovery recovery = {0};
    bool ok = start(&server, &recovery, error) && loop_run(&server.runtime, error) &&
              finish(&server, error);

    runtime_close(&server.runtime);
    checkpoint_close(recovery.checkpoint);
    checkpointer_close(&server.checkpointer);
    edit_destroy(server.edit);
    pipeline_destroy(server.pipeline);
    return ok;
}
