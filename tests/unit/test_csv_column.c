#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/hash.h"
#include "ingest/files/csv_column.h"
#include "ingest/values/field.h"

static size_t draw(uint64_t *seed, size_t bound)
{
    return hash_integer(++*seed) % bound;
}

static void append_digits(struct buffer *out, uint64_t *seed, size_t count)
{
    while (count--)
        buffer_append_byte(out, '0' + (int)draw(seed, 10));
}

/* Mostly a plain value of the type, sometimes with one byte changed. */
static void append_field(struct buffer *out, uint64_t *seed, enum type_id type, char mark)
{
    const size_t start = out->length;
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP)
        buffer_printf(out, "%04zu-%02zu-%02zu%s", draw(seed, 3000), draw(seed, 14), draw(seed, 33),
                      type == TYPE_DATE ? "" : " ");
    if (type == TYPE_TIME || type == TYPE_TIMESTAMP)
        buffer_printf(out, "%02zu:%02zu:%02zu", draw(seed, 26), draw(seed, 62), draw(seed, 62));
    if (type_is_number(type_of(type))) {
        buffer_append_string(out, draw(seed, 5) ? "" : "-");
        append_digits(out, seed, draw(seed, draw(seed, 2) ? 4 : 22));
        if (draw(seed, 3) == 0) {
            buffer_append_byte(out, mark);
            append_digits(out, seed, draw(seed, draw(seed, 2) ? 4 : 10));
        }
    }
    if (out->length > start && draw(seed, 5) == 0)
        out->bytes[start + draw(seed, out->length - start)] = "/:.,- e+9\xb9"[draw(seed, 10)];
}

static void fill_fields(struct column_fields *fields, struct buffer *text, uint64_t *seed,
                        enum type_id type, char mark)
{
    text->length = 0;
    buffer_append_string(text, "12345678");
    for (size_t row = 0; row < BATCH_ROWS; row++) {
        fields->spans[row].before = (int32_t)text->length;
        buffer_append_byte(text, ';');
        append_field(text, seed, type, mark);
        fields->spans[row].end = (int32_t)text->length;
        memcpy(&fields->tails[row], text->bytes + text->length - 8, 8);
    }
    fields->bytes = text->bytes;
    fields->quote = '"';
    fields->count = BATCH_ROWS;
}

static void check_type(struct type type, const char *decimal, uint64_t seed)
{
    static struct column_fields fields;
    struct column column = {.name = "c", .type = type, .needed = true};
    const struct table_schema table = {
        .columns = &column, .column_count = 1, .text.decimal = decimal};
    struct error error;
    struct field_parser *parser = field_parser_create(&table, &error);
    struct arena arena = {0};
    struct buffer text = {0};
    struct vector vector = vector_create(&arena, type_storage(type));

    for (int round = 0; round < 20; round++) {
        fill_fields(&fields, &text, &seed, type.id, decimal ? decimal[0] : '.');
        fields.kernel = round % 2 ? split_best_kernel() : SPLIT_PORTABLE;
        uint16_t unusual[BATCH_ROWS];
        const size_t count =
            csv_column_convert(&table, 0, field_parser_spelling(parser), &fields, &vector, unusual);
        assert_in_range(count, 1, BATCH_ROWS - 100);
        for (size_t row = 0, next = 0; row < BATCH_ROWS; row++) {
            if (next < count && unusual[next] == row) {
                next++;
                continue;
            }
            struct value expected;
            const struct text field = span_text(fields.bytes, fields.spans[row]);
            if (!field_from_text(parser, 0, field, false, &expected, &error))
                fail_msg("taken in bulk, but: %s", error.message);
            assert_int_equal(value_compare(vector.storage, vector_get(&vector, row), expected), 0);
        }
    }
    field_parser_destroy(parser);
    buffer_free(&text);
    arena_free(&arena);
}

static void what_is_converted_in_bulk_equals_what_the_field_parser_gives(void **state)
{
    (void)state;
    const struct type types[] = {
        type_of(TYPE_TINYINT), type_of(TYPE_SMALLINT),  type_of(TYPE_INTEGER), type_of(TYPE_BIGINT),
        type_decimal(5, 2),    type_decimal(18, 3),     type_decimal(18, 0),   type_of(TYPE_FLOAT),
        type_of(TYPE_DOUBLE),  type_of(TYPE_TIMESTAMP), type_of(TYPE_DATE),    type_of(TYPE_TIME),
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        check_type(types[i], NULL, i << 32);
        check_type(types[i], ",", i << 33);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_converted_in_bulk_equals_what_the_field_parser_gives),
    };
    return cmocka_run_group_tests_name("csv_column", tests, NULL, NULL);
}
