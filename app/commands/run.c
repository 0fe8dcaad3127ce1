/* tally run */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "app/arguments/inputs.h"
#include "app/arguments/runtime_flags.h"
#include "app/commands/run_profiles.h"
#include "app/http/server.h"
#include "app/terminal/output.h"
#include "app/terminal/progress.h"
#include "core/clock.h"
#include "core/log.h"
#include "runtime/batch.h"
#include "runtime/signals.h"
#include "sql/optimiser/optimise.h"
#include "sql/optimiser/screen.h"

struct run {
    const struct arguments *arguments;
    struct runtime_options options;
    enum output_format format;
    bool prints_profiles; /* in place of views */

    struct pipeline *pipeline;
    bool *printed, *wanted; /* per view */
    struct file_list files;
    struct batch_job job;
    struct http_server *http; /* NULL without --http */
    struct progress progress;
};

static bool read_flags(struct run *run, struct error *error)
{
    const struct arguments *arguments = run->arguments;
    if (!runtime_read_flags(arguments, &run->options, error) ||
        !output_parse_format(flag_text(arguments, "format"), &run->format, error))
        return false;
    int profile_flags = flag_given(arguments, "profile") + flag_given(arguments, "profiles");
    run->prints_profiles = profile_flags > 0;
    if (run->prints_profiles &&
        (profile_flags > 1 || flag_given(arguments, "view") || flag_given(arguments, "out")))
        return error_set_as(error, ERROR_USAGE,
                            "--profile and --profiles print in place of the views, so each "
                            "goes without --view, --out and the other");
    if (flag_given(arguments, "out") && run->format == OUTPUT_TABLE) {
        if (flag_given(arguments, "format"))
            return error_set_as(error, ERROR_USAGE, "--out writes csv or json");
        run->format = OUTPUT_CSV;
    }
    return true;
}

static bool choose_view(struct run *run, const char *name, struct error *error)
{
    const struct schema *schema = &run->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (text_equal_nocase(text_of(schema->views[view].name), text_of(name)))
            return run->printed[view] = true;
    }
    error_set(error, "there is no view \"%s\"; the views are", name);
    for (size_t view = 0; view < schema->view_count; view++)
        error_append(error, "%s %s", view ? "," : "", schema->views[view].name);
    return false;
}

/* Only views that are printed or published are computed. */
static bool choose_views(struct run *run, struct error *error)
{
    const struct schema *schema = &run->pipeline->schema;
    run->printed = arena_array(&run->pipeline->arena, schema->view_count, sizeof(bool));
    const char *name;
    for (size_t i = 0; (name = flag_nth(run->arguments, "view", i)); i++) {
        if (!choose_view(run, name, error))
            return false;
    }
    bool prints_any = false;
    run->wanted = arena_array(&run->pipeline->arena, schema->view_count, sizeof(bool));
    for (size_t view = 0; view < schema->view_count; view++) {
        bool publish = schema->views[view].publish;
        if (run->prints_profiles)
            run->printed[view] = publish && schema->views[view].tags;
        else
            run->printed[view] |= publish && !flag_given(run->arguments, "view");
        prints_any |= run->printed[view];
        run->wanted[view] = run->printed[view] || (publish && flag_given(run->arguments, "redis"));
    }
    if (run->prints_profiles && !prints_any)
        return error_set(error, "there are no profiles: they come from views created WITH "
                                "(profile = 'user_id')");
    return true;
}

static struct file_counts total_counts(const struct run *run)
{
    struct file_counts total = {0};
    for (size_t table = 0; table < run->pipeline->schema.table_count; table++) {
        struct file_counts counts = file_input_counts(run->job.input, table);
        total.rows += counts.rows;
        total.bytes += counts.bytes;
        total.rejects += counts.rejects;
    }
    return total;
}

static void show_progress(void *context)
{
    struct run *run = context;
    progress_update(&run->progress, run->job.input, total_counts(run).rows);
}

static bool start_http(void *context, struct error *error)
{
    struct run *run = context;
    return http_start(run->http, run->pipeline->schema.name, HTTP_BESIDE_ENGINE, error);
}

static bool compute_views(struct run *run, struct error *error)
{
    run->options.on_start = start_http;
    run->options.context = run;
    if (!batch_job_open(&run->job, &run->pipeline->plan, run->files,
                        flag_text(run->arguments, "rejects"), &run->options, error))
        return false;
    run->progress = progress_start();
    run->job.runtime.pump->watch = run->progress.enabled ? show_progress : NULL;
    run->job.runtime.pump->context = run;
    return batch_job_run(&run->job, error);
}

static void print_view(struct run *run, struct output *output, size_t view)
{
    const struct schema *schema = &run->pipeline->schema;
    struct rowset rows = {0};
    int64_t *stream_times = arena_array(&rows.arena, schema->table_count, sizeof *stream_times);
    for (size_t table = 0; table < schema->table_count; table++)
        stream_times[table] = engine_stream_time(run->job.runtime.driver->engine, table);
    engine_read_view(run->job.runtime.driver->engine, view, &rows);
    output_view(output, &schema->views[view], &rows, stream_times);
    rowset_free(&rows);
}

static bool write_files(struct run *run, const char *directory, struct error *error)
{
    if (mkdir(directory, 0777) != 0 && errno != EEXIST)
        return error_set(error, "cannot create %s: %s", directory, strerror(errno));
    const struct schema *schema = &run->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        const char *name = schema->views[view].name;
        if (!run->printed[view])
            continue;
        const char *path = arena_printf(&run->pipeline->arena, "%s/%s.%s", directory, name,
                                        run->format == OUTPUT_JSON ? "json" : "csv");
        struct output *output = output_open(path, run->format, error);
        if (!output)
            return false;
        print_view(run, output, view);
        if (!output_close(output, error))
            return false;
    }
    return true;
}

static bool print_views(struct run *run, struct error *error)
{
    if (flag_given(run->arguments, "out"))
        return write_files(run, flag_text(run->arguments, "out"), error);
    struct output *output = output_open(NULL, run->format, error);
    if (!output)
        return false;
    const struct schema *schema = &run->pipeline->schema;
    if (run->prints_profiles) {
        bool found = run_print_profiles(run->arguments, schema, run->job.runtime.driver->engine,
                                        output, error);
        return output_close(output, error) && found;
    }
    for (size_t view = 0; view < schema->view_count; view++) {
        if (run->printed[view]) {
            output_title(output, schema->views[view].name);
            print_view(run, output, view);
        }
    }
    return output_close(output, error);
}

static void summarise(const struct run *run)
{
    const struct schema *schema = &run->pipeline->schema;
    for (size_t table = 0; table < schema->table_count; table++) {
        struct file_counts counts = file_input_counts(run->job.input, table);
        log_info("%s: %" PRIu64 " rows, %" PRIu64 " bytes", schema->tables[table].name, counts.rows,
                 counts.bytes);
    }
    struct file_counts total = total_counts(run);
    if (total.rejects > 0)
        log_warning("%" PRIu64 " bad row%s set aside in %s", total.rejects, plural(total.rejects),
                    flag_text(run->arguments, "rejects"));
    log_info("done in %.2f s", clock_seconds() - run->progress.started);
}

static bool execute(struct run *run, struct error *error)
{
    const struct arguments *arguments = run->arguments;
    if (!read_flags(run, error))
        return false;
    run->pipeline = pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!run->pipeline)
        return false;
    if (!choose_views(run, error))
        return error_mark(error, ERROR_USAGE);
    if (!inputs_resolve(&run->pipeline->schema, arguments->operands + 1,
                        arguments->operand_count - 1, true, &run->pipeline->arena, &run->files,
                        error) ||
        !http_open(arguments, &run->http, error))
        return false;

    inputs_take_turns(&run->pipeline->schema, run->files);
    pipeline_optimise(run->pipeline, run->wanted);
    plan_add_screens(&run->pipeline->arena, &run->pipeline->plan);

    bool ok = compute_views(run, error);
    progress_finish(&run->progress);
    if (!ok || !print_views(run, error))
        return false;
    summarise(run);
    return true;
}

static bool run_pipeline(const struct arguments *arguments, struct error *error)
{
    struct run run = {.arguments = arguments};
    bool ok = execute(&run, error);
    batch_job_close(&run.job);
    if (run.http && ok) {
        stop_on_signal();
        log_info("the input has ended; the dashboard stays up until Ctrl-C");
        http_wait_for_stop();
    }
    http_close(run.http);
    pipeline_destroy(run.pipeline);
    return ok;
}

static const struct flag FLAGS[] = {
    {"view", "NAME", "print only this view; may be repeated", NULL, NULL},
    {"profile", "ID", "print this user's tags; may be repeated", NULL, NULL},
    {"profiles", NULL, "print the wide table of all users' tags", NULL, NULL},
    FLAG_FORMAT,
    {"out", "DIR", "write DIR/VIEW.csv, or .json, and print nothing", NULL, NULL},
    {"rejects", "FILE", "set bad rows aside there, and go on", NULL, NULL},
    {"redis", "URL", "also publish the views there while reading", NULL, NULL},
    {"interval", "TIME", "between snapshots, with --redis", NULL, "1s"},
    FLAG_HTTP,
    FLAG_HTTP_TOKEN,
    FLAG_WORKERS,
    FLAG_MEMORY_LIMIT,
    FLAG_PIPELINE,
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "PIPELINE.sql [TABLE=FILE ...]",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "compute the views from files, with no broker",
    .details = "A table that is not named reads its `file` option. A table may be named many\n"
               "times, FILE may be a glob, and - is standard input.",
    .flags = FLAGS,
    .examples = "  tally run shop.sql\n"
                "  tally run shop.sql orders='2024/*.csv.gz' --view top_items --format csv\n"
                "  tail -f orders.csv | tally run shop.sql orders=- --redis redis://localhost\n",
    .run = run_pipeline,
};
