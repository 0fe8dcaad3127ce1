#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/hash.h"
#include "publish/redis/keys.h"
#include "publish/redis/url.h"
#include "state/tables/dictionary.h"

static void assert_text(struct text text, const char *expected)
{
    assert_int_equal(text.length, strlen(expected));
    assert_true(text_equal(text, text_of(expected)));
}

static void any_values_are_read_back_from_their_key(void **state)
{
    (void)state;
    static const char alphabet[] = "%:0253A";
    struct column columns[] = {{.type = type_of(TYPE_TEXT)}, {.type = type_of(TYPE_TEXT)}};
    struct arena arena = {0};
    struct buffer key = {0};
    for (uint64_t seed = 0; seed < 20000; seed++) {
        struct value values[2];
        char bytes[2][4];
        uint64_t random = hash_integer(seed + 1);
        for (size_t i = 0; i < 2; i++, random /= 6) {
            for (size_t j = 0; j < 4; j++, random /= strlen(alphabet))
                bytes[i][j] = alphabet[random % strlen(alphabet)];
            values[i] = (struct value){.text = {bytes[i], random % 6}, .is_null = random % 6 == 5};
        }
        key.length = 0;
        key_append_columns(&key, columns, column_list_first(&arena, 2), values);
        struct text rest = buffer_text(&key);
        for (size_t i = 0; i < 2; i++)
            assert_int_equal(value_compare(STORAGE_TEXT, key_take_part(&rest, &arena), values[i]),
                             0);
        assert_int_equal(rest.length, 0);
    }
    buffer_free(&key);
    arena_free(&arena);
}

static void names_cannot_reach_into_other_keys(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct buffer key = {0};
    struct pipeline_keys keys = pipeline_keys_create(&arena, "{a}:b");
    assert_text(keys.status, "tally:{%7Ba%7D%3Ab}");
    assert_text(key_of_profile(&key, &keys, text_of("x:y")), "tally:%7Ba%7D%3Ab:profile:x:y");

    keys = pipeline_keys_create(&arena, "shop");
    struct text group = text_of("7");
    assert_text(key_of_view(&key, &keys, "top", &group, SUFFIX_ROWS), "tally:{shop}:top:by:7:rows");
    assert_text(key_of_view(&key, &keys, ":owner", NULL, SUFFIX_SCORES), "tally:{shop}:%3Aowner");
    buffer_free(&key);
    arena_free(&arena);
}

static void urls_give_their_parts_and_an_address_with_no_secret(void **state)
{
    (void)state;
    static const struct {
        const char *url, *address, *user, *password;
        int database;
    } cases[] = {
        {"redis://cache", "cache:6379", "", "", 0},
        {"cache:7000/3", "cache:7000", "", "", 3},
        {"redis://me:p%40ss@[::1]:7000/", "[::1]:7000", "me", "p@ss", 0},
        {"rediss://:a/b@c:d%@cache/2", "cache:6379", "", "a/b@c:d%", 2},
        {"redis://secret@cache", "cache:6379", "", "secret", 0},
        {"unix:///run/r@1.sock?db=4", "/run/r@1.sock", "", "", 4},
        {"unix://me:pw@/run/r.sock", "/run/r.sock", "me", "pw", 0},
    };
    struct arena arena = {0};
    struct error error;
    struct redis_url url;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(redis_url_parse(cases[i].url, &arena, &url, &error));
        assert_string_equal(url.address, cases[i].address);
        assert_text(url.user, cases[i].user);
        assert_text(url.password, cases[i].password);
        assert_int_equal(url.database, cases[i].database);
    }
    static const char *const malformed[] = {"http://:secret@cache", "redis://me:secret",
                                            "redis://cache:70000",  "redis://cache?password=secret",
                                            "redis://[::1",         "unix://relative"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        assert_false(redis_url_parse(malformed[i], &arena, &url, &error));
        assert_null(strstr(error.message, "secret"));
    }
    arena_free(&arena);
}

static void a_dictionary_follows_additions_and_removals(void **state)
{
    (void)state;
    enum { KEYS = 500 };
    uint64_t expected[KEYS] = {0};
    struct dictionary dictionary = dictionary_create(sizeof(uint64_t));
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t index = hash_integer(step) % KEYS;
        struct text key = {(const char *)&index, sizeof index};
        uint64_t *value = dictionary_find(&dictionary, key);
        assert_int_equal(value ? *value : 0, expected[index]);
        expected[index] = value ? 0 : step;
        if (value)
            dictionary_remove(&dictionary, value);
        else
            *(uint64_t *)dictionary_add(&dictionary, key) = step;
    }
    dictionary_free(&dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_values_are_read_back_from_their_key),
        cmocka_unit_test(names_cannot_reach_into_other_keys),
        cmocka_unit_test(urls_give_their_parts_and_an_address_with_no_secret),
        cmocka_unit_test(a_dictionary_follows_additions_and_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
