/* tally dead-letters */
#include "ingest/kafka/dead_letters.h"

#include <openssl/evp.h>

#include "app/kafka_flags.h"
#include "app/output.h"
#include "core/json.h"
#include "core/log.h"
#include "core/memory.h"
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
    size_t count;
    struct arena arena;
};

static bool may_hold_masked_values(const struct listing *listing, const struct dead_letter *letter)
{
    const struct schema *schema = listing->schema;
    size_t table = schema_find_table(schema, letter->origin.table);
    return table < schema->table_count && table_has_mask(&schema->tables[table]);
}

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

static void list_letter(void *context, const struct dead_letter *letter)
{
    struct listing *listing = context;
    listing->count++;
    if (!listing->output)
        return;
    const struct letter_origin *origin = &letter->origin;
    bool is_hidden = may_hold_masked_values(listing, letter);
    struct value hidden = {.text = text_of("(masked)")};
    struct value values[COUNT_OF(COLUMNS)] = {
        show_bytes(listing, text_of(origin->table), false),
        show_bytes(listing, text_of(origin->topic), false),
        {.integer = origin->partition},
        {.integer = origin->offset},
        {.integer = origin->row, .is_null = origin->row == 0},
        show_bytes(listing, letter->cause, false),
        is_hidden ? hidden : show_bytes(listing, letter->key, listing->is_preview),
        is_hidden ? hidden : show_bytes(listing, letter->value, listing->is_preview),
    };
    output_row(listing->output, values);
    arena_reset(&listing->arena);
}

static bool list_letters(const struct kafka_settings *kafka, struct letter_visit visit,
                         enum output_format format, struct error *error)
{
    struct listing *listing = visit.context;
    listing->is_preview = format == OUTPUT_TABLE;
    listing->output = output_open(NULL, format, error);
    if (!listing->output)
        return false;
    output_begin(listing->output, COLUMNS, COUNT_OF(COLUMNS));
    bool is_listed = dead_letters_visit(kafka, visit, error);
    if (is_listed)
        output_end(listing->output);
    struct error ignored;
    return output_close(listing->output, is_listed ? error : &ignored) && is_listed;
}

static enum exit_status visit_letters(const struct schema *schema,
                                      const struct arguments *arguments, struct error *error)
{
    struct listing listing = {.schema = schema};
    struct letter_visit visit = {
        .pipeline = schema->name,
        .table = flag_text(arguments, "table"),
        .resend = flag_given(arguments, "resend"),
        .visit = list_letter,
        .context = &listing,
    };
    enum output_format format;
    if (!output_parse_format(flag_text(arguments, "format"), &format, error))
        return EXIT_USAGE;
    if (visit.table && schema_find_table(schema, visit.table) == schema->table_count) {
        error_set(error, "--table: pipeline %s has no table %s", schema->name, visit.table);
        return EXIT_USAGE;
    }
    struct arena arena = {0};
    struct kafka_settings kafka = kafka_settings_from_flags(arguments, &arena);
    bool is_done = visit.resend ? dead_letters_visit(&kafka, visit, error)
                                : list_letters(&kafka, visit, format, error);
    if (is_done && visit.resend)
        log_info("sent %zu dead letter%s again", listing.count, plural(listing.count));
    arena_free(&listing.arena);
    arena_free(&arena);
    return is_done ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_dead_letters(const struct arguments *arguments, struct error *error)
{
    struct pipeline *pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!pipeline)
        return EXIT_FAILED;
    enum exit_status status = visit_letters(&pipeline->schema, arguments, error);
    pipeline_destroy(pipeline);
    return status;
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
               "comes back as a new letter.",
    .flags = FLAGS,
    .examples = "  tally dead-letters shop.sql\n"
                "  tally dead-letters shop.sql --table orders --resend\n",
    .run = run_dead_letters,
};
