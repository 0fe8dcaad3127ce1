#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/cipher.h"

static struct cipher *cipher_of(const char *secret)
{
    struct error error;
    setenv("TALLY_MASK_KEY", secret, 1);
    return cipher_from_environment(&error);
}

static void only_the_same_key_and_bytes_decrypt(void **state)
{
    (void)state;
    assert_null(cipher_of(""));
    struct cipher *cipher = cipher_of("key");
    struct cipher *other = cipher_of("another");
    struct buffer encrypted = {0};
    struct buffer plain = {0};
    cipher_encrypt(&encrypted, cipher, text_of("ann@example.com"));
    struct text whole = buffer_text(&encrypted);

    assert_false(cipher_decrypt(&plain, other, whole));
    for (size_t i = 0; i < whole.length; i++) {
        assert_false(cipher_decrypt(&plain, cipher, text_before(whole, i)));
        encrypted.bytes[i] ^= 1;
        assert_false(cipher_decrypt(&plain, cipher, whole));
        encrypted.bytes[i] ^= 1;
    }
    assert_true(cipher_decrypt(&plain, cipher, whole));
    assert_string_equal(buffer_string(&plain), "ann@example.com");
    buffer_free(&plain);
    buffer_free(&encrypted);
    cipher_destroy(other);
    cipher_destroy(cipher);
}

/* Stored letters must stay readable. These bytes are from Python's `cryptography`. */
static void the_key_and_layout_stay_as_they_are(void **state)
{
    (void)state;
    static const char STORED[] =
        "twelve bytes"
        "\xd8\x9c\x2f\x05\xa2\xd5\x07\x0d\x2a\x7e\xb3\x8d\x82\x1c\x95\x0b\x14\xe8\x25";
    struct cipher *cipher = cipher_of("key");
    struct buffer plain = {0};
    assert_true(cipher_decrypt(&plain, cipher, (struct text){STORED, sizeof STORED - 1}));
    assert_string_equal(buffer_string(&plain), "ann");
    buffer_free(&plain);
    cipher_destroy(cipher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_key_and_bytes_decrypt),
        cmocka_unit_test(the_key_and_layout_stay_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
