#include "ingest/files/inference/infer.h"

#include <stdlib.h>

#include "core/format.h"
#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/files/inference/cell.h"
#include "ingest/files/inference/infer_time.h"
#include "ingest/files/inference/name_hints.h"
#include "ingest/files/inference/trial.h"
#include "ingest/values/field.h"
#include "ingest/values/loose.h"

enum { SCALE_MAX = 4, CATEGORY_LENGTH_MAX = 80 };

static bool has_point(struct text value)
{
    return memchr(value.bytes, '.', value.length);
}

static bool has_mark(struct text value)
{
    return has_point(value) || memchr(value.bytes, ',', value.length);
}

static bool overflows_bigint(struct text value)
{
    return scan_while(&value, is_digit).length > DECIMAL_NARROW_DIGITS && value.length == 0;
}

static bool is_long(struct text value)
{
    return value.length > CATEGORY_LENGTH_MAX;
}

static bool is_word(struct text value)
{
    return value.length > 1;
}

static bool is_container(struct text value)
{
    return scan_peek(&value) == '{' || scan_peek(&value) == '[';
}

/* As JSON and Python write them. "[deleted]" is not one. */
static bool is_no_flat_list(struct text value)
{
    if (loose_is_null(value))
        return false;
    if (!scan_byte(&value, '[') || !text_ends_with(value, text_of("]")))
        return true;
    scan_spaces(&value);
    if (is_letter(scan_peek(&value)))
        return !scan_word(&value, text_of("true")) && !scan_word(&value, text_of("false")) &&
               !scan_word(&value, text_of("null"));
    return is_container(value);
}

static bool has_quotes(struct text value)
{
    return memchr(value.bytes, '"', value.length) || memchr(value.bytes, '\'', value.length);
}

static bool has_items(struct text value)
{
    return scan_byte(&value, '[') && text_trim(value).length > 1;
}

static struct type guess_container(const struct sample_column *column, struct text_options options,
                                   struct arena *arena)
{
    static const enum type_id BARE_ELEMENTS[] = {TYPE_BIGINT, TYPE_DOUBLE, TYPE_BOOLEAN};
    if (!sample_any_value(column, is_no_flat_list)) {
        const bool is_bare =
            sample_any_value(column, has_items) && !sample_any_value(column, has_quotes);
        for (size_t i = 0; is_bare && i < COUNT_OF(BARE_ELEMENTS); i++) {
            const struct type list = type_list(arena, type_of(BARE_ELEMENTS[i]));
            if (trial_run(column, list, options).fits)
                return list;
        }
        const struct type texts = type_list(arena, type_of(TYPE_TEXT));
        if (!is_bare && trial_run(column, texts, options).fits)
            return texts;
    }
    return type_of(trial_fits(column, TYPE_JSON, options) ? TYPE_JSON : TYPE_TEXT);
}

/* Errs on the roomy side, since the sample may not be the whole file. */
static struct type guess_number(const struct sample_column *column, struct text_options options)
{
    const bool is_id = names_an_id(column->name), has_marks = sample_any_value(column, has_mark);
    if (column->has_strings && !has_marks && !names_a_quantity(column->name))
        return type_of(TYPE_TEXT);
    if ((is_id || !has_marks) && trial_fits(column, TYPE_BIGINT, options))
        return type_of(TYPE_BIGINT);
    /* Ids that are too long, or that a spreadsheet has rounded. */
    if (is_id || (!has_marks && sample_any_value(column, overflows_bigint)))
        return type_of(TYPE_TEXT);
    for (unsigned scale = 2; scale <= SCALE_MAX; scale += 2) {
        if (trial_run(column, type_decimal(DECIMAL_NARROW_DIGITS, scale), options).fits)
            return type_decimal(DECIMAL_NARROW_DIGITS, scale);
    }
    return type_of(TYPE_DOUBLE);
}

enum { COMMA = 1, POINT = 2, EITHER_MARK = 3 };

/* A bit for each of the marks "," and "." under which the column is one of numbers. */
static unsigned find_marks(const struct sample_column *column, struct text_options options)
{
    options.leading_zeros = LEADING_ZEROS_DROP;
    options.decimal = ",";
    const bool takes_comma = trial_fits(column, TYPE_DOUBLE, options);
    options.decimal = ".";
    return takes_comma * COMMA | trial_fits(column, TYPE_DOUBLE, options) * POINT;
}

/* Files with semicolons come from where 1.234 is a thousand as often as not. */
static bool needs_decimal(const struct sample *sample, const struct sample_column *column,
                          struct text_options options)
{
    if (!trial_fits(column, TYPE_DOUBLE, options))
        return true;
    return !options.decimal && text_equal(sample->outline.dialect.delimiter, text_of(";")) &&
           sample_any_value(column, has_point) && find_marks(column, options) == EITHER_MARK;
}

/* The mark that some column proves and none contradicts. A point is the default, so it is only
 * spelled out where that helps. */
static const char *infer_decimal(const struct sample *sample)
{
    unsigned proven = 0;
    bool helps = false;
    for (size_t i = 0; i < sample->column_count; i++) {
        const struct sample_column *column = &sample->columns[i];
        if (names_a_version(column->name) || (sample->is_json && !column->has_strings) ||
            !sample_any_value(column, has_mark))
            continue;
        const unsigned marks = find_marks(column, sample->options);
        proven |= marks == EITHER_MARK ? 0 : marks;
        helps |= marks && needs_decimal(sample, column, sample->options);
    }
    return proven == COMMA ? "," : proven == POINT && helps ? "." : NULL;
}

/* Names the value that keeps a column from being one of numbers or dates, if most are. */
static const char *find_exception(const struct sample_column *column, struct arena *arena)
{
    size_t values = 0, others = 0;
    struct text other = {0};
    for (size_t i = 0; i < column->value_count; i++) {
        const enum cell cell = cell_of(column->values[i]);
        values += cell_is_value(cell);
        if (cell == CELL_WORDS && others++ == 0)
            other = column->values[i];
    }
    if (others == 0 || values < 2 * others)
        return NULL;
    struct buffer shown = {0};
    format_json_string(&shown, utf8_head(other, 30));
    const char *note = arena_printf(arena, "text because of values like %s", buffer_string(&shown));
    buffer_free(&shown);
    return note;
}

static void guess_type(const struct sample *sample, const struct sample_column *column,
                       struct text_options options, struct column_guess *guess, struct arena *arena)
{
    guess->type = type_of(TYPE_TEXT);
    const bool is_numeric = trial_fits(column, TYPE_DOUBLE, options) || find_marks(column, options);
    if ((is_numeric && names_a_code(column->name)) ||
        (names_a_version(column->name) && sample_any_value(column, has_mark)))
        return;
    if ((!is_numeric || names_a_time(column->name)) && infer_time(column, options, guess))
        return;

    if (is_numeric && sample_any_value(column, loose_is_code))
        guess->note = "a number would lose its leading zeros or plus";
    else if (is_numeric && sample_any_value(column, has_mark) &&
             needs_decimal(sample, column, options))
        guess->note = "a number, once decimal = '.' or ',' says what 1,234 and 1.234 mean";
    else if (is_numeric)
        guess->type = guess_number(column, options);
    else if (trial_fits(column, TYPE_BOOLEAN, options) && sample_any_value(column, is_word))
        guess->type = type_of(TYPE_BOOLEAN);
    else if (sample_any_value(column, is_container))
        guess->type = guess_container(column, options, arena);
    else if (!guess->note)
        guess->note = find_exception(column, arena);
}

static size_t count_distinct(const struct sample_column *column)
{
    if (column->value_count == 0)
        return 0;
    struct text *values = memory_copy(column->values, column->value_count * sizeof *values);
    qsort(values, column->value_count, sizeof *values, text_compare_items);
    size_t count = 1;
    for (size_t i = 1; i < column->value_count; i++)
        count += !text_equal(values[i - 1], values[i]);
    memory_free(values);
    return count;
}

static enum column_role guess_role(const struct sample_column *column, size_t row_count,
                                   enum type_id type)
{
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ)
        return ROLE_TIME;
    if (type == TYPE_DECIMAL || type == TYPE_DOUBLE ||
        (type == TYPE_BIGINT && names_a_quantity(column->name)))
        return ROLE_MEASURE;
    if (type == TYPE_JSON || type == TYPE_LIST || type == TYPE_TIME ||
        sample_any_value(column, is_long))
        return ROLE_NONE;
    const size_t distinct = count_distinct(column);
    const bool is_id = names_an_id(column->name);
    if (is_id && distinct == row_count && distinct > 1 && !sample_any_value(column, loose_is_null))
        return ROLE_ID;
    const bool repeats = (double)column->value_count >= (is_id ? 3 : 1.5) * (double)distinct;
    return distinct > 1 && repeats ? ROLE_CATEGORY : ROLE_LABEL;
}

/* The first that could be an event's time, and failing that the first of any kind. */
static void choose_time(const struct sample *sample, struct inference *out)
{
    out->time_column = NO_COLUMN;
    for (size_t i = 0; i < sample->column_count && !out->is_event_time; i++) {
        const struct column_guess *guess = &out->guesses[i];
        if (guess->role != ROLE_TIME)
            continue;
        out->is_event_time = guess->is_past && guess->value_count == sample->row_count &&
                             !names_a_birthday(sample->columns[i].name);
        if (out->is_event_time || out->time_column == NO_COLUMN)
            out->time_column = i;
    }
}

bool infer_table(const struct sample *sample, struct arena *arena, struct inference *out,
                 struct error *error)
{
    const struct table_schema table = {.text = sample->options};
    struct field_parser *parser = field_parser_create(&table, error);
    if (!parser)
        return false;
    field_parser_destroy(parser);

    *out = (struct inference){.options = sample->options};
    struct text_options *options = &out->options;
    options->decimal = options->decimal ? options->decimal : infer_decimal(sample);
    options->date_format = options->date_format ? options->date_format : infer_date_format(sample);
    options->leading_zeros = LEADING_ZEROS_REFUSE;

    bool has_numbers = false;
    out->guesses = arena_array(arena, sample->column_count, sizeof *out->guesses);
    for (size_t i = 0; i < sample->column_count; i++) {
        const struct sample_column *column = &sample->columns[i];
        struct column_guess *guess = &out->guesses[i];
        struct text_options spelling = *options;
        if (sample->is_json && !column->has_strings)
            spelling.decimal = ".";
        guess_type(sample, column, spelling, guess, arena);
        guess->role = guess_role(column, sample->row_count, guess->type.id);
        has_numbers |=
            type_is_number(guess->type.id == TYPE_LIST ? *guess->type.element : guess->type);
    }
    if (!has_numbers)
        options->leading_zeros = LEADING_ZEROS_DROP;
    choose_time(sample, out);
    return true;
}
