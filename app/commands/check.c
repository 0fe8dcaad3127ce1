/* tally check */
#include "app/arguments/kafka_flags.h"
#include "ingest/files/files.h"
#include "ingest/files/stream.h"
#include "runtime/backfill.h"
#include "runtime/edit.h"
#include "runtime/recovery.h"
#include "sql/explain.h"
#include "sql/optimiser/optimise.h"

/* The options that only a reader can judge. */
static bool check_tables(const struct schema *schema, const char *path, struct error *error)
{
    for (size_t i = 0; i < schema->table_count; i++) {
        struct table_schema table = schema->tables[i];
        table.column_count = 0; /* or a masked one would ask for its key */
        if (!file_check_options(&table, error))
            return error_prefix(error, "%s: ", path);
        if (!stream_check_encoding(table.text.encoding, error))
            return error_prefix(error, "%s: table %s: ", path, table.name);
    }
    return true;
}

/* Says what `serve` would do with the state, and fails if it would refuse. */
static bool check_edit(const struct arguments *arguments, struct pipeline *pipeline,
                       const struct recovery *recovery, struct error *error)
{
    if (!recovery->checkpoint) {
        printf("%s has no checkpoint: every view starts afresh\n", flag_text(arguments, "state"));
        return true;
    }
    size_t kept = 0;
    for (size_t view = 0; view < pipeline->schema.view_count; view++)
        kept += recovery->lineage->views[view].fate == VIEW_KEPT;
    struct buffer edits = {0};
    edit_describe(&edits, recovery->lineage);
    printf("%zu view%s state\n%s", kept, kept == 1 ? " keeps its" : "s keep their",
           buffer_string(&edits));
    buffer_free(&edits);
    if (!recovery_needs_backfill(recovery))
        return true;

    fflush(stdout);
    struct consumer_options options = {
        .kafka = kafka_settings_from_flags(arguments, &pipeline->arena),
        .reader_count = 1,
        .until = recovery->manifest.positions,
    };
    if (!backfill_check(recovery->lineage, options, error))
        return false;
    puts("the topics still hold every record that this needs");
    return true;
}

static bool report(const struct arguments *arguments, struct pipeline *pipeline,
                   struct recovery *recovery, struct error *error)
{
    const char *path = arguments->operands[0];
    const char *state = flag_text(arguments, "state");
    const struct schema *schema = &pipeline->schema;
    if (!check_tables(schema, path, error))
        return false;
    if (!state)
        pipeline_optimise(pipeline, NULL);
    else if (!recovery_plan(recovery, state, pipeline, error))
        return false;

    printf("%s is valid: %zu table%s, %zu view%s\n", path, schema->table_count,
           plural(schema->table_count), schema->view_count, plural(schema->view_count));
    if (flag_given(arguments, "explain")) {
        struct buffer plan = {0};
        plan_explain(&plan, &pipeline->plan);
        printf("\n%s", buffer_string(&plan));
        buffer_free(&plan);
    }
    return !state || check_edit(arguments, pipeline, recovery, error);
}

static bool check(const struct arguments *arguments, struct error *error)
{
    struct pipeline *pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    struct recovery recovery = {0};
    bool ok = pipeline && report(arguments, pipeline, &recovery, error);
    checkpoint_close(recovery.checkpoint);
    pipeline_destroy(pipeline);
    return ok;
}

static const struct flag FLAGS[] = {
    {"explain", NULL, "print the plan, and the state that views share", NULL, NULL},
    {"state", "DIR", "say what `serve` would keep, rebuild and remove there", NULL, NULL},
    FLAG_BROKERS,
    FLAG_KAFKA_PROPERTY,
    FLAG_KAFKA_PROPERTIES,
    FLAG_PIPELINE,
    {0},
};

const struct command check_command = {
    .name = "check",
    .operands = "PIPELINE.sql",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "validate a pipeline file",
    .details = "The brokers are only asked with --state, and only if a view has to be rebuilt.",
    .flags = FLAGS,
    .examples = "  tally check shop.sql --explain\n"
                "  tally check shop.sql --state /var/lib/tally/shop\n",
    .run = check,
};
