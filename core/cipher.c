#include "core/cipher.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_BYTES = 32, NONCE_BYTES = 12, TAG_BYTES = 16 };

struct cipher {
    unsigned char key[KEY_BYTES];
};

/* OpenSSL fails here only without memory, or when its configuration forbids the algorithm. */
static void require(bool succeeded)
{
    if (succeeded)
        return;
    fputs("tally: OpenSSL cannot encrypt; check that it allows HKDF and AES-256-GCM\n", stderr);
    _Exit(EXIT_FAILURE);
}

/* The key is no keyed digest of some text, because masking that text would publish it. */
struct cipher *cipher_from_environment(struct error *error)
{
    char *secret = getenv("TALLY_MASK_KEY");
    if (!secret || !*secret) {
        error_set(error, "set TALLY_MASK_KEY in the environment");
        return NULL;
    }
    char algorithm[] = "SHA256";
    char purpose[] = "tally cipher";
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, algorithm, 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, secret, strlen(secret)),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, purpose, strlen(purpose)),
        OSSL_PARAM_construct_end(),
    };
    struct cipher *cipher = memory_alloc(sizeof *cipher);
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
    require(context && EVP_KDF_derive(context, cipher->key, KEY_BYTES, parameters) > 0);
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return cipher;
}

void cipher_destroy(struct cipher *cipher)
{
    if (cipher)
        OPENSSL_cleanse(cipher, sizeof *cipher);
    memory_free(cipher);
}

/* Writes as many bytes as it reads. The caller finishes with the tag, and frees the result. */
static EVP_CIPHER_CTX *transform(const struct cipher *cipher, bool encrypts,
                                 const unsigned char *nonce, struct text in, unsigned char *out)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int length;
    require(
        context &&
        EVP_CipherInit_ex2(context, EVP_aes_256_gcm(), cipher->key, nonce, encrypts, NULL) &&
        EVP_CipherUpdate(context, out, &length, (const unsigned char *)in.bytes, (int)in.length));
    return context;
}

void cipher_encrypt(struct buffer *out, const struct cipher *cipher, struct text plain)
{
    size_t size = NONCE_BYTES + plain.length + TAG_BYTES;
    unsigned char *nonce = (unsigned char *)buffer_reserve(out, size);
    unsigned char *tag = nonce + NONCE_BYTES + plain.length;
    require(RAND_bytes(nonce, NONCE_BYTES) > 0);
    EVP_CIPHER_CTX *context = transform(cipher, true, nonce, plain, nonce + NONCE_BYTES);
    int length;
    require(EVP_CipherFinal_ex(context, tag, &length) &&
            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag) > 0);
    EVP_CIPHER_CTX_free(context);
    out->length += size;
}

bool cipher_decrypt(struct buffer *out, const struct cipher *cipher, struct text encrypted)
{
    unsigned char nonce[NONCE_BYTES];
    unsigned char tag[TAG_BYTES];
    struct text body;
    if (encrypted.length < NONCE_BYTES + TAG_BYTES ||
        !text_take_copy(&encrypted, nonce, NONCE_BYTES) ||
        !text_take(&encrypted, encrypted.length - TAG_BYTES, &body) ||
        !text_take_copy(&encrypted, tag, TAG_BYTES))
        return false;

    unsigned char *plain = (unsigned char *)buffer_reserve(out, body.length);
    EVP_CIPHER_CTX *context = transform(cipher, false, nonce, body, plain);
    require(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag) > 0);
    int length;
    bool is_authentic = EVP_CipherFinal_ex(context, plain + body.length, &length) > 0;
    EVP_CIPHER_CTX_free(context);
    if (is_authentic)
        out->length += body.length;
    return is_authentic;
}
