/* /metrics, in Prometheus's text format. A figure that the pipeline does not report is left out. */
#include <math.h>

#include "app/http/routes.h"

struct metric {
    const char *name, *type, *help;
    double value;
};

static void write_heading(struct buffer *out, struct metric metric)
{
    buffer_printf(out, "# HELP tally_%s %s\n# TYPE tally_%s %s\n", metric.name, metric.help,
                  metric.name, metric.type);
}

static void write_label(struct buffer *out, const char *before, const char *name, const char *value)
{
    buffer_printf(out, "%s%s=\"", before, name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *value == '\n' ? 'n' : *value);
    }
    buffer_append_byte(out, '"');
}

/* The metrics of one table or view, or of the whole pipeline. */
enum { METRICS_MAX = 16 };

struct subject {
    const char *name;
    struct metric metrics[METRICS_MAX]; /* the rest have no name */
};

static struct subject describe_pipeline(const struct health *health, size_t index)
{
    (void)index;
    const struct checkpoint_health *checkpoint = &health->checkpoint;
    return (struct subject){
        NULL,
        {
            {"stale", "gauge", "Whether the views may be out of date.", health_is_stale(health)},
            {"disconnected", "gauge", "Whether Kafka does not answer.",
             health_is_disconnected(health)},
            {"snapshots_total", "counter", "Snapshots published.", (double)health->status.snapshot},
            {"snapshot_age_seconds", "gauge", "Age of the last snapshot.",
             health_age(health->time)},
            {"rows_per_second", "gauge", "Rows consumed per second.", health->rows_per_second},
            {"lag_records", "gauge", "Records not yet consumed.", health_lag(health, health->lag)},
            {"memory_bytes", "gauge", "Memory in use.", health->memory_bytes},
            {"memory_limit_bytes", "gauge", "Memory at which tally stops.", health->memory_limit},
            {"checkpoint_age_seconds", "gauge", "Age of the last checkpoint.",
             health_age(checkpoint->time)},
            {"checkpoint_bytes", "gauge", "Size of the last checkpoint.", checkpoint->bytes},
            {"checkpoint_duration_seconds", "gauge", "Time that it took to write.",
             checkpoint->seconds},
            {"checkpoint_pause_seconds", "gauge", "Time for which it stopped consumption.",
             checkpoint->pause_seconds},
        }};
}

static struct subject describe_table(const struct health *health, size_t index)
{
    const struct table_health *table = &health->tables[index];
    return (struct subject){
        table->name,
        {
            {"table_rows_total", "counter", "Rows consumed.", table->rows},
            {"table_rejects_total", "counter", "Bad records or rows set aside.", table->rejects},
            {"table_lag_records", "gauge", "Records not yet consumed.",
             health_lag(health, table->lag)},
        }};
}

static struct subject describe_view(const struct health *health, size_t index)
{
    const struct published_view *view = &health->status.views[index];
    return (struct subject){view->name,
                            {
                                {"view_rows", "gauge", "Rows in the view.", (double)view->rows},
                                {"view_failed_rows", "gauge",
                                 "Rows on which an expression fails; if any, it is withdrawn.",
                                 (double)view->failed_rows},
                                {"view_memory_bytes", "gauge", "State that the view depends on.",
                                 health->views[index].bytes},
                                {"view_partial", "gauge", "Whether the view lacks early history.",
                                 health->views[index].is_partial},
                            }};
}

/* The format wants all the samples of one metric together. */
static void write_subjects(struct buffer *out, const struct health *health, const char *label,
                           size_t count, struct subject (*describe)(const struct health *, size_t))
{
    for (size_t which = 0; which < METRICS_MAX; which++) {
        bool has_heading = false;
        for (size_t i = 0; i < count; i++) {
            struct subject subject = describe(health, i);
            struct metric metric = subject.metrics[which];
            if (!metric.name || isnan(metric.value))
                continue;
            if (!has_heading)
                write_heading(out, metric);
            has_heading = true;
            buffer_printf(out, "tally_%s", metric.name);
            write_label(out, "{", "pipeline", health->pipeline);
            if (label)
                write_label(out, ",", label, subject.name);
            buffer_printf(out, "} %.15g\n", metric.value);
        }
    }
}

bool answer_metrics(struct request *request)
{
    struct buffer *out = &request->body;
    const struct health *health = &request->sample->health;
    request->type = "text/plain; version=0.0.4; charset=utf-8";
    write_heading(out, (struct metric){"up", "gauge", "Whether Redis has a snapshot to read.", 0});
    buffer_printf(out, "tally_up %d\n", !request->sample->failure);
    if (!request->sample->failure) {
        write_subjects(out, health, NULL, 1, describe_pipeline);
        write_subjects(out, health, "table", health->table_count, describe_table);
        write_subjects(out, health, "view", health->status.view_count, describe_view);
    }
    return true;
}
