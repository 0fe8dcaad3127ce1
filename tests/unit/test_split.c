#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <csv.h>

#include "core/hash.h"
#include "ingest/files/split.h"

static const struct dialect COMMAS = {.delimiter = {",", 1}, .quote = '"', .line_break = '\n'};

static size_t draw(uint64_t *seed, size_t bound)
{
    return hash_integer(++*seed) % bound;
}

static void append_noise(struct buffer *out, uint64_t *seed, const char *alphabet, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buffer_append_byte(out, alphabet[draw(seed, strlen(alphabet))]);
}

/* Rows of at least two fields, as a careful writer makes them. */
static void append_rows(struct buffer *out, uint64_t *seed, size_t quoted_percent)
{
    struct buffer field = {0};
    for (size_t rows = draw(seed, 30); rows > 0; rows--) {
        for (size_t fields = 2 + draw(seed, 40); fields > 0; fields--) {
            const bool quoted = draw(seed, 100) < quoted_percent;
            field.length = 0;
            append_noise(&field, seed, quoted ? "ab,\"\n\r \xe4" : "ab1 \xe4",
                         draw(seed, draw(seed, 10) ? 3 : 150));
            if (quoted) {
                const size_t room = 2 * field.length + 2;
                out->length +=
                    csv_write(buffer_reserve(out, room), room, buffer_string(&field), field.length);
            } else {
                buffer_append_text(out, buffer_text(&field));
            }
            buffer_append_string(out, fields > 1 ? "," : draw(seed, 2) ? "\n" : "\r\n");
        }
    }
    buffer_free(&field);
}

/* What lies past the text must not count. */
static struct text padded(struct buffer *text)
{
    memset(buffer_reserve(text, SPLIT_PADDING), text->length % 2 ? '"' : '\n', SPLIT_PADDING);
    return buffer_text(text);
}

static void note_field(void *bytes, size_t length, void *transcript)
{
    buffer_append(transcript, bytes, length);
    buffer_append_byte(transcript, '|');
}

static void note_row(int terminator, void *transcript)
{
    (void)terminator;
    buffer_append_byte(transcript, '$');
}

static int nothing_is_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static void transcribe_with_libcsv(struct text text, struct buffer *out)
{
    struct csv_parser parser;
    assert_int_equal(csv_init(&parser, CSV_STRICT), 0);
    csv_set_space_func(&parser, nothing_is_space);
    assert_int_equal(csv_parse(&parser, text.bytes, text.length, note_field, note_row, out),
                     text.length);
    csv_free(&parser);
}

static void transcribe(struct text text, const struct separators *found, struct buffer *out)
{
    struct arena arena = {0};
    size_t row = 0;
    for (const int32_t *end = found->field_ends; end < found->field_ends + found->field_count;
         end++) {
        const bool ends_row = *end == found->row_ends[row];
        const struct text raw = {text.bytes + end[-1] + 1, (size_t)(end[0] - end[-1] - 1)};
        buffer_append_text(
            out, dialect_unescape(&COMMAS, dialect_unwrap(&COMMAS, raw, ends_row), &arena));
        buffer_append_string(out, ends_row ? "|$" : "|");
        row += ends_row;
    }
    assert_int_equal(row, found->row_count);
    arena_free(&arena);
}

static void every_kernel_reads_what_libcsv_reads(void **state)
{
    (void)state;
    struct buffer input = {0}, expected = {0}, actual = {0};
    struct separators found = {0};
    for (uint64_t round = 0, seed = 1; round < 600; round++) {
        input.length = expected.length = 0;
        append_rows(&input, &seed, round % 3 * 45);
        const struct text text = padded(&input);
        transcribe_with_libcsv(text, &expected);
        for (enum split_kernel kernel = 0; kernel <= split_best_kernel(); kernel++) {
            actual.length = 0;
            split_text(kernel, &COMMAS, text, &found);
            transcribe(text, &found, &actual);
            assert_true(found.tidy);
            assert_string_equal(buffer_string(&actual), buffer_string(&expected));
        }
    }
    separators_free(&found);
    buffer_free(&input);
    buffer_free(&expected);
    buffer_free(&actual);
}

static void check_against_the_grammar(enum split_kernel kernel, struct text text,
                                      struct separators *found)
{
    split_text(kernel, &COMMAS, text, found);
    const char *end = text.bytes + text.length;
    size_t fields = 0, whole = 0;
    for (const char *at = text.bytes, *stop; (stop = dialect_field_end(&COMMAS, at, end)) < end;
         at = stop + 1) {
        assert_int_equal(found->field_ends[fields++], stop - text.bytes);
        whole = *stop == '\n' ? (size_t)(stop - text.bytes) + 1 : whole;
        const struct text raw = {at, (size_t)(stop - at)};
        if (found->tidy)
            assert_null(dialect_fault(&COMMAS, dialect_unwrap(&COMMAS, raw, *stop == '\n')));
    }
    assert_int_equal(found->field_count, fields);
    assert_int_equal(split_whole_rows(kernel, &COMMAS, text), whole);

    size_t lines = 0;
    for (size_t i = 0; i < text.length; i++)
        lines += text.bytes[i] == '\n';
    const struct survey survey = split_survey(kernel, &COMMAS, text);
    assert_int_equal(survey.lines, lines);
    assert_int_equal(survey.has_quotes, memchr(text.bytes, '"', text.length) != NULL);
}

static void damaged_and_cut_off_text_splits_as_the_grammar_says(void **state)
{
    (void)state;
    struct buffer input = {0};
    struct separators found = {0};
    for (uint64_t round = 0, seed = 2; round < 1500; round++) {
        input.length = 0;
        append_rows(&input, &seed, 50);
        input.length = draw(&seed, (input.length < 600 ? input.length : 600) + 1);
        for (size_t i = round % 3; i > 0 && input.length > 0; i--)
            input.bytes[draw(&seed, input.length)] = "\",\n\r a"[draw(&seed, 6)];
        for (enum split_kernel kernel = 0; kernel <= split_best_kernel(); kernel++)
            check_against_the_grammar(kernel, padded(&input), &found);
    }
    separators_free(&found);
    buffer_free(&input);
}

static void a_stray_quote_does_not_hide_the_rows_after_it(void **state)
{
    (void)state;
    struct buffer input = {0};
    struct separators found = {0};
    buffer_append_string(&input, "1,12\" pizza\n2,salad\n");
    split_text(split_best_kernel(), &COMMAS, padded(&input), &found);
    assert_false(found.tidy);
    assert_int_equal(found.row_count, 2);
    assert_int_equal(found.field_count, 4);
    separators_free(&found);
    buffer_free(&input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_reads_what_libcsv_reads),
        cmocka_unit_test(damaged_and_cut_off_text_splits_as_the_grammar_says),
        cmocka_unit_test(a_stray_quote_does_not_hide_the_rows_after_it),
    };
    return cmocka_run_group_tests_name("split", tests, NULL, NULL);
}
