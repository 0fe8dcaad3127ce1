/* tally status */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "app/command.h"
#include "app/terminal/output.h"
#include "publish/health.h"
#include "runtime/strays.h"

struct sheet {
    const struct health *health;
    struct output *output;
    struct arena *arena;
};

static const char *spell_bytes(struct arena *arena, double bytes)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t step = 0;
    for (; bytes >= 1024 && step + 1 < COUNT_OF(UNITS); step++)
        bytes /= 1024;
    return arena_printf(arena, "%.*f %s", step > 0, bytes, UNITS[step]);
}

static const char *spell_age(struct arena *arena, double time)
{
    double age = health_age(time);
    if (age < 120)
        return arena_printf(arena, "%.1f s ago", age);
    if (age < 7200)
        return arena_printf(arena, "%.0f min ago", age / 60);
    return arena_printf(arena, "%.1f h ago", age / 3600);
}

/* Cells are JSON where they should be aligned as numbers. */
static struct value cell(const char *text)
{
    return (struct value){.text = text_of(text)};
}

static struct value count_cell(const struct sheet *sheet, double count)
{
    return cell(isnan(count) ? "-" : arena_printf(sheet->arena, "%.0f", count));
}

static struct value bytes_cell(const struct sheet *sheet, double bytes)
{
    return cell(isnan(bytes) ? "-" : spell_bytes(sheet->arena, bytes));
}

static void print_line(const struct sheet *sheet, const char *label, const char *text)
{
    output_line(sheet->output, text_of(arena_printf(sheet->arena, "%-12s%s", label, text)));
}

static void print_summary(const struct sheet *sheet)
{
    const struct health *health = sheet->health;
    struct arena *arena = sheet->arena;
    print_line(sheet, "pipeline", health->pipeline);
    print_line(sheet, "state", health_state(health));
    print_line(sheet, "snapshot",
               arena_printf(arena, "%" PRId64 ", %s", health->status.snapshot,
                            spell_age(arena, health->time)));
    if (!isnan(health->rows_per_second) && !health->is_finished)
        print_line(sheet, "rate", arena_printf(arena, "%.0f rows/s", health->rows_per_second));
    if (health_is_stale(health))
        print_line(sheet, "lag", "unknown");
    else if (!isnan(health->lag))
        print_line(sheet, "lag", arena_printf(arena, "%.0f records", health->lag));
    if (!isnan(health->memory_bytes)) {
        const char *memory = spell_bytes(arena, health->memory_bytes);
        if (health->memory_limit > 0)
            memory =
                arena_printf(arena, "%s of %s", memory, spell_bytes(arena, health->memory_limit));
        print_line(sheet, "memory", memory);
    }
    struct checkpoint_health checkpoint = health->checkpoint;
    if (!isnan(checkpoint.time))
        print_line(sheet, "checkpoint",
                   arena_printf(arena, "%s, %s, written in %.2f s with a pause of %.3f s",
                                spell_age(arena, checkpoint.time),
                                spell_bytes(arena, checkpoint.bytes), checkpoint.seconds,
                                checkpoint.pause_seconds));
}

static void print_edit(const struct sheet *sheet)
{
    struct backfill_health backfill = sheet->health->backfill;
    if (!isnan(backfill.total))
        print_line(sheet, "backfill",
                   arena_printf(sheet->arena, "%.0f of %.0f records, for %.*s", backfill.done,
                                backfill.total, (int)backfill.views.length, backfill.views.bytes));
    if (sheet->health->refused_edit.is_null)
        return;
    print_line(sheet, "edit", "refused");
    char *rest = arena_string(sheet->arena, sheet->health->refused_edit.text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        print_line(sheet, "", line);
}

static void begin_section(const struct sheet *sheet, const char *const *names, size_t count)
{
    struct column *columns = arena_array(sheet->arena, count, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct column){.name = names[i], .type = type_of(i ? TYPE_JSON : TYPE_TEXT)};
    output_line(sheet->output, text_of(""));
    output_begin(sheet->output, columns, count);
}

static void print_lead(const struct sheet *sheet, const struct table_health *table)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s has had events dated ", table->name);
    strays_describe_lead(&text, table->ahead_seconds, sheet->health->status.timezone.bytes);
    output_title(sheet->output, buffer_string(&text));
    buffer_free(&text);
}

static void print_tables(const struct sheet *sheet)
{
    static const char *const NAMES[] = {"table", "rows", "rejects", "lag", "newest event"};
    begin_section(sheet, NAMES, COUNT_OF(NAMES));
    for (size_t i = 0; i < sheet->health->table_count; i++) {
        const struct table_health *table = &sheet->health->tables[i];
        output_row(sheet->output, (const struct value[]){
                                      cell(table->name),
                                      count_cell(sheet, table->rows),
                                      count_cell(sheet, table->rejects),
                                      count_cell(sheet, health_lag(sheet->health, table->lag)),
                                      table->stream_time.is_null ? cell("-") : table->stream_time,
                                  });
    }
    output_end(sheet->output);
    for (size_t i = 0; i < sheet->health->table_count; i++) {
        if (sheet->health->tables[i].ahead_seconds > 0)
            print_lead(sheet, &sheet->health->tables[i]);
    }
}

static void print_views(const struct sheet *sheet)
{
    static const char *const NAMES[] = {"view", "rows", "failed rows", "memory"};
    const struct health *health = sheet->health;
    begin_section(sheet, NAMES, COUNT_OF(NAMES));
    for (size_t i = 0; i < health->status.view_count; i++) {
        const struct published_view *view = &health->status.views[i];
        const char *mark = health->views[i].is_partial ? " (partial)" : "";
        output_row(sheet->output, (const struct value[]){
                                      cell(arena_printf(sheet->arena, "%s%s", view->name, mark)),
                                      count_cell(sheet, (double)view->rows),
                                      count_cell(sheet, (double)view->failed_rows),
                                      bytes_cell(sheet, health->views[i].bytes),
                                  });
    }
    output_end(sheet->output);
    for (size_t i = 0; i < health->status.view_count; i++) {
        struct error withdrawal;
        if (!published_check_view(&health->status.views[i], &withdrawal))
            output_title(sheet->output, withdrawal.message);
    }
}

/* Spells the JSON array [0,1,2,7] as "0-2 7". */
static struct value ranges_cell(const struct sheet *sheet, struct text numbers)
{
    const char *ranges = "";
    char *rest = arena_string(sheet->arena, numbers);
    while (*rest == '[' || *rest == ',') {
        long first = strtol(rest + 1, &rest, 10);
        long last = first;
        while (*rest == ',' && strtol(rest + 1, NULL, 10) - 1 == last)
            last = strtol(rest + 1, &rest, 10);
        ranges = arena_printf(sheet->arena, "%s%s%ld", ranges, *ranges ? " " : "", first);
        if (last > first)
            ranges = arena_printf(sheet->arena, "%s-%ld", ranges, last);
    }
    return cell(ranges);
}

static void print_instances(const struct sheet *sheet)
{
    static const char *const NAMES[] = {"instance", "shards", "state", "memory", "partitions"};
    begin_section(sheet, NAMES, COUNT_OF(NAMES));
    for (size_t i = 0; i < sheet->health->instance_count; i++) {
        const struct instance_health *instance = &sheet->health->instances[i];
        output_row(sheet->output, (const struct value[]){
                                      cell(instance->id),
                                      ranges_cell(sheet, instance->shards),
                                      bytes_cell(sheet, instance->state_bytes),
                                      bytes_cell(sheet, instance->memory_bytes),
                                      {.text = instance->partitions},
                                  });
    }
    output_end(sheet->output);
}

static bool print(const struct health *health, enum output_format format, struct arena *arena,
                  struct error *error)
{
    struct sheet sheet = {health, output_open(NULL, format, error), arena};
    if (format == OUTPUT_JSON) {
        struct buffer json = {0};
        health_write_json(&json, health);
        output_line(sheet.output, buffer_text(&json));
        buffer_free(&json);
    } else {
        print_summary(&sheet);
        print_edit(&sheet);
        print_tables(&sheet);
        print_views(&sheet);
        if (health->instance_count > 0)
            print_instances(&sheet);
    }
    return output_close(sheet.output, error);
}

static bool run(const struct arguments *arguments, struct error *error)
{
    enum output_format format;
    if (!output_parse_format(flag_text(arguments, "format"), &format, error) ||
        format == OUTPUT_CSV)
        return error_set_as(error, ERROR_USAGE, "--format: the status comes as table or json");
    struct arena arena = {0};
    struct health health;
    struct published *published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    bool done = published && health_read(published, &arena, &health, error) &&
                print(&health, format, &arena, error);
    if (done && health_is_disconnected(&health))
        done = error_set(error, "pipeline '%s' is waiting for %s", health.pipeline,
                         health.status.outage.bytes);
    if (done && health_is_stale(&health))
        done = error_set(error, "pipeline '%s' last published %s: is `tally serve` running?",
                         health.pipeline, spell_age(&arena, health.time));
    published_close(published);
    arena_free(&arena);
    return done;
}

static const struct flag FLAGS[] = {
    {"format", "FORMAT", "table or json", NULL, "table"},
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command status_command = {
    .name = "status",
    .summary = "show a pipeline's lag, rejects and memory per view",
    .details = "The figures are those of the last snapshot in Redis. If snapshots have stopped\n"
               "coming, or Kafka does not answer, they are still shown, and the exit status is 1.",
    .flags = FLAGS,
    .examples = "  tally status\n"
                "  tally status --pipeline shop --format json\n",
    .run = run,
};
