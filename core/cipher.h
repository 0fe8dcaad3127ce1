/* Authenticated encryption with AES-256-GCM, under a key that HKDF derives from TALLY_MASK_KEY.
 *
 *     12 random bytes | the ciphertext | a tag of 16 bytes */
#ifndef CORE_CIPHER_H
#define CORE_CIPHER_H

#include "core/buffer.h"
#include "core/error.h"

/* Immutable; threads may share one. */
struct cipher;

/* Fails if TALLY_MASK_KEY is unset or empty. Release the result with cipher_destroy(). */
struct cipher *cipher_from_environment(struct error *error);

/* Accepts NULL. */
void cipher_destroy(struct cipher *cipher);

/* Both append. Decrypting fails, and appends nothing, under another key or if a byte has changed.
 */
void cipher_encrypt(struct buffer *out, const struct cipher *cipher, struct text plain);
bool cipher_decrypt(struct buffer *out, const struct cipher *cipher, struct text encrypted);

#endif
