#include "sql/statements/table_options.h"

#include "core/calendar.h"
#include "sql/statements/options.h"

enum { BATCH_ROWS_MAX = 1000000 };

enum table_option {
    OPTION_TOPIC,
    OPTION_FORMAT,
    OPTION_BATCH_ROWS,
    OPTION_KEY,
    OPTION_TIME,
    OPTION_FUTURE_MARGIN,
    OPTION_VERSION,
    OPTION_DEDUPE,
    OPTION_DEDUPE_HORIZON,
    OPTION_MASK,
    OPTION_FILE,
    OPTION_HEADER,
    OPTION_DELIMITER,
    OPTION_ENCODING,
    OPTION_QUOTE,
    OPTION_ESCAPE,
    OPTION_SKIP,
    OPTION_DATE_FORMAT,
    OPTION_DECIMAL,
    OPTION_EPOCH,
    OPTION_NULL,
    OPTION_TOTALS,
    OPTION_LEADING_ZEROS,
    OPTION_COUNT,
};

static const char *const OPTION_NAMES[OPTION_COUNT] = {
    [OPTION_TOPIC] = "topic",
    [OPTION_FORMAT] = "format",
    [OPTION_BATCH_ROWS] = "batch_rows",
    [OPTION_KEY] = "key",
    [OPTION_TIME] = "time",
    [OPTION_FUTURE_MARGIN] = "future_margin",
    [OPTION_VERSION] = "version",
    [OPTION_DEDUPE] = "dedupe",
    [OPTION_DEDUPE_HORIZON] = "dedupe_horizon",
    [OPTION_MASK] = "mask",
    [OPTION_FILE] = "file",
    [OPTION_HEADER] = "header",
    [OPTION_DELIMITER] = "delimiter",
    [OPTION_ENCODING] = "encoding",
    [OPTION_QUOTE] = "quote",
    [OPTION_ESCAPE] = "escape",
    [OPTION_SKIP] = "skip",
    [OPTION_DATE_FORMAT] = "date_format",
    [OPTION_DECIMAL] = "decimal",
    [OPTION_EPOCH] = "epoch",
    [OPTION_NULL] = "null",
    [OPTION_TOTALS] = "totals",
    [OPTION_LEADING_ZEROS] = "leading_zeros",
};

static bool read_stored_columns(struct binder *binder, struct option option,
                                const struct table_schema *table, struct column_list *out)
{
    if (!option_columns(binder, option, table->columns, table->column_count, out))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        const struct column *column = &table->columns[out->indexes[i]];
        if (column->generated)
            return binder_fail(binder, option.location,
                               "%s cannot name the generated column \"%s\"; name the columns that "
                               "it is made from",
                               option.name, column->name);
    }
    return true;
}

static bool read_mask(struct binder *binder, struct option option, struct table_schema *table)
{
    struct column_list masked = {0};
    if (!read_stored_columns(binder, option, table, &masked))
        return false;
    for (size_t i = 0; i < masked.count; i++) {
        table->columns[masked.indexes[i]].masked = true;
        table->columns[masked.indexes[i]].type = type_of(TYPE_TEXT);
    }
    return true;
}

static bool read_time(struct binder *binder, const struct option *options,
                      struct table_schema *table)
{
    struct option time = options[OPTION_TIME], margin = options[OPTION_FUTURE_MARGIN];
    table->time_column = NO_COLUMN;
    table->future_margin_micros = MICROS_PER_DAY;
    table->has_future_margin = margin.value != NULL;
    if (!option_column(binder, time, table->columns, table->column_count, &table->time_column) ||
        !option_micros(binder, margin, &table->future_margin_micros))
        return false;
    if (!time.value)
        return !margin.value || binder_fail(binder, margin.location,
                                            "future_margin needs an event time; add time = 'ts'");

    const struct column *column = &table->columns[table->time_column];
    if (type_is_dated(column->type))
        return true;
    return binder_fail(binder, time.location,
                       "the event time must be a TIMESTAMP or a DATE, and \"%s\" is %s; declare "
                       "it TIMESTAMP (epoch numbers are converted), or name a generated column",
                       column->name, column->masked ? "masked" : type_name(column->type).text);
}

static bool read_version(struct binder *binder, struct option option, struct table_schema *table)
{
    table->version_column = NO_COLUMN;
    if (!option_column(binder, option, table->columns, table->column_count, &table->version_column))
        return false;
    if (option.value && table->primary_key.count == 0)
        return binder_fail(binder, option.location,
                           "version orders the rows of one key; give the table a PRIMARY KEY");
    if (option.value && table->columns[table->version_column].masked)
        return binder_fail(binder, option.location, "a masked column has no order to be a version");
    return true;
}

static bool read_dedupe(struct binder *binder, const struct option *options,
                        struct table_schema *table)
{
    struct option id = options[OPTION_DEDUPE], horizon = options[OPTION_DEDUPE_HORIZON];
    table->dedupe_column = NO_COLUMN;
    table->dedupe_horizon_micros = MICROS_PER_DAY;
    if (!option_column(binder, id, table->columns, table->column_count, &table->dedupe_column) ||
        !option_micros(binder, horizon, &table->dedupe_horizon_micros))
        return false;
    if (!id.value)
        return !horizon.value || binder_fail(binder, horizon.location,
                                             "dedupe_horizon needs an id; add dedupe = 'event_id'");
    if (table->primary_key.count > 0)
        return binder_fail(binder, id.location,
                           "a table with a PRIMARY KEY has one row per key already; remove dedupe");
    return table->time_column != NO_COLUMN ||
           binder_fail(
               binder, id.location,
               "dedupe forgets ids as event time moves on, so it needs one; add time = 'ts'");
}

static bool same_columns(struct column_list a, struct column_list b)
{
    return a.count == b.count && memcmp(a.indexes, b.indexes, a.count * sizeof *a.indexes) == 0;
}

static bool read_records(struct binder *binder, const struct option *options,
                         struct table_schema *table)
{
    static const char *const FORMATS[] = {
        [RECORD_MSGPACK] = "msgpack", [RECORD_JSON] = "json", NULL};

    struct option batch = options[OPTION_BATCH_ROWS], key = options[OPTION_KEY];
    size_t format = RECORD_MSGPACK;
    table->batch_rows = 1;
    table->record_key = table->primary_key;
    if (!option_choice(binder, options[OPTION_FORMAT], FORMATS, &format) ||
        !option_integer(binder, batch, 1, BATCH_ROWS_MAX, &table->batch_rows) ||
        !read_stored_columns(binder, key, table, &table->record_key))
        return false;
    table->format = (enum record_format)format;

    if (table->primary_key.count > 0 && !same_columns(table->record_key, table->primary_key))
        return binder_fail(binder, key.location,
                           "a keyed table's record key is its primary key, or compaction would "
                           "lose rows; remove this option");
    if (table->batch_rows > 1 && table->record_key.count > 0)
        return binder_fail(binder, batch.location,
                           "a batch has no record key, so batch_rows cannot go with %s",
                           table->primary_key.count ? "a PRIMARY KEY" : "the key option");
    return true;
}

/* Kafka's rule. A table whose own name breaks it can still be read from files. */
static bool read_topic(struct binder *binder, struct option option, struct table_schema *table)
{
    enum { TOPIC_LENGTH_MAX = 249 };
    static const char LEGAL[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

    table->topic = option.value ? option.value : table->name;
    size_t length = strlen(table->topic);
    if (option.value &&
        (length == 0 || length > TOPIC_LENGTH_MAX || strspn(table->topic, LEGAL) < length))
        return binder_fail(binder, option.location,
                           "a topic's name has 1 to %d letters, digits, dots, dashes and "
                           "underscores",
                           TOPIC_LENGTH_MAX);
    return true;
}

/* A relative path starts from the pipeline file's folder. */
static bool read_file(struct binder *binder, struct option option, struct table_schema *table)
{
    if (option.value && !*option.value)
        return binder_fail(binder, option.location, "file must name a file or a glob");
    const char *path = binder->source->path, *slash = strrchr(path, '/');
    table->file = option.value;
    if (option.value && slash && option.value[0] != '/' && strcmp(option.value, "-") != 0)
        table->file =
            arena_printf(binder->arena, "%.*s/%s", (int)(slash - path), path, option.value);
    return true;
}

static bool read_totals(struct binder *binder, struct option option, struct table_schema *table)
{
    static const char *const CHOICES[] = {
        [TOTALS_REFUSE] = "refuse", [TOTALS_SKIP] = "skip", [TOTALS_KEEP] = "keep", NULL};

    size_t choice = TOTALS_REFUSE;
    bool ok = option_choice(binder, option, CHOICES, &choice);
    table->text.totals = (enum totals)choice;
    return ok;
}

static bool read_leading_zeros(struct binder *binder, struct option option,
                               struct table_schema *table)
{
    static const char *const CHOICES[] = {
        [LEADING_ZEROS_DROP] = "drop", [LEADING_ZEROS_REFUSE] = "refuse", NULL};

    size_t choice = LEADING_ZEROS_DROP;
    bool ok = option_choice(binder, option, CHOICES, &choice);
    table->text.leading_zeros = (enum leading_zeros)choice;
    return ok;
}

bool bind_table_options(struct binder *binder, const PgQuery__CreateStmt *statement,
                        struct table_schema *table)
{
    struct option options[OPTION_COUNT];
    if (!options_read(binder, statement->options, statement->n_options, "table", OPTION_NAMES,
                      options, OPTION_COUNT))
        return false;
    table->text = (struct text_options){
        .delimiter = options[OPTION_DELIMITER].value,
        .quote = options[OPTION_QUOTE].value,
        .escape = options[OPTION_ESCAPE].value,
        .encoding = options[OPTION_ENCODING].value,
        .date_format = options[OPTION_DATE_FORMAT].value,
        .decimal = options[OPTION_DECIMAL].value,
        .epoch = options[OPTION_EPOCH].value,
        .null = options[OPTION_NULL].value,
        .header = true,
    };
    return option_boolean(binder, options[OPTION_HEADER], &table->text.header) &&
           read_mask(binder, options[OPTION_MASK], table) && read_time(binder, options, table) &&
           read_version(binder, options[OPTION_VERSION], table) &&
           read_dedupe(binder, options, table) && read_records(binder, options, table) &&
           read_topic(binder, options[OPTION_TOPIC], table) &&
           read_totals(binder, options[OPTION_TOTALS], table) &&
           read_leading_zeros(binder, options[OPTION_LEADING_ZEROS], table) &&
           option_integer(binder, options[OPTION_SKIP], 0, SKIP_LINES_MAX, &table->text.skip) &&
           read_file(binder, options[OPTION_FILE], table);
}
