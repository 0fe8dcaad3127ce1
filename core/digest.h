/* Message digests, appended to a buffer in lower-case hexadecimal. */
#ifndef CORE_DIGEST_H
#define CORE_DIGEST_H

#include "core/buffer.h"
#include "core/error.h"

void digest_md5(struct buffer *out, struct text text);
void digest_sha256(struct buffer *out, struct text text);

/* Immutable; threads may share one. */
struct digest_key;

/* Reads TALLY_MASK_KEY, and fails if it is unset or empty. Release with digest_key_destroy(). */
struct digest_key *digest_key_from_environment(struct error *error);
void digest_key_destroy(struct digest_key *key);

/* HMAC-SHA-256. */
void digest_keyed(struct buffer *out, const struct digest_key *key, struct text text);

/* Tells one key from another without showing it. */
void digest_witness(struct buffer *out, const struct digest_key *key);

/* Whether digest_keyed() could have written the text. */
bool digest_looks_keyed(struct text text);

#endif
