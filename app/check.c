/* tally check */
#include "app/command.h"
#include "sql/explain.h"
#include "sql/optimise.h"

static enum exit_status check(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments->operands[0];
    struct pipeline *pipeline = pipeline_load(path, flag_text(arguments, "pipeline"), error);
    if (!pipeline)
        return EXIT_FAILED;
    pipeline_optimise(pipeline, NULL);

    const struct schema *schema = &pipeline->schema;
    struct buffer report = {0};
    buffer_printf(&report, "%s is valid: %zu table%s, %zu view%s\n", path, schema->table_count,
                  schema->table_count == 1 ? "" : "s", schema->view_count,
                  schema->view_count == 1 ? "" : "s");
    if (flag_given(arguments, "explain")) {
        buffer_append_byte(&report, '\n');
        plan_explain(&report, &pipeline->plan);
    }
    fputs(buffer_string(&report), stdout);
    buffer_free(&report);
    pipeline_destroy(pipeline);
    return EXIT_DONE;
}

static const struct flag FLAGS[] = {
    {"explain", NULL, "print the plan, and the state that views share", NULL, NULL},
    FLAG_PIPELINE,
    {0},
};

const struct command check_command = {
    .name = "check",
    .operands = "PIPELINE.sql",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "validate a pipeline file",
    .flags = FLAGS,
    .examples = "  tally check shop.sql\n"
                "  tally check shop.sql --explain\n",
    .run = check,
};
