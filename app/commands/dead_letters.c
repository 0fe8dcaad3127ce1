/* tally dead-letters */
#include <openssl/evp.h>

#include "aggregators/expressions/program.h"
#include "aggregators/functions/folded.h"
#include "app/arguments/kafka_flags.h"
#include "app/terminal/output.h"
#include "core/json.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/scan.h"
#include "ingest/kafka/resend.h"
#include "sql/pipeline.h"

enum { PREVIEW_BYTES = 48 };

static const struct column COLUMNS[] = {
    {.name = "table", .type = {.id = TYPE_TEXT}},
    {.name = "topic", .type = {.id = TYPE_TEXT}},
    {.name = "partition", .type = {.id = TYPE_BIGINT}},
    {.name = "offset", .type = {.id = TYPE_BIGINT}},
    {.name = "row", .type = {.id = TYPE_BIGINT}},
    {.name = "cause", .type = {.id = TYPE_TEXT}},
    {.name = "key", .type = {.id = TYPE_TEXT}},
    {.name = "value", .type = {.id = TYPE_TEXT}},
};

struct listing {
    const struct schema *schema;
    struct output *output;
    bool is_preview;
    size_t exposed_count; /* letters that are not encrypted, but may hold masked values */
    struct arena arena;
};

static struct value show_bytes(struct listing *listing, struct text bytes, bool is_preview)
{
    if (!bytes.bytes)
        return (struct value){.is_null = true};
    bool is_text = utf8_is_valid(bytes) && !memchr(bytes.bytes, 0, bytes.length);
    const char *ending = "";
    if (is_preview && bytes.length > PREVIEW_BYTES) {
        ending = "...";
        bytes.length = PREVIEW_BYTES;
        while (is_text && !utf8_is_valid(bytes))
            bytes.length--;
    }
    const char *shown;
    if (is_text) {
        shown = arena_printf(&listing->arena, "%.*s%s", (int)bytes.length, bytes.bytes, ending);
    } else {
        char *base64 = arena_bytes(&listing->arena, (bytes.length + 2) / 3 * 4 + 1);
        EVP_EncodeBlock((unsigned char *)base64, (const unsigned char *)bytes.bytes,
                        (int)bytes.length);
        shown = arena_printf(&listing->arena, "base64:%s%s", base64, ending);
    }
    return (struct value){.text = text_of(shown)};
}

/* A letter from before its table was masked, or from an earlier tally, may quote a value after the
 * name of a column. */
static struct text without_values(struct listing *listing, struct text cause)
{
    size_t column = text_find(cause, text_of("column "));
    size_t colon =
        column == NOT_FOUND ? column : text_find(text_after(cause, column), text_of(": "));
    if (colon == NOT_FOUND)
        return cause;
    struct text place = text_before(cause, column + colon);
    struct text rest = text_after(cause, place.length + 2);
    if (scan_peek(&rest) == '\'') {
        while (scan_byte(&rest, '\'')) {
            const char *closing = memchr(rest.bytes, '\'', rest.length);
            scan_take(&rest, closing ? (size_t)(closing - rest.bytes) + 1 : rest.length);
        }
    } else if (is_digit(scan_peek(&rest)) || text_starts_with_string(cause, "generated")) {
        rest = text_of(" is refused");
    } else {
        return cause;
    }
    return text_of(arena_printf(&listing->arena, "%.*s: the value%.*s", (int)place.length,
                                place.bytes, (int)rest.length, rest.bytes));
}

static bool list_letter(void *context, const struct dead_letter *letter, struct error *error)
{
    (void)error;
    struct listing *listing = context;
    const struct letter_origin *origin = &letter->origin;
    bool is_exposed = !letter->is_encrypted && topic_feeds_mask(listing->schema, origin->topic);
    bool is_hidden = letter->is_encrypted || is_exposed;
    struct value hidden = {.text = text_of("(masked)")};
    struct text cause = is_exposed ? without_values(listing, letter->cause) : letter->cause;
    struct value values[COUNT_OF(COLUMNS)] = {
        show_bytes(listing, text_of(origin->table), false),
        show_bytes(listing, text_of(origin->topic), false),
        {.integer = origin->partition},
        {.integer = origin->offset},
        {.integer = origin->row, .is_null = origin->row == 0},
        show_bytes(listing, cause, false),
        is_hidden ? hidden : show_bytes(listing, kafka_key(letter->message), listing->is_preview),
        is_hidden ? hidden : show_bytes(listing, kafka_value(letter->message), listing->is_preview),
    };
    output_row(listing->output, values);
    listing->exposed_count += is_exposed;
    arena_reset(&listing->arena);
    return true;
}

static bool find_waiting(const struct kafka_settings *kafka, const char *pipeline,
                         const char *table, struct arena *arena, struct letter_index *out,
                         struct error *error)
{
    struct kafka_client *client =
        kafka_connect(kafka, RD_KAFKA_CONSUMER, &(struct kafka_property){0}, error);
    bool is_read = client && letter_index_read(client, kafka, pipeline, arena, out, error);
    kafka_disconnect(client);
    if (is_read)
        letter_index_keep_waiting(out, table);
    return is_read;
}

static bool list_letters(struct pipeline *pipeline, const struct kafka_settings *kafka,
                         const char *table, enum output_format format, struct error *error)
{
    const char *name = pipeline->schema.name;
    struct letter_index waiting;
    if (!find_waiting(kafka, name, table, &pipeline->arena, &waiting, error))
        return false;
    struct listing listing = {
        .schema = &pipeline->schema,
        .output = output_open(NULL, format, error),
        .is_preview = format == OUTPUT_TABLE,
    };
    if (!listing.output)
        return false;
    output_begin(listing.output, COLUMNS, COUNT_OF(COLUMNS));
    bool is_listed = dead_letters_visit(kafka, name, waiting, list_letter, &listing, error);
    if (is_listed)
        output_end(listing.output);
    arena_free(&listing.arena);
    struct error ignored;
    is_listed = output_close(listing.output, is_listed ? error : &ignored) && is_listed;
    if (listing.exposed_count > 0)
        log_warning("%zu letter%s of masked tables %s not encrypted; after --resend, delete the "
                    "records of the dead-letter topic",
                    listing.exposed_count, plural(listing.exposed_count),
                    listing.exposed_count == 1 ? "is" : "are");
    return is_listed;
}

/* Computes the version columns that are generated. */
struct version_maker {
    const struct plan *plan;
    struct program *program;
    size_t *slots; /* per table */
};

static const struct expr *generated_version(const struct plan *plan, size_t table)
{
    size_t column = plan->schema->tables[table].version_column;
    return column == NO_COLUMN ? NULL : plan->generated[table][column];
}

static const struct vector *make_versions(void *context, const struct table_schema *table,
                                          const struct batch *batch)
{
    struct version_maker *maker = context;
    size_t index = (size_t)(table - maker->plan->schema->tables);
    if (!generated_version(maker->plan, index))
        return &batch->columns[table->version_column];
    program_start(maker->program, batch);
    return program_result(maker->program, maker->slots[index]);
}

static void report_resend(struct resend_report report)
{
    log_info("sent %zu dead letter%s again", report.sent, plural(report.sent));
    if (report.superseded > 0)
        log_info("took %zu off the list unsent: a newer record has replaced or deleted the row",
                 report.superseded);
    if (report.undecided > 0)
        log_warning("left %zu waiting: a later record has the same key, and the letter's own "
                    "version still cannot be read",
                    report.undecided);
    if (report.orphaned > 0)
        log_warning("left %zu waiting: the pipeline no longer reads that topic into that table",
                    report.orphaned);
}

static bool resend_letters(struct pipeline *pipeline, const struct kafka_settings *kafka,
                           const char *table, struct error *error)
{
    const struct schema *schema = &pipeline->schema;
    struct version_maker maker = {
        .plan = &pipeline->plan,
        .program = program_create(),
        .slots = arena_array(&pipeline->arena, schema->table_count, sizeof *maker.slots),
    };
    struct expr_context context = {&pipeline->arena, .timezone = schema->timezone};
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct expr *version = generated_version(maker.plan, i);
        if (version)
            maker.slots[i] = program_add(maker.program, expr_over_folded(&context, version));
    }
    struct resend_request request = {schema, table, {make_versions, &maker}};
    struct resend_report report;
    bool is_sent = dead_letters_resend(kafka, request, &report, error);
    if (is_sent)
        report_resend(report);
    program_destroy(maker.program);
    return is_sent;
}

static bool visit_letters(struct pipeline *pipeline, const struct arguments *arguments,
                          struct error *error)
{
    const struct schema *schema = &pipeline->schema;
    const char *table = flag_text(arguments, "table");
    enum output_format format;
    if (!output_parse_format(flag_text(arguments, "format"), &format, error))
        return false;
    if (table && schema_find_table(schema, table) == schema->table_count)
        return error_set_as(error, ERROR_USAGE, "--table: pipeline %s has no table %s",
                            schema->name, table);
    struct kafka_settings kafka = kafka_settings_from_flags(arguments, &pipeline->arena);
    return flag_given(arguments, "resend") ? resend_letters(pipeline, &kafka, table, error)
                                           : list_letters(pipeline, &kafka, table, format, error);
}

static bool run_dead_letters(const struct arguments *arguments, struct error *error)
{
    struct pipeline *pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!pipeline)
        return false;
    bool is_done = visit_letters(pipeline, arguments, error);
    pipeline_destroy(pipeline);
    return is_done;
}

static const struct flag FLAGS[] = {
    FLAG_BROKERS,
    {"table", "NAME", "only this table's letters", NULL, NULL},
    {"resend", NULL, "send them back to their topics instead of listing them", NULL, NULL},
    FLAG_FORMAT,
    FLAG_PIPELINE,
    FLAG_KAFKA_PROPERTY,
    FLAG_KAFKA_PROPERTIES,
    {0},
};

const struct command dead_letters_command = {
    .name = "dead-letters",
    .operands = "PIPELINE.sql",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "list the records that serve set aside, or send them again",
    .details = "Correct the pipeline and restart serve before --resend. A record that still fails\n"
               "comes back as a new letter. One whose row has since been replaced is not sent.",
    .flags = FLAGS,
    .examples = "  tally dead-letters shop.sql\n"
                "  tally dead-letters shop.sql --table orders --resend\n",
    .run = run_dead_letters,
};
