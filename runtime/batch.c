#include "runtime/batch.h"

#include <math.h>

static const struct schema *schema_of(const struct batch_job *job)
{
    return job->runtime.pump->plan->schema;
}

/* Any of a table's files may repeat the ids of those before it, so `dedupe` forgets none, except in
 * a last one that is a pipe. */
static bool is_streamed(const struct batch_job *job, size_t file)
{
    struct file_source *source = &job->files.sources[file];
    bool is_last = file + 1 == job->files.count || source[1].table != source->table;
    return is_last && schema_of(job)->tables[source->table].dedupe_column != NO_COLUMN &&
           !file_list_is_regular((struct file_list){source, 1});
}

/* Moves on to the next table's files, with a tick between. */
static enum step begin_cycle(struct runtime *runtime, struct error *)
{
    struct batch_job *job = (struct batch_job *)runtime;
    if (!runtime->has_input_ended || job->end == job->files.count)
        return STEP_ON;
    const struct file_source *files = job->files.sources;
    size_t first = job->end++;
    while (job->end < job->files.count && files[job->end].table == files[first].table &&
           !is_streamed(job, job->end))
        job->end++;

    file_input_end_before(job->input, job->end);
    runtime->pump->streamed_table = is_streamed(job, first) ? files[first].table : NO_TABLE;
    for (size_t worker = 0; worker < runtime->options->worker_count; worker++)
        pump_set_reader(runtime->pump, worker, file_input_reader(job->input, worker));
    runtime->has_input_ended = false;
    return STEP_ON;
}

static enum step before_tick(struct runtime *runtime, struct error *)
{
    struct batch_job *job = (struct batch_job *)runtime;
    job->is_finished = runtime->has_input_ended && job->end == job->files.count;
    if (job->is_finished)
        engine_end_input(runtime->driver->engine);
    return STEP_ON;
}

static enum step after_tick(struct runtime *runtime, struct error *)
{
    return ((struct batch_job *)runtime)->is_finished ? STEP_END : STEP_ON;
}

static void describe(struct runtime *runtime, struct report *report, struct arena *arena)
{
    const struct batch_job *job = (struct batch_job *)runtime;
    size_t count = schema_of(job)->table_count;
    report->tables = arena_array(arena, count, sizeof *report->tables);
    for (size_t table = 0; table < count; table++) {
        struct file_counts counts = file_input_counts(job->input, table);
        report->tables[table] =
            (struct table_report){(int64_t)counts.rows, (int64_t)counts.rejects, .lag = -1};
    }
    report->is_finished = job->is_finished;
}

static const struct mode BATCH = {
    .begin_cycle = begin_cycle,
    .before_tick = before_tick,
    .after_tick = after_tick,
    .describe = describe,
};

bool batch_job_open(struct batch_job *job, const struct plan *plan, struct file_list files,
                    const char *rejects, const struct runtime_options *options, struct error *error)
{
    double cycle = options->redis_url ? options->interval : INFINITY;
    struct runtime *runtime = &job->runtime;
    *runtime = (struct runtime){&BATCH, options, cycle, cycle, .has_input_ended = true};
    job->files = files;
    job->input = file_input_open(plan->schema, files,
                                 (struct file_options){options->worker_count, rejects}, error);
    if (!job->input)
        return false;
    if (options->redis_url) {
        runtime->publishing =
            publishing_create(plan->schema, (struct publisher_options){.url = options->redis_url});
        if (!publishing_connect(runtime->publishing, error) ||
            !options->on_start(options->context, error))
            return false;
    }
    runtime->driver = driver_create(options->worker_count, options->memory_limit);
    driver_run_plan(runtime->driver, plan, NULL);
    runtime->pump = pump_create(runtime->driver, plan, INPUT_LIVE, files);
    return true;
}

/* Only at the end: a row that failed on the way may have been retracted since. */
static bool check_views(const struct batch_job *job, struct error *error)
{
    for (size_t view = 0; view < schema_of(job)->view_count; view++) {
        if (engine_failed_rows(job->runtime.driver->engine, view, error) != 0)
            return error_prefix(error, "view %s: ", schema_of(job)->views[view].name);
    }
    return true;
}

bool batch_job_run(struct batch_job *job, struct error *error)
{
    return loop_run(&job->runtime, error) && loop_publish_last(&job->runtime, error) &&
           check_views(job, error);
}

void batch_job_close(struct batch_job *job)
{
    runtime_close(&job->runtime);
    file_input_destroy(job->input);
}
