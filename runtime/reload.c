/* Edits to one running process. The old pipeline runs on whole, and is all that checkpoints hold,
 * until the new views have matched its offsets. Then everything changes over between two ticks. */
#include "core/log.h"
#include "runtime/edit.h"
#include "runtime/server.h"

void reload_abandon(struct server *server)
{
    struct runtime *runtime = &server->runtime;
    backfill_destroy(runtime->backfill);
    runtime->backfill = NULL;
    driver_run_plan(runtime->driver, &server->pipeline->plan, NULL);
    edit_destroy(server->edit);
    server->edit = NULL;
}

static void refuse(struct server *server, const char *cause)
{
    error_set(&server->edit_failure, "%s", cause);
    edit_log_refusal(cause);
}

static void begin_backfill(struct server *server, struct lineage *edit)
{
    struct runtime *runtime = &server->runtime;
    edit_log(edit);
    server->edit = edit;
    server->lineage->generation_count = edit->generation_count; /* even if it is abandoned */
    driver_run_plan(runtime->driver, &server->pipeline->plan, &edit->pipeline->plan);
    struct backfill_options options = {runtime->options->source,
                                       .accepts_partial = runtime->options->accepts_partial};
    runtime->backfill = backfill_create(runtime->driver, edit, runtime->consumer, options);
}

void reload_begin(struct server *server)
{
    struct error error;
    struct lineage *edit = edit_load(server->runtime.options->path, server->lineage, &error);
    if (!edit) {
        refuse(server, error.message);
        return;
    }
    server->edit_failure.message[0] = '\0';
    if (server->edit && !edit_is_same_text(edit, server->edit))
        reload_abandon(server);
    if (server->edit || edit_is_same_text(edit, server->lineage)) {
        edit_log_unchanged();
        edit_destroy(edit);
        return;
    }
    begin_backfill(server, edit);
}

/* One that goes on from where the backfill has matched the live input. */
static struct consumer *open_next_consumer(const struct server *server, struct error *error)
{
    const struct runtime *runtime = &server->runtime;
    if (!consumer_flush(runtime->consumer, error))
        return NULL;
    struct arena arena = {0};
    struct consumer_options source = runtime->options->source;
    source.resume =
        positions_text(&arena, backfill_progress(runtime->backfill, runtime->consumer, &arena));
    struct consumer *consumer = consumer_open(&server->edit->pipeline->schema, &source, error);
    arena_free(&arena);
    if (consumer && backfill_hand_over(server->edit, consumer, error))
        return consumer;
    consumer_close(consumer);
    return NULL;
}

static void switch_over(struct server *server, struct consumer *consumer)
{
    struct runtime *runtime = &server->runtime;
    struct pipeline *old = server->pipeline, *new = server->edit->pipeline;
    server->lineage = server->edit;
    server->pipeline = new;
    server->edit = NULL;

    plan_settle(&new->plan);
    driver_run_plan(runtime->driver, &new->plan, NULL);
    runtime_read_topics(runtime, &new->plan, consumer);
    publishing_change_schema(runtime->publishing, &new->schema);
    struct error error;
    if (!runtime_watch_topics(runtime, &new->schema, &error))
        log_warning("%s; `status` will not show outages of Kafka", error.message);
    pipeline_destroy(old);
    schedule_hurry(&server->schedule, WHOLE_STATE);
    edit_log_done();
}

void reload_advance(struct server *server)
{
    struct backfill *backfill = server->runtime.backfill;
    struct error error;
    struct consumer *consumer;
    switch (backfill_state(backfill)) {
    case BACKFILL_BEHIND:
        return;
    case BACKFILL_NEAR:
        backfill_converge(backfill);
        return;
    case BACKFILL_MATCHED:
        if ((consumer = open_next_consumer(server, &error))) {
            switch_over(server, consumer);
            return;
        }
        refuse(server, error.message);
        break;
    case BACKFILL_FAILED:
        refuse(server, backfill_failure(backfill)->message);
        break;
    }
    reload_abandon(server);
}
