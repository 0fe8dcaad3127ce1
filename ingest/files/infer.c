#include "ingest/files/infer.h"

#include <stdlib.h>

#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/values/field.h"

enum { SCALE_MAX = 4, CATEGORY_LENGTH_MAX = 80 };

/* Whether the type reads every value, and finds at least one that is not NULL. */
static bool fits(const struct sample_column *sample, struct type type, struct text_options options)
{
    struct column column = {.name = "", .type = type};
    const struct table_schema table = {.columns = &column, .column_count = 1, .text = options};
    struct error error;
    struct field_parser *parser = field_parser_create(&table, &error);
    bool ok = parser, has_value = false;
    for (size_t i = 0; ok && i < sample->value_count; i++) {
        struct value value;
        ok = field_from_text(parser, 0, sample->values[i], false, &value, &error);
        has_value |= ok && !value.is_null;
        field_parser_reset(parser);
    }
    field_parser_destroy(parser);
    return ok && has_value;
}

static bool any_value(const struct sample_column *column, bool (*test)(struct text value))
{
    for (size_t i = 0; i < column->value_count; i++) {
        if (test(text_trim(column->values[i])))
            return true;
    }
    return false;
}

/* A postcode or phone number, whose first characters a number would lose. */
static bool is_code(struct text value)
{
    return value.length > 4 && (value.bytes[0] == '0' || value.bytes[0] == '+') &&
           is_digit(value.bytes[1]) && is_digit(value.bytes[value.length - 4]) &&
           is_digit(value.bytes[value.length - 3]) && is_digit(value.bytes[value.length - 2]);
}

static bool has_mark(struct text value)
{
    return memchr(value.bytes, '.', value.length) || memchr(value.bytes, ',', value.length);
}

static bool is_container(struct text value)
{
    return scan_peek(&value) == '{' || scan_peek(&value) == '[';
}

static bool is_long(struct text value)
{
    return value.length > CATEGORY_LENGTH_MAX;
}

static bool is_word(struct text value)
{
    return value.length > 1;
}

static bool name_ends_with(struct text name, const char *const *suffixes)
{
    for (; *suffixes; suffixes++) {
        const struct text suffix = text_of(*suffixes);
        if (name.length >= suffix.length &&
            text_equal_nocase(text_after(name, name.length - suffix.length), suffix))
            return true;
    }
    return false;
}

static bool names_an_id(struct text name)
{
    static const char *const SUFFIXES[] = {"_id", " id", "_no", "code", "key", "号", NULL};
    return name_ends_with(name, SUFFIXES) || text_equal_nocase(name, text_of("id")) ||
           text_ends_with(name, text_of("Id")) || text_ends_with(name, text_of("ID"));
}

static bool names_a_time(struct text name)
{
    static const char *const SUFFIXES[] = {"time", "date", "stamp", "ts",   "dt",
                                           "_at",  "day",  "时间",  "日期", NULL};
    return name_ends_with(name, SUFFIXES);
}

static bool names_a_quantity(struct text name)
{
    static const char *const SUFFIXES[] = {"amount", "price", "quantity", "qty",      "count",
                                           "total",  "sales", "revenue",  "duration", "points",
                                           "score",  "额",    "量",       "数",       NULL};
    return name_ends_with(name, SUFFIXES);
}

static struct type guess_temporal(const struct sample_column *column, struct text_options options)
{
    static const enum type_id IDS[] = {TYPE_DATE, TYPE_TIMESTAMP, TYPE_TIME};
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        if (fits(column, type_of(IDS[i]), options))
            return type_of(IDS[i]);
    }
    return type_of(TYPE_TEXT);
}

/* Errs on the roomy side, since the sample may not be the whole file. */
static struct type guess_number(const struct sample_column *column, struct text_options options)
{
    const bool is_id = names_an_id(column->name), has_marks = any_value(column, has_mark);
    if (any_value(column, is_code))
        return type_of(TYPE_TEXT);
    if ((is_id || !has_marks) && fits(column, type_of(TYPE_BIGINT), options))
        return type_of(TYPE_BIGINT);
    /* Ids that are too long, or that a spreadsheet has rounded. */
    if (is_id || (!has_marks && fits(column, type_of(TYPE_HUGEINT), options)))
        return type_of(TYPE_TEXT);
    for (unsigned scale = 2; scale <= SCALE_MAX; scale += 2) {
        if (fits(column, type_decimal(DECIMAL_NARROW_DIGITS, scale), options))
            return type_decimal(DECIMAL_NARROW_DIGITS, scale);
    }
    return type_of(TYPE_DOUBLE);
}

static struct type guess_type(const struct sample_column *column, struct text_options options)
{
    if (fits(column, type_of(TYPE_DOUBLE), options)) {
        const struct type temporal =
            names_a_time(column->name) ? guess_temporal(column, options) : type_of(TYPE_TEXT);
        return temporal.id != TYPE_TEXT ? temporal : guess_number(column, options);
    }
    if (fits(column, type_of(TYPE_BOOLEAN), options) && any_value(column, is_word))
        return type_of(TYPE_BOOLEAN);
    if (any_value(column, is_container) && fits(column, type_of(TYPE_JSON), options))
        return type_of(TYPE_JSON);
    return guess_temporal(column, options);
}

/* Two settings of one option, of which a file can only mean one. */
struct rivals {
    const char *settings[2];
    bool is_decimal;
};

static const struct rivals RIVALS[] = {
    {{",", "."}, true},
    {{"%d/%m/%Y", "%m/%d/%Y"}, false},
    {{"%d.%m.%Y", "%m.%d.%Y"}, false},
    {{"%d-%m-%Y", "%m-%d-%Y"}, false},
};

static const char **option_of(struct text_options *options, const struct rivals *rivals)
{
    return rivals->is_decimal ? &options->decimal : &options->date_format;
}

/* One bit for each setting under which the column can be read. */
static unsigned try_rivals(const struct sample_column *column, struct text_options options,
                           const struct rivals *rivals)
{
    unsigned fitting = 0;
    for (unsigned i = 0; i < 2; i++) {
        *option_of(&options, rivals) = rivals->settings[i];
        if (fits(column, type_of(rivals->is_decimal ? TYPE_DOUBLE : TYPE_TIMESTAMP), options))
            fitting |= 1U << i;
    }
    return fitting;
}

/* Sets the option if some column can be read under only one setting, and none only under the
 * other. A decimal point is the default, so it is only spelled out where that helps. */
static void settle(struct sample *sample, const struct rivals *rivals)
{
    if (*option_of(&sample->options, rivals))
        return;
    unsigned proven = 0;
    bool helps = !rivals->is_decimal;
    for (size_t i = 0; i < sample->column_count; i++) {
        const struct sample_column *column = &sample->columns[i];
        const unsigned fitting = try_rivals(column, sample->options, rivals);
        proven |= fitting == 3 ? 0 : fitting;
        helps |= fitting == 1 || (fitting && !fits(column, type_of(TYPE_DOUBLE), sample->options));
    }
    if (helps && (proven == 1 || proven == 2))
        *option_of(&sample->options, rivals) = rivals->settings[proven - 1];
}

static const char *find_doubt(const struct sample_column *column, struct text_options options)
{
    for (size_t i = 0; i < COUNT_OF(RIVALS); i++) {
        const bool is_decimal = RIVALS[i].is_decimal;
        if (try_rivals(column, options, &RIVALS[i]) != 3 ||
            fits(column, type_of(is_decimal ? TYPE_DOUBLE : TYPE_TIMESTAMP), options))
            continue;
        return is_decimal ? "a number, once decimal = '.' or ',' says what 1,234 means"
                          : "a date, once date_format says whether the day or the month is first";
    }
    return NULL;
}

/* Sorts the values. */
static size_t count_distinct(struct sample_column *column)
{
    if (column->value_count == 0)
        return 0;
    qsort(column->values, column->value_count, sizeof *column->values, text_compare_items);
    size_t count = 1;
    for (size_t i = 1; i < column->value_count; i++)
        count += !text_equal(column->values[i - 1], column->values[i]);
    return count;
}

static enum column_role guess_role(struct sample_column *column, enum type_id type)
{
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP)
        return ROLE_TIME;
    if (type == TYPE_DECIMAL || type == TYPE_DOUBLE ||
        (type == TYPE_BIGINT && names_a_quantity(column->name)))
        return ROLE_MEASURE;
    if (type == TYPE_JSON || type == TYPE_TIME || any_value(column, is_long))
        return ROLE_NONE;
    const size_t distinct = count_distinct(column);
    const double repeats_min = names_an_id(column->name) ? 3 : 1.5;
    const bool repeats = (double)column->value_count >= repeats_min * (double)distinct;
    return distinct > 1 && repeats ? ROLE_CATEGORY : ROLE_LABEL;
}

struct column_guess *infer_columns(struct sample *sample, struct arena *arena, struct error *error)
{
    const struct table_schema table = {.text = sample->options};
    struct field_parser *parser = field_parser_create(&table, error);
    if (!parser)
        return NULL;
    field_parser_destroy(parser);
    for (size_t i = 0; i < COUNT_OF(RIVALS); i++)
        settle(sample, &RIVALS[i]);

    struct column_guess *guesses = arena_array(arena, sample->column_count, sizeof *guesses);
    for (size_t i = 0; i < sample->column_count; i++) {
        struct sample_column *column = &sample->columns[i];
        guesses[i].type = guess_type(column, sample->options);
        if (guesses[i].type.id == TYPE_TEXT)
            guesses[i].doubt = find_doubt(column, sample->options);
        guesses[i].role = guesses[i].doubt ? ROLE_NONE : guess_role(column, guesses[i].type.id);
    }
    return guesses;
}
