#include "ingest/values/field.h"

#include <math.h>

#include "core/digest.h"
#include "core/format.h"
#include "core/memory.h"
#include "core/number.h"
#include "core/scan.h"
#include "ingest/values/convert.h"

struct field_parser {
    const struct table_schema *table;
    struct converter converter;
    struct digest_key *key; /* or NULL if nothing is masked */
    struct buffer scratch;
    struct arena arena;
};

static bool compile_epoch(const char *option, int64_t *per_second, struct error *error)
{
    static const char *const UNITS[][2] = {
        {"s", "seconds"}, {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}};
    *per_second = 1;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++, *per_second *= 1000) {
        if (text_equal_nocase(text_of(option), text_of(UNITS[i][0])) ||
            text_equal_nocase(text_of(option), text_of(UNITS[i][1])))
            return true;
    }
    return error_set(error, "epoch must be 's', 'ms', 'us' or 'ns'");
}

static bool compile_date_format(const char *option, struct arena *arena, struct spelling *out,
                                struct error *error)
{
    /* Spreadsheets and other databases write DD/MM/YYYY, which Hive's notation would misread. */
    char *format = arena_string(arena, text_of(option));
    const bool is_strftime = strchr(format, '%');
    const bool has_time = strpbrk(format, "Hh");
    for (char *at = format; !is_strftime && *at; at++) {
        if (*at == 'Y' || (*at == 'D' && strpbrk(option, "Mm")))
            *at += 'a' - 'A';
        else if (*at == 'm' && !has_time)
            *at = 'M';
    }
    const struct time_pattern *pattern = time_pattern_compile(
        arena, text_of(format), is_strftime ? NOTATION_STRFTIME : NOTATION_HIVE, error);
    if (!pattern)
        return error_prefix(error, "date_format: ");
    if (!time_pattern_has(pattern, FIELD_YEAR) && !time_pattern_has(pattern, FIELD_ISO_YEAR) &&
        !time_pattern_has(pattern, FIELD_YEAR_OF_CENTURY))
        return error_set(error, "date_format must have a year, as in '%%d/%%m/%%Y'");
    out->date_format = pattern;
    return true;
}

static bool compile_spelling(const struct table_schema *table, struct arena *arena,
                             struct spelling *out, struct error *error)
{
    const struct text_options *options = &table->text;
    out->zone = table->timezone;
    out->refuses_codes = options->leading_zeros == LEADING_ZEROS_REFUSE;
    if (options->decimal) {
        if (strcmp(options->decimal, ".") != 0 && strcmp(options->decimal, ",") != 0)
            return error_set(error, "decimal must be '.' or ','");
        out->decimal_mark = options->decimal[0];
    }
    return (!options->epoch || compile_epoch(options->epoch, &out->epoch_per_second, error)) &&
           (!options->date_format || compile_date_format(options->date_format, arena, out, error));
}

struct field_parser *field_parser_create(const struct table_schema *table, struct error *error)
{
    struct field_parser *parser = memory_zeroed(1, sizeof *parser);
    parser->table = table;
    bool ok = compile_spelling(table, &parser->arena, &parser->converter.spelling, error);
    if (ok && table_has_mask(table)) {
        parser->key = digest_key_from_environment(error);
        ok = parser->key != NULL;
    }
    if (ok)
        return parser;
    field_parser_destroy(parser);
    return NULL;
}

void field_parser_destroy(struct field_parser *parser)
{
    if (!parser)
        return;
    if (parser->key)
        digest_key_destroy(parser->key);
    converter_free(&parser->converter);
    buffer_free(&parser->scratch);
    arena_free(&parser->arena);
    memory_free(parser);
}

const struct spelling *field_parser_spelling(const struct field_parser *parser)
{
    return &parser->converter.spelling;
}

void field_parser_reset(struct field_parser *parser)
{
    arena_reset(&parser->converter.texts);
}

/* A masked column's raw value may have landed in any other. */
static bool refuse(const struct field_parser *parser, const struct column *column, struct text text,
                   const char *cause, struct error *error)
{
    struct buffer shown = {0};
    if (table_has_mask(parser->table))
        buffer_append_string(&shown, "the value");
    else
        format_literal(&shown, type_of(TYPE_TEXT), (struct value){.text = text});
    const struct type_name type = type_name(column->type);
    if (cause == LOOSE_INVALID)
        error_set(error, "%s is not a valid %s", buffer_string(&shown), type.text);
    else if (cause == LOOSE_OUT_OF_RANGE)
        error_set(error, "%s is out of range for %s", buffer_string(&shown), type.text);
    else
        error_set(error, "%s %s", buffer_string(&shown), cause);
    buffer_free(&shown);
    return error_prefix(error, "column %s: ", column->name);
}

/* The last step for every value, whose `cause` is NULL if it was converted. */
static bool settle(struct field_parser *parser, size_t index, struct text text, const char *cause,
                   struct value *value, struct error *error)
{
    const struct column *column = &parser->table->columns[index];
    if (cause)
        return refuse(parser, column, text, cause, error);
    if (value->is_null)
        return field_from_null(parser, index, value, error);
    if (column->masked) {
        parser->scratch.length = 0;
        digest_keyed(&parser->scratch, parser->key, value->text);
        value->text = arena_text(&parser->converter.texts, buffer_text(&parser->scratch));
    }
    return true;
}

bool field_from_null(struct field_parser *parser, size_t column, struct value *out,
                     struct error *error)
{
    const struct table_schema *table = parser->table;
    *out = (struct value){.is_null = true};
    if (!table->columns[column].not_null)
        return true;
    bool is_key = column_list_has(table->primary_key, column);
    return error_set(error, "column %s: the value is missing, but the column is %s",
                     table->columns[column].name, is_key ? "in the PRIMARY KEY" : "NOT NULL");
}

bool field_from_text(struct field_parser *parser, size_t column, struct text text, bool quoted,
                     struct value *out, struct error *error)
{
    const struct type type = parser->table->columns[column].type;
    const char *null = parser->table->text.null;
    const bool is_text = type.id == TYPE_TEXT;
    const bool empty_is_null = null && !*null;
    if (!(is_text && quoted && !empty_is_null) &&
        (text.length == 0 ||
         (null && text_equal(is_text ? text : loose_trim(text), text_of(null)))))
        return field_from_null(parser, column, out, error);
    const char *cause = convert_text(&parser->converter, text, type, out);
    return settle(parser, column, text, cause, out, error);
}

bool field_from_number(struct field_parser *parser, size_t column, struct text number,
                       struct value *out, struct error *error)
{
    const struct type type = parser->table->columns[column].type;
    const char *cause = convert_number(&parser->converter, number, type, out);
    return settle(parser, column, number, cause, out, error);
}

/* As CAST spells it. Lasts until the parser is reset. */
static struct text spell(struct field_parser *parser, enum type_id type, struct value value)
{
    parser->scratch.length = 0;
    format_text(&parser->scratch, type_of(type), value);
    return arena_text(&parser->converter.texts, buffer_text(&parser->scratch));
}

bool field_from_boolean(struct field_parser *parser, size_t column, bool boolean, struct value *out,
                        struct error *error)
{
    const struct type type = parser->table->columns[column].type;
    if (type.id == TYPE_BOOLEAN || type_is_integer(type)) {
        *out = number_to_value(type, boolean);
        return true;
    }
    return field_from_number(parser, column, text_of(boolean ? "true" : "false"), out, error);
}

bool field_from_integer(struct field_parser *parser, size_t column, int128 integer,
                        struct value *out, struct error *error)
{
    const struct type type = parser->table->columns[column].type;
    const struct spelling *spelling = &parser->converter.spelling;
    *out = number_to_value(type, integer);
    if (type_is_integer(type) && number_in_range(integer, number_range(type)))
        return true;
    if (type_is_dated(type) && integer == (int64_t)integer && !spelling->date_format &&
        !loose_temporal_number((int64_t)integer, type.id, spelling, &out->integer))
        return true;
    const struct text number = spell(parser, TYPE_HUGEINT, (struct value){.wide = integer});
    return field_from_number(parser, column, number, out, error);
}

bool field_from_real(struct field_parser *parser, size_t column, double real, struct value *out,
                     struct error *error)
{
    const struct column *declared = &parser->table->columns[column];
    const enum type_id type = declared->type.id;
    *out = (struct value){.real = type == TYPE_FLOAT ? (float)real : real};
    if (type == TYPE_DOUBLE || (type == TYPE_FLOAT && isinf(out->real) == isinf(real)))
        return true;

    const struct text number = spell(parser, TYPE_DOUBLE, (struct value){.real = real});
    if (type_is_integer(declared->type) && fabs(real) >= 0x1p53)
        return refuse(parser, declared, number, "is a float too large to be an exact integer",
                      error);
    return field_from_number(parser, column, number, out, error);
}

bool field_from_instant(struct field_parser *parser, size_t column, int64_t utc, struct value *out,
                        struct error *error)
{
    const struct column *declared = &parser->table->columns[column];
    const enum type_id type = declared->type.id;
    *out = (struct value){0};
    const char *cause = loose_instant(utc, type_is_dated(declared->type) ? type : TYPE_TIMESTAMP,
                                      parser->table->timezone, &out->integer);
    if (cause == LOOSE_OUT_OF_RANGE)
        return error_set(error, "column %s: the timestamp is out of range", declared->name);
    if (!cause && type_is_dated(declared->type))
        return true;

    const struct value local = {.integer = timezone_to_local(parser->table->timezone, utc)};
    *out = (struct value){.text = spell(parser, TYPE_TIMESTAMP, local)};
    if (!cause && type != TYPE_TEXT)
        cause = LOOSE_INVALID;
    return settle(parser, column, out->text, cause, out, error);
}

bool field_from_json(struct field_parser *parser, size_t column, struct text json,
                     struct value *out, struct error *error)
{
    const struct type type = parser->table->columns[column].type;
    const char *cause = NULL;
    *out = (struct value){.text = json};
    if (scan_peek(&json) == (type.id == TYPE_LIST ? '[' : '{') &&
        (type.id == TYPE_LIST || type.id == TYPE_MAP))
        cause = convert_text(&parser->converter, json, type, out);
    else if (type.id != TYPE_JSON && type.id != TYPE_TEXT)
        cause = LOOSE_INVALID;
    return settle(parser, column, json, cause, out, error);
}
