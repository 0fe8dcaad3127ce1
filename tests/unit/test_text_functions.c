#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <openssl/hmac.h>
#include <stdlib.h>
#include <unicode/ubrk.h>
#include <unicode/ustring.h>

#include "core/hash.h"
#include "tests/unit/evaluate.h"

static uint64_t draws;

static const char *random_text(const char *const *pieces, size_t piece_count, size_t length_max)
{
    const char *text = "";
    for (size_t length = hash_integer(++draws) % (length_max + 1); length > 0; length--)
        text = arena_printf(&test_arena, "%s%s", text, pieces[hash_integer(++draws) % piece_count]);
    return text;
}

static const char *past_character(const char *text)
{
    do
        text++;
    while ((*text & 0xc0) == 0x80);
    return text;
}

/* LIKE by its definition, with # as the escape. */
static bool naive_like(const char *text, const char *pattern)
{
    if (*pattern == '%')
        return naive_like(text, pattern + 1) ||
               (*text && naive_like(past_character(text), pattern));
    if (!*pattern || !*text)
        return *pattern == *text;
    if (*pattern == '_')
        return naive_like(past_character(text), pattern + 1);
    pattern += *pattern == '#';
    return *pattern == *text && naive_like(text + 1, pattern + 1);
}

/* So many patterns also turn over the cache of compiled ones. */
static void like_agrees_with_its_definition(void **state)
{
    (void)state;
    static const char *const letters[] = {"a", "a", "中", "%"};
    static const char *const parts[] = {"a", "a", "中", "%", "%", "_", "#%"};
    const struct type types[] = {type_of(TYPE_TEXT), type_of(TYPE_TEXT)};
    struct batch batch = batch_create(&test_arena, types, 2);
    batch.row_count = BATCH_ROWS;
    struct program *program = program_create();
    size_t slot = program_add(program, CALL("like", expr_column(&test_arena, 0, types[0]),
                                            expr_column(&test_arena, 1, types[1]), string("#")));

    for (int round = 0; round < 8; round++) {
        for (size_t row = 0; row < BATCH_ROWS; row++) {
            batch.columns[0].texts[row] = text_of(random_text(letters, COUNT_OF(letters), 7));
            batch.columns[1].texts[row] = text_of(random_text(parts, COUNT_OF(parts), 6));
        }
        program_start(program, &batch);
        const struct vector *result = program_result(program, slot);
        for (size_t row = 0; row < BATCH_ROWS; row++) {
            const char *text = batch.columns[0].texts[row].bytes;
            const char *pattern = batch.columns[1].texts[row].bytes;
            bool expected = naive_like(text, pattern);
            assert_int_equal(result->integers[row], expected);
            if (round == 0)
                assert_int_equal(
                    CALL("like", string(text), string(pattern), string("#"))->constant.integer,
                    expected);
        }
    }
    program_destroy(program);
}

static void hostile_patterns_end(void **state)
{
    (void)state;
    const struct expr *text = CALL("repeat", string("a"), number(100000));
    const struct expr *pattern = CALL("||", CALL("repeat", string("%a"), number(50)), string("%b"));
    assert_string_equal(evaluate(CALL("like", text, pattern)), "false");

    text = CALL("||", CALL("repeat", string("a"), number(60)), string("!"));
    assert_non_null(
        strstr(evaluate(CALL("regexp_matches", text, string("^(a|aa)+$"))), "backtracks too much"));
}

static void a_long_text_is_no_reason_for_a_pattern_to_give_up(void **state)
{
    (void)state;
    const struct expr *text = CALL("repeat", string("ab"), number(400000));
    assert_string_equal(evaluate(CALL("regexp_full_match", text, string("(a|b)*"))), "true");
}

static void results_past_the_longest_text_fail(void **state)
{
    (void)state;
    const struct expr *many = CALL("repeat", string("a"), number(20000));
    const struct expr *const calls[] = {
        CALL("repeat", string("abc"), number(INT64_MAX)),
        CALL("lpad", string("a"), number(TEXT_LENGTH_MAX + 1), string("b")),
        CALL("replace", many, string("a"), many),
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_non_null(strstr(evaluate(calls[i]), "does not fit TEXT"));
}

/* Through UTF-16, ICU's own encoding. */
static const char *words_by_icu(const char *text)
{
    UErrorCode status = U_ZERO_ERROR;
    UChar units[256];
    u_strFromUTF8(units, COUNT_OF(units), NULL, text, -1, &status);
    UBreakIterator *boundaries = ubrk_open(UBRK_WORD, "", units, -1, &status);
    const char *joined = "";
    for (int32_t start = 0, end; (end = ubrk_next(boundaries)) != UBRK_DONE; start = end) {
        char word[1024];
        u_strToUTF8(word, sizeof word, NULL, units + start, end - start, &status);
        if (ubrk_getRuleStatus(boundaries) != UBRK_WORD_NONE)
            joined = arena_printf(&test_arena, "%s%s%s", joined, *joined ? "/" : "", word);
    }
    ubrk_close(boundaries);
    assert_true(U_SUCCESS(status));
    return joined;
}

static const char *words_of(const char *text)
{
    return evaluate(CALL("array_to_string", CALL("words", string(text)), string("/")));
}

static void words_are_those_that_icu_finds(void **state)
{
    (void)state;
    assert_string_equal(words_of("我们喜欢音乐, don't stop 3.5!"), "我们/喜欢/音乐/don't/stop/3.5");
    static const char *const pieces[] = {"手机", "很", "好用", "屏幕", "，",   " ",      "iPhone",
                                         "8",    ".",  "'",    "😀",   "สวัสดี", "カメラ", "𠮷"};
    for (int i = 0; i < 300; i++) {
        const char *text = random_text(pieces, COUNT_OF(pieces), 20);
        assert_string_equal(words_of(text), words_by_icu(text));
    }
}

static void a_keyed_digest_is_openssls_hmac(void **state)
{
    (void)state;
    unsetenv("TALLY_MASK_KEY");
    assert_null(TRY_CALL("keyed_digest", string("a")));
    assert_non_null(strstr(test_error.message, "TALLY_MASK_KEY"));

    for (int length = 1; length < 140; length += 9) { /* to a block exactly, and past it */
        const char *key = arena_printf(&test_arena, "%0*d", length, 7);
        setenv("TALLY_MASK_KEY", key, 1);
        unsigned char digest[32];
        HMAC(EVP_sha256(), key, length, (const unsigned char *)"card", 4, digest, NULL);
        const char *expected = "";
        for (size_t i = 0; i < sizeof digest; i++)
            expected = arena_printf(&test_arena, "%s%02x", expected, digest[i]);
        assert_string_equal(evaluate(CALL("keyed_digest", string("card"))), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_agrees_with_its_definition),
        cmocka_unit_test(hostile_patterns_end),
        cmocka_unit_test(a_long_text_is_no_reason_for_a_pattern_to_give_up),
        cmocka_unit_test(results_past_the_longest_text_fail),
        cmocka_unit_test(words_are_those_that_icu_finds),
        cmocka_unit_test(a_keyed_digest_is_openssls_hmac),
    };
    return cmocka_run_group_tests(tests, NULL, forget_expressions);
}
