/* OpenSSL takes longer to find an algorithm and set up a context than to digest a short text. So
 * algorithms are fetched once, and each thread keeps a context. */
#include "core/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* HMAC (RFC 2104) is two digests, each after a block made from the key. It runs on every masked
 * value, where OpenSSL 3.0's EVP_MAC, even with its key kept, costs 425 more instructions and a
 * fifth more time. A unit test holds the two equal. */
struct digest_key {
    EVP_MD_CTX *inner, *outer; /* having absorbed their blocks */
};

struct digest {
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned length;
};

static pthread_once_t fetched = PTHREAD_ONCE_INIT;
static pthread_key_t thread_context_key;
static EVP_MD *md5, *sha256;

/* OpenSSL fails here only without memory, or when its configuration forbids the algorithm. */
static void require(bool succeeded)
{
    if (succeeded)
        return;
    fputs("tally: OpenSSL cannot compute a digest; check that it allows MD5 and SHA-256\n", stderr);
    _Exit(EXIT_FAILURE);
}

static void free_context(void *context)
{
    EVP_MD_CTX_free(context);
}

static void fetch_algorithms(void)
{
    md5 = EVP_MD_fetch(NULL, "MD5", NULL);
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    require(pthread_key_create(&thread_context_key, free_context) == 0);
}

static EVP_MD_CTX *thread_context(void)
{
    pthread_once(&fetched, fetch_algorithms);
    EVP_MD_CTX *context = pthread_getspecific(thread_context_key);
    if (!context) {
        context = EVP_MD_CTX_new();
        require(context && pthread_setspecific(thread_context_key, context) == 0);
    }
    return context;
}

static struct digest finish(EVP_MD_CTX *context, const void *bytes, size_t length)
{
    struct digest digest = {0};
    require(EVP_DigestUpdate(context, bytes, length) &&
            EVP_DigestFinal_ex(context, digest.bytes, &digest.length));
    return digest;
}

static struct digest compute(EVP_MD_CTX *context, const EVP_MD *algorithm, struct text text)
{
    require(algorithm && EVP_DigestInit_ex2(context, algorithm, NULL));
    return finish(context, text.bytes, text.length);
}

static void append_hex(struct buffer *out, struct digest digest)
{
    static const char DIGITS[] = "0123456789abcdef";
    char *hex = buffer_reserve(out, 2 * (size_t)digest.length);
    for (size_t i = 0; i < digest.length; i++) {
        hex[2 * i] = DIGITS[digest.bytes[i] >> 4];
        hex[2 * i + 1] = DIGITS[digest.bytes[i] & 15];
    }
    out->length += 2 * (size_t)digest.length;
}

void digest_md5(struct buffer *out, struct text text)
{
    EVP_MD_CTX *context = thread_context();
    append_hex(out, compute(context, md5, text));
}

void digest_sha256(struct buffer *out, struct text text)
{
    EVP_MD_CTX *context = thread_context();
    append_hex(out, compute(context, sha256, text));
}

static EVP_MD_CTX *absorb_key(struct text key, unsigned char pad)
{
    unsigned char block[SHA256_CBLOCK];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = pad ^ (i < key.length ? (unsigned char)key.bytes[i] : 0);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    require(context && sha256 && EVP_DigestInit_ex2(context, sha256, NULL) &&
            EVP_DigestUpdate(context, block, sizeof block));
    return context;
}

struct digest_key *digest_key_from_environment(struct error *error)
{
    const char *secret = getenv("TALLY_MASK_KEY");
    if (!secret || !*secret) {
        error_set(error, "keyed digests need a secret; set TALLY_MASK_KEY in the environment");
        return NULL;
    }

    EVP_MD_CTX *context = thread_context();
    struct text text = text_of(secret);
    struct digest shortened = compute(context, sha256, text);
    if (text.length > SHA256_CBLOCK)
        text = (struct text){(const char *)shortened.bytes, shortened.length};

    struct digest_key *key = memory_alloc(sizeof *key);
    key->inner = absorb_key(text, 0x36);
    key->outer = absorb_key(text, 0x5c);
    return key;
}

void digest_key_destroy(struct digest_key *key)
{
    if (!key)
        return;
    EVP_MD_CTX_free(key->inner);
    EVP_MD_CTX_free(key->outer);
    memory_free(key);
}

void digest_keyed(struct buffer *out, const struct digest_key *key, struct text text)
{
    EVP_MD_CTX *context = thread_context();
    require(EVP_MD_CTX_copy_ex(context, key->inner));
    struct digest inner = finish(context, text.bytes, text.length);
    require(EVP_MD_CTX_copy_ex(context, key->outer));
    append_hex(out, finish(context, inner.bytes, inner.length));
}

void digest_witness(struct buffer *out, const struct digest_key *key)
{
    digest_keyed(out, key, text_of("checkpoint"));
}

bool digest_looks_keyed(struct text text)
{
    bool fits = text.length == 2 * (size_t)SHA256_DIGEST_LENGTH;
    for (size_t i = 0; fits && i < text.length; i++) {
        char digit = text.bytes[i];
        fits = (digit >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f');
    }
    return fits;
}
