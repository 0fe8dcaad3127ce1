#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/calendar.h"
#include "core/format.h"
#include "core/hash.h"
#include "core/ordered.h"
#include "core/timezone.h"
#include "ingest/formats/encode.h"
#include "ingest/formats/record.h"

#define BYTES(literal) ((struct text){literal, sizeof(literal) - 1})

static struct arena arena;
static struct error error;
static uint64_t seed;

static int forget(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static uint64_t random_bits(void)
{
    return hash_integer(++seed);
}

static int64_t random_between(int64_t low, int64_t high)
{
    return low + (int64_t)((uint128)random_bits() * (uint64_t)(high - low + 1) >> 64);
}

/* Its columns are named a, b, c and so on. */
static struct table_schema *table_of(enum record_format format, const struct type *types,
                                     size_t count)
{
    struct table_schema *table = arena_array(&arena, 1, sizeof *table);
    *table = (struct table_schema){
        .name = "t",
        .columns = arena_array(&arena, count, sizeof(struct column)),
        .column_count = count,
        .format = format,
        .batch_rows = 1,
        .timezone = timezone_open(&arena, "Europe/Berlin", &error),
    };
    for (size_t i = 0; i < count; i++)
        table->columns[i] = (struct column){
            .name = arena_printf(&arena, "%c", (int)('a' + i)), .type = types[i], .needed = true};
    return table;
}

static struct table_schema *pair_table(enum record_format format, struct type a, struct type b)
{
    return table_of(format, (struct type[]){a, b}, 2);
}

static struct table_schema *plain_table(enum record_format format)
{
    return pair_table(format, type_of(TYPE_INTEGER), type_of(TYPE_TEXT));
}

static void release_decoder(void *decoder)
{
    record_decoder_destroy(decoder);
}

static struct record_decoder *decoder_of(const struct table_schema *table)
{
    struct record_decoder *decoder = record_decoder_create(table, table->format, &error);
    assert_non_null(decoder);
    arena_defer(&arena, release_decoder, decoder);
    return decoder;
}

static void show_rows(struct buffer *out, const struct table_schema *table,
                      const struct batch *batch)
{
    for (size_t row = 0; row < batch->row_count; row++) {
        for (size_t i = 0; i < batch->column_count; i++) {
            const struct vector *column = &batch->columns[i];
            assert_true(column->has_missing || !column->missing[row]);
            format_literal(out, table_batch_type(table, i), vector_get(column, row));
            buffer_append_byte(out, i + 1 < batch->column_count ? '|' : ';');
        }
    }
}

static void assert_rows(const struct table_schema *table, struct record_decoder *decoder,
                        const char *expected)
{
    struct buffer shown = {0};
    for (const struct batch *batch; (batch = record_decoder_take(decoder));)
        show_rows(&shown, table, batch);
    assert_string_equal(buffer_string(&shown), expected);
    buffer_free(&shown);
}

/* From a copy of exactly its size, so that a sanitizer sees any read past its end or its life. */
static bool decode(struct record_decoder *decoder, struct text value)
{
    char *copy = malloc(value.length + !value.length);
    memcpy(copy, value.bytes, value.length);
    bool is_good = record_decode(decoder, &(struct record){.value = {copy, value.length}}, &error);
    free(copy);
    return is_good;
}

static void assert_decodes(const struct table_schema *table, struct text value, const char *rows)
{
    struct record_decoder *decoder = decoder_of(table);
    if (!decode(decoder, value))
        fail_msg("%s", error.message);
    assert_rows(table, decoder, rows);
}

static void assert_refused(const struct table_schema *table, struct text value, const char *cause)
{
    struct record_decoder *decoder = decoder_of(table);
    assert_false(decode(decoder, value));
    assert_false(record_decoder_has_rows(decoder));
    if (!strstr(error.message, cause))
        fail_msg("\"%s\" is not in: %s", cause, error.message);
}

static void fields_may_be_extra_missing_or_in_any_order_and_case(void **state)
{
    (void)state;
    const struct table_schema *table = plain_table(RECORD_JSON);
    struct record_decoder *decoder = decoder_of(table);
    assert_true(decode(decoder, BYTES("{\"a\":1,\"b\":\"x\"}")));
    assert_true(decode(decoder, BYTES("{\"a\":\"2\"}")));
    assert_true(decode(decoder, BYTES("{\"B\":3.50,\"\":[{}],\"A\":3}")));
    assert_true(decode(decoder, BYTES("{\"B\":\"\"}")));
    assert_true(decode(decoder, BYTES("[[\"z\",\"a\"],[0,5],[0,-6]]")));
    assert_rows(table, decoder, "1|'x';2|NULL;3|'3.50';NULL|'';5|NULL;-6|NULL;");
}

static void the_closest_name_fills_a_column_whatever_came_before(void **state)
{
    (void)state;
    const struct table_schema *table = plain_table(RECORD_JSON);
    struct record_decoder *decoder = decoder_of(table);
    assert_true(decode(decoder, BYTES("{\"_a\":\"x\",\"a_\":\"y\",\"A\":1}")));
    assert_false(decode(decoder, BYTES("{\"_a\":2,\"a_\":2}")));
    assert_true(decode(decoder, BYTES("{\"_a\":3}")));
    assert_true(decode(decoder, BYTES("{\"_a\":0,\"a\":4}")));
    assert_true(decode(decoder, BYTES("{\"_a\":5,\"b\":\"x\"}")));
    assert_rows(table, decoder, "1|NULL;3|NULL;4|NULL;5|'x';");
}

static void names_that_never_repeat_are_read_like_any(void **state)
{
    (void)state;
    const struct table_schema *table = plain_table(RECORD_JSON);
    struct record_decoder *decoder = decoder_of(table);
    for (int i = 0; i < 3000; i++) {
        assert_true(decode(decoder, text_of(arena_printf(&arena, "{\"a\":1,\"%01000d\":2}", i))));
        assert_rows(table, decoder, "1|NULL;");
    }
}

static void a_bad_batch_leaves_no_rows_and_spares_its_neighbours(void **state)
{
    (void)state;
    const struct table_schema *table = plain_table(RECORD_JSON);
    struct record_decoder *decoder = decoder_of(table);
    assert_true(decode(decoder, BYTES("{\"a\":1,\"b\":\"x\"}")));
    assert_false(decode(decoder, BYTES("[[\"a\"],[null],[2147483648]]")));
    assert_string_equal(error.message, "row 2: column a: '2147483648' is out of range for INTEGER");
    assert_true(decode(decoder, BYTES("{\"a\":2,\"b\":\"y\"}")));
    assert_rows(table, decoder, "1|'x';2|'y';");
}

static void decimals_and_long_ids_stay_exact(void **state)
{
    (void)state;
    struct table_schema *table = pair_table(RECORD_JSON, type_of(TYPE_BIGINT), type_decimal(30, 3));
    table->text.decimal = ",";
    assert_decodes(table, BYTES("{\"a\":9223372036854775807,\"b\":12345678901234567890.125}"),
                   "9223372036854775807|12345678901234567890.125;");
    assert_refused(table, BYTES("{\"a\":9223372036854775808}"), "out of range");
}

static void nested_values_fill_json_list_and_map_columns(void **state)
{
    (void)state;
    struct type integer = type_of(TYPE_INTEGER);
    struct type map = type_map(&arena, integer, type_list(&arena, integer));
    struct table_schema *table = pair_table(RECORD_MSGPACK, type_of(TYPE_JSON), map);
    struct record_decoder *decoder = decoder_of(table);
    assert_true(decode(decoder, BYTES("\x82\xa1"
                                      "a\x81\xa1k\x93\xc3\xc0\xca\x3d\xcc\xcc\xcd\xa1"
                                      "b\x81\x07\x92\x01\xff")));
    const struct batch *batch = record_decoder_take(decoder);
    struct buffer shown = {0};
    format_json(&shown, type_of(TYPE_JSON), vector_get(&batch->columns[0], 0));
    format_json(&shown, map, vector_get(&batch->columns[1], 0));
    assert_string_equal(buffer_string(&shown), "{\"k\":[true,null,0.1]}{\"7\":[1,-1]}");
    buffer_free(&shown);
}

static void malformed_records_are_refused_with_their_cause(void **state)
{
    (void)state;
    struct table_schema *table = plain_table(RECORD_MSGPACK);
    assert_refused(table, BYTES(""), "empty");
    assert_refused(table, BYTES("\x81\xa1z\x01"), "none of the columns");
    assert_refused(table, BYTES("\x82\xa1\x61\x01\xa1\x41\x02"), "column a is given twice");
    assert_refused(table, BYTES("\x81\xa1\x61\x01\x01"), "follow");
    assert_refused(table, BYTES("\x81\xa1\x62\xa1\xff"), "column b: its bytes are not UTF-8");
    assert_refused(table, BYTES("\x92\x91\xa1\x61\x92\x01\x02"), "row 1: expected an array of 1");
    assert_refused(table, BYTES("\xdd\x02\x00\x00\x00"), "cut short");
    table->columns[1].not_null = true;
    assert_refused(table, BYTES("\x81\xa1\x61\x01"), "column b is missing");
}

static void other_formats_are_named(void **state)
{
    (void)state;
    assert_refused(plain_table(RECORD_MSGPACK), BYTES(" {\"a\":1}"), "format = 'json'");
    assert_refused(plain_table(RECORD_JSON), BYTES("\x81\xa1\x61\x01"), "format = 'msgpack'");
    for (enum record_format format = RECORD_MSGPACK; format <= RECORD_JSON; format++) {
        assert_refused(plain_table(format), BYTES("\0\0\0\0\x07\x02\x02x"), "schema registry");
        assert_refused(plain_table(format), BYTES("Obj\x01\x04"), "is Avro");
        assert_refused(plain_table(format), BYTES("\x08\x96\x01\x12\x01x"), "like Protobuf");
    }
}

static struct text repeat(const char *head, const char *part, size_t count, const char *tail)
{
    struct buffer bytes = {0};
    buffer_append_string(&bytes, head);
    for (size_t i = 0; i < count; i++)
        buffer_append_string(&bytes, part);
    buffer_append_string(&bytes, tail);
    struct text kept = arena_text(&arena, buffer_text(&bytes));
    buffer_free(&bytes);
    return kept;
}

static void records_past_a_limit_are_refused(void **state)
{
    (void)state;
    const struct table_schema *packed = plain_table(RECORD_MSGPACK);
    const struct table_schema *json = plain_table(RECORD_JSON);
    assert_true(decode(decoder_of(packed), repeat("\x81\xa1\x62", "\x91", RECORD_DEPTH_MAX, "1")));
    assert_refused(packed, repeat("\x81\xa1\x62", "\x91", 1000000, "1"), "nested more than 64");
    assert_refused(json, repeat("{\"a\":1", ",\"z\":1", RECORD_FIELDS_MAX, "}"), "4097 fields");
    assert_refused(json, repeat("[[\"a\"]", ",[1]", RECORD_ROWS_MAX + 1, "]"), "131073 rows");
    assert_refused(json, repeat("{\"a\":1}", "        ", RECORD_BYTES_MAX / 8, ""), "16 MiB");
}

static void a_tombstone_holds_only_its_key(void **state)
{
    (void)state;
    struct table_schema *table = plain_table(RECORD_MSGPACK);
    struct record record = {
        .key = BYTES("7"), .is_tombstone = true, .timestamp = 1, .partition = 2, .offset = 3};
    assert_false(record_decode(decoder_of(table), &record, &error));

    table->primary_key = (struct column_list){(size_t[]){0, 1}, 1};
    struct record_decoder *decoder = decoder_of(table);
    assert_true(record_decode(decoder, &record, &error));
    assert_rows(table, decoder, "7|NULL|1|2|3|true;");

    table->primary_key.count = 2;
    decoder = decoder_of(table);
    assert_false(record_decode(decoder, &record, &error));
    record.key = BYTES("[7,\"x\"]");
    assert_true(record_decode(decoder, &record, &error));
    assert_rows(table, decoder, "7|'x'|1|2|3|true;");
}

static void a_byte_that_may_be_text_or_a_number_deletes_nothing(void **state)
{
    (void)state;
    struct table_schema *table = plain_table(RECORD_JSON);
    table->primary_key = table->record_key = (struct column_list){(size_t[]){0}, 1};
    struct record_decoder *decoder = decoder_of(table);
    struct record record = {.key = BYTES("x"), .value = BYTES("{\"a\":120}")};
    assert_true(record_decode(decoder, &record, &error));
    record = (struct record){.key = BYTES("7"), .value = BYTES("{\"a\":55}")};
    assert_false(record_decode(decoder, &record, &error));
    record = (struct record){.key = BYTES("x"), .is_tombstone = true};
    assert_false(record_decode(decoder, &record, &error));
    record.key = BYTES("\xff\xff\xff\xfe");
    assert_true(record_decode(decoder, &record, &error));
    assert_rows(table, decoder, "120|NULL|0|0|0|false;-2|NULL|0|0|0|true;");
}

static void damaged_keys_give_whole_rows_or_none(void **state)
{
    (void)state;
    static const char *const keys[] = {
        "{\"schema\":{},\"payload\":{\"a\":1,\"b\":\"x\"}}",
        "Struct{a=1,b=x,y}",
        "[1,\"x\"]",
        "\x82\xa1\x61\x01\xa1\x62\xa1x",
    };
    struct table_schema *table = plain_table(RECORD_JSON);
    table->primary_key = table->record_key = (struct column_list){(size_t[]){0, 1}, 2};
    table->columns[0].not_null = table->columns[1].not_null = true;
    struct record_decoder *decoder = decoder_of(table);
    for (int round = 0; round < 20000; round++) {
        const char *model = keys[random_bits() % COUNT_OF(keys)];
        size_t length = strlen(model) - (round % 4 == 0 ? random_bits() % strlen(model) : 0);
        char *key = memory_copy(model, length);
        key[random_bits() % length] = (char)random_bits();
        struct record record = {.key = {key, length},
                                .value = BYTES("[[\"a\",\"b\"],[1,\"x\"]]"),
                                .is_tombstone = round % 3};
        bool is_good = record_decode(decoder, &record, &error);
        memory_free(key);
        const struct batch *batch = record_decoder_take(decoder);
        assert_int_equal(batch ? batch->row_count : 0, is_good);
        assert_false(batch && (batch->columns[0].missing[0] || batch->columns[1].missing[0]));
    }
}

#define FOX "The quick brown fox jumps over the lazy dog"
#define FOX_DIGEST "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8"

static void a_column_is_masked_unless_the_record_already_is(void **state)
{
    (void)state;
    setenv("TALLY_MASK_KEY", "key", 1);
    struct table_schema *table = plain_table(RECORD_JSON);
    table->columns[1].masked = true;
    struct record_decoder *decoder = decoder_of(table);
    struct record record = {.value = BYTES("{\"b\":\"" FOX "\"}")};
    assert_true(record_decode(decoder, &record, &error));
    record.seal = BYTES("z,b");
    assert_true(record_decode(decoder, &record, &error));
    record.value = BYTES("{\"b\":\"" FOX_DIGEST "\"}");
    assert_true(record_decode(decoder, &record, &error));
    record.seal = BYTES("bb");
    assert_true(record_decode(decoder, &record, &error));
    const struct text *texts = record_decoder_take(decoder)->columns[1].texts;
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(texts[i].length, 64);
        assert_int_equal(text_equal(texts[i], BYTES(FOX_DIGEST)), i < 3);
    }
}

static struct value random_value(struct type type);

static struct value random_collection(struct type type)
{
    struct buffer encoded = {0};
    for (int64_t i = random_between(0, 3); i > 0; i--) {
        if (type.id == TYPE_MAP)
            ordered_write(&encoded, STORAGE_INTEGER, ASCENDING, (struct value){.integer = i});
        ordered_write(&encoded, type_storage(*type.element), ASCENDING,
                      random_value(*type.element));
    }
    struct value value = {.text = arena_text(&arena, buffer_text(&encoded))};
    buffer_free(&encoded);
    return value;
}

/* Half of them fall in the hours when Berlin's clocks skipped or repeated an hour in 2019. */
static int64_t random_timestamp(void)
{
    static const struct civil_date changes[] = {{2019, 3, 31}, {2019, 10, 27}};
    if (random_bits() % 2)
        return random_between(-700000, 2900000) * MICROS_PER_DAY +
               random_between(0, MICROS_PER_DAY - 1);
    return calendar_to_days(changes[random_bits() % 2]) * MICROS_PER_DAY +
           random_between(1, 4 * 3600) * MICROS_PER_SECOND;
}

static struct value random_value(struct type type)
{
    static const char *const texts[] = {"", "NULL", " a \"b\"\n", "华为", "\\N", "007"};
    static const char *const documents[] = {"null", "\"a\"", "1.50", "{\"a\":[1,{}]}"};
    static const double reals[] = {0.1, -1e300, 5e-324, 1.25, INFINITY, -INFINITY, NAN};
    int64_t bits = (int64_t)random_bits() >> random_bits() % 64;
    if (random_bits() % 8 == 0)
        return (struct value){.is_null = true};
    switch (type.id) {
    case TYPE_BOOLEAN:
        return (struct value){.integer = bits & 1};
    case TYPE_TINYINT:
        return (struct value){.integer = bits & INT8_MAX};
    case TYPE_SMALLINT:
        return (struct value){.integer = bits & INT16_MAX};
    case TYPE_INTEGER:
        return (struct value){.integer = bits & INT32_MAX};
    case TYPE_DECIMAL:
        return type.precision > 18 ? (struct value){.wide = (int128)bits * bits}
                                   : (struct value){.integer = bits % 10000000};
    case TYPE_FLOAT:
        return (struct value){.real = (float)bits / 3};
    case TYPE_DOUBLE:
        return (struct value){.real = reals[random_bits() % COUNT_OF(reals)]};
    case TYPE_DATE:
        return (struct value){.integer = random_between(-700000, 2900000)};
    case TYPE_TIME:
        return (struct value){.integer = random_between(0, MICROS_PER_DAY - 1)};
    case TYPE_TIMESTAMP:
        return (struct value){.integer = random_timestamp()};
    case TYPE_TEXT:
        return (struct value){.text = text_of(texts[random_bits() % COUNT_OF(texts)])};
    case TYPE_JSON:
        return (struct value){.text = text_of(documents[random_bits() % COUNT_OF(documents)])};
    case TYPE_LIST:
    case TYPE_MAP:
        return random_collection(type);
    default:
        return (struct value){.integer = bits};
    }
}

static struct table_schema *table_of_every_type(enum record_format format, struct batch *rows)
{
    struct type integer = type_of(TYPE_INTEGER);
    struct type types[] = {
        type_of(TYPE_BOOLEAN),
        type_of(TYPE_TINYINT),
        type_of(TYPE_SMALLINT),
        integer,
        type_of(TYPE_BIGINT),
        type_decimal(7, 3),
        type_decimal(38, 10),
        type_of(TYPE_FLOAT),
        type_of(TYPE_DOUBLE),
        type_of(TYPE_DATE),
        type_of(TYPE_TIME),
        type_of(TYPE_TIMESTAMP),
        type_of(TYPE_TEXT),
        type_of(TYPE_JSON),
        type_list(&arena, type_of(TYPE_TEXT)),
        type_list(&arena, type_decimal(7, 3)),
        type_map(&arena, integer, type_list(&arena, type_of(TYPE_TIMESTAMP))),
    };
    *rows = batch_create(&arena, types, COUNT_OF(types));
    for (; rows->row_count < BATCH_ROWS; rows->row_count++) {
        for (size_t i = 0; i < COUNT_OF(types); i++)
            vector_set(&rows->columns[i], rows->row_count, random_value(types[i]));
    }
    return table_of(format, types, COUNT_OF(types));
}

static void assert_same_row(const struct table_schema *table, const struct batch *actual,
                            size_t actual_row, const struct batch *expected, size_t expected_row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct value wanted = vector_get(&expected->columns[i], expected_row);
        if (value_compare(expected->columns[i].storage, vector_get(&actual->columns[i], actual_row),
                          wanted) != 0) {
            struct buffer shown = {0};
            format_text(&shown, table->columns[i].type, wanted);
            fail_msg("%s did not read back in column %zu", buffer_string(&shown), i);
        }
    }
}

static void assert_round_trip(const struct table_schema *table, const struct batch *rows)
{
    struct record_encoder *encoder = record_encoder_create(table);
    struct record_decoder *decoder = decoder_of(table);
    record_encoder_use(encoder, rows);
    size_t read_count = 0;
    for (size_t row = 0; row < rows->row_count;) {
        row = record_encoder_add(encoder, row, rows->row_count);
        struct record record = {.value = record_encoder_take(encoder),
                                .seal = record_encoder_seal(encoder)};
        if (!record_decode(decoder, &record, &error))
            fail_msg("%s", error.message);
        if (record_decoder_has_room(decoder) && row < rows->row_count)
            continue;
        for (const struct batch *batch; (batch = record_decoder_take(decoder));) {
            for (size_t i = 0; i < batch->row_count; i++)
                assert_same_row(table, batch, i, rows, read_count++);
        }
    }
    assert_int_equal(read_count, rows->row_count);
    record_encoder_destroy(encoder);
}

static void every_type_reads_back_as_it_was_written(void **state)
{
    (void)state;
    for (unsigned variant = 0; variant < 8; variant++) {
        struct batch rows;
        struct table_schema *table =
            table_of_every_type(variant & 1 ? RECORD_JSON : RECORD_MSGPACK, &rows);
        table->batch_rows = variant & 2 ? 300 : 1;
        if (variant & 4)
            table->text = (struct text_options){.decimal = ",", .date_format = "%Y-%d-%m"};
        assert_round_trip(table, &rows);
    }
}

static void cut_records_are_refused_and_damaged_ones_do_no_harm(void **state)
{
    (void)state;
    for (unsigned variant = 0; variant < 4; variant++) {
        struct batch rows;
        struct table_schema *table =
            table_of_every_type(variant & 1 ? RECORD_JSON : RECORD_MSGPACK, &rows);
        table->batch_rows = variant & 2 ? 3 : 1;
        struct record_encoder *encoder = record_encoder_create(table);
        struct record_decoder *decoder = decoder_of(table);
        record_encoder_use(encoder, &rows);
        record_encoder_add(encoder, 0, rows.row_count);
        struct text whole = record_encoder_take(encoder);
        for (size_t length = 0; length < whole.length; length++) {
            assert_false(decode(decoder, (struct text){whole.bytes, length}));
            assert_false(record_decoder_has_rows(decoder));
        }
        for (int round = 0; round < 5000; round++) {
            char *damaged = arena_copy(&arena, whole.bytes, whole.length);
            damaged[random_between(0, (int64_t)whole.length - 1)] = (char)random_bits();
            bool is_good = decode(decoder, (struct text){damaged, whole.length});
            const struct batch *batch = record_decoder_take(decoder);
            assert_int_equal(batch ? batch->row_count : 0, is_good ? table->batch_rows : 0);
        }
        record_encoder_destroy(encoder);
    }
}

static const char *outcome_of(const struct table_schema *table, struct record_decoder *decoder,
                              struct text record)
{
    struct buffer shown = {0};
    if (decode(decoder, record))
        show_rows(&shown, table, record_decoder_take(decoder));
    else
        buffer_append_string(&shown, error.message);
    const char *outcome = arena_string(&arena, buffer_text(&shown));
    buffer_free(&shown);
    return outcome;
}

/* A leading space sends a record past the shortcut for flat objects, to the full parser. */
static void the_shortcut_for_flat_json_agrees_with_the_parser(void **state)
{
    (void)state;
    static const char *const records[] = {
        " {\"a\":10,\"b\":\"xé\",\"an_extra_field\":true,\"c\":-0.5}",
        " {\"a\": 2147483647, \"b\": 1.0, \"extra\": \"\", \"c\": null}",
        " {\"a\":18446744073709551617,\"\\\"\":0}",
        " {\"a\":1,\"\\\\\":0}",
    };
    static const char edits[] = "01.-e\"\\,:{}[ \n\xff"
                                "an";
    struct type types[] = {type_of(TYPE_INTEGER), type_of(TYPE_TEXT), type_decimal(4, 1)};
    const struct table_schema *table = table_of(RECORD_JSON, types, COUNT_OF(types));
    struct record_decoder *quick = decoder_of(table);
    struct record_decoder *thorough = decoder_of(table);
    for (int round = 0; round < 20000; round++) {
        struct text model = text_of(records[random_bits() % COUNT_OF(records)]);
        outcome_of(table, quick, model);

        char *edited = arena_string(&arena, model);
        char *at = edited + random_between(2, (int64_t)model.length - 1);
        if (round % 4 == 0)
            memmove(at, at + 1, strlen(at));
        else
            *at = edits[random_bits() % (sizeof edits - 1)];
        assert_string_equal(outcome_of(table, quick, text_of(edited + 1)),
                            outcome_of(table, thorough, text_of(edited)));
    }
}

static void a_long_batch_comes_in_pieces_that_know_their_place(void **state)
{
    (void)state;
    const struct table_schema *table = plain_table(RECORD_JSON);
    struct record_decoder *decoder = decoder_of(table);
    struct record first = {.value = BYTES("{\"a\":1}"), .offset = 10};
    struct record second = {.value = repeat("[[\"a\"]", ",[2]", 2999, ",[3]]"), .offset = 11};
    assert_true(record_decode(decoder, &first, &error) && record_decode(decoder, &second, &error));
    assert_int_equal(record_decoder_take(decoder)->row_count, BATCH_ROWS);
    assert_int_equal(record_decoder_place(decoder, 0).offset, 10);
    assert_false(record_decoder_has_room(decoder));
    record_decoder_take(decoder);

    const struct batch *last = record_decoder_take(decoder);
    struct record_place place = record_decoder_place(decoder, last->row_count - 1);
    assert_int_equal(last->columns[0].integers[last->row_count - 1], 3);
    assert_true(place.offset == 11 && place.row == 2999 && place.row_count == 3000);
    assert_null(record_decoder_take(decoder));
}

static void a_batch_splits_into_records_of_one_row(void **state)
{
    (void)state;
    const struct text batches[] = {
        [RECORD_MSGPACK] = BYTES("\x93\x92\xa1\x62\xa1\x61\x92\xa1x\x01\x92\xc0\x02"),
        [RECORD_JSON] = BYTES("[[\"b\",\"a\"],[\"x\",1],[null,2]]"),
    };
    for (enum record_format format = RECORD_MSGPACK; format <= RECORD_JSON; format++) {
        size_t count;
        const struct text *pieces = record_split(format, batches[format], &arena, &count);
        assert_int_equal(count, 2);
        assert_decodes(plain_table(format), pieces[0], "1|'x';");
        assert_decodes(plain_table(format), pieces[1], "2|NULL;");
    }
}

static void batches_close_before_they_reach_a_megabyte(void **state)
{
    (void)state;
    struct table_schema *table = plain_table(RECORD_MSGPACK);
    table->batch_rows = 1000;
    struct batch rows =
        batch_create(&arena, (struct type[]){type_of(TYPE_INTEGER), type_of(TYPE_TEXT)}, 2);
    for (; rows.row_count < 5; rows.row_count++)
        rows.columns[1].texts[rows.row_count] = repeat("", "0123456789", 40000, "");
    struct record_encoder *encoder = record_encoder_create(table);
    record_encoder_use(encoder, &rows);
    assert_int_equal(record_encoder_add(encoder, 0, 5), 2);
    assert_true(record_encoder_is_full(encoder));
    record_encoder_destroy(encoder);
    assert_round_trip(table, &rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_may_be_extra_missing_or_in_any_order_and_case),
        cmocka_unit_test(the_closest_name_fills_a_column_whatever_came_before),
        cmocka_unit_test(names_that_never_repeat_are_read_like_any),
        cmocka_unit_test(a_bad_batch_leaves_no_rows_and_spares_its_neighbours),
        cmocka_unit_test(decimals_and_long_ids_stay_exact),
        cmocka_unit_test(nested_values_fill_json_list_and_map_columns),
        cmocka_unit_test(malformed_records_are_refused_with_their_cause),
        cmocka_unit_test(other_formats_are_named),
        cmocka_unit_test(records_past_a_limit_are_refused),
        cmocka_unit_test(a_tombstone_holds_only_its_key),
        cmocka_unit_test(a_byte_that_may_be_text_or_a_number_deletes_nothing),
        cmocka_unit_test(damaged_keys_give_whole_rows_or_none),
        cmocka_unit_test(a_column_is_masked_unless_the_record_already_is),
        cmocka_unit_test(every_type_reads_back_as_it_was_written),
        cmocka_unit_test(cut_records_are_refused_and_damaged_ones_do_no_harm),
        cmocka_unit_test(the_shortcut_for_flat_json_agrees_with_the_parser),
        cmocka_unit_test(a_long_batch_comes_in_pieces_that_know_their_place),
        cmocka_unit_test(a_batch_splits_into_records_of_one_row),
        cmocka_unit_test(batches_close_before_they_reach_a_megabyte),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
