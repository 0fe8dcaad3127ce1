/* The pieces of tally's stored formats: little-endian 64-bit words, and text after its length. */
#ifndef CORE_WIRE_H
#define CORE_WIRE_H

#include <stdint.h>

#include "core/buffer.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tally runs on little-endian machines only"
#endif

static inline void wire_put_word(struct buffer *out, uint64_t word)
{
    buffer_append(out, &word, sizeof word);
}

static inline void wire_put_real(struct buffer *out, double real)
{
    buffer_append(out, &real, sizeof real);
}

static inline void wire_put_text(struct buffer *out, struct text text)
{
    wire_put_word(out, text.length);
    buffer_append_text(out, text);
}

/* For text that is appended between these two calls. Pass the first's result to the second. */
static inline size_t wire_begin_text(struct buffer *out)
{
    wire_put_word(out, 0);
    return out->length;
}

static inline void wire_end_text(struct buffer *out, size_t start)
{
    uint64_t length = out->length - start;
    memcpy(out->bytes + start - sizeof length, &length, sizeof length);
}

/* These take from the front of `*in`, and return false if it is too short. Text is borrowed. */

static inline bool wire_get_word(struct text *in, uint64_t *out)
{
    return text_take_copy(in, out, sizeof *out);
}

static inline bool wire_get_signed(struct text *in, int64_t *out)
{
    return text_take_copy(in, out, sizeof *out);
}

static inline bool wire_get_real(struct text *in, double *out)
{
    return text_take_copy(in, out, sizeof *out);
}

static inline bool wire_get_words(struct text *in, uint64_t *out, size_t count)
{
    bool intact = true;
    for (size_t i = 0; intact && i < count; i++)
        intact = wire_get_word(in, &out[i]);
    return intact;
}

static inline bool wire_get_text(struct text *in, struct text *out)
{
    uint64_t length;
    return wire_get_word(in, &length) && text_take(in, length, out);
}

/* These also return false for a word that is out of range. */

static inline bool wire_get_below(struct text *in, size_t limit, size_t *out)
{
    uint64_t word = 0;
    bool intact = wire_get_word(in, &word) && word < limit;
    *out = intact ? word : 0;
    return intact;
}

static inline bool wire_get_flag(struct text *in, bool *out)
{
    size_t word;
    bool intact = wire_get_below(in, 2, &word);
    *out = word;
    return intact;
}

/* The number of items that follow, each of a word or more. */
static inline bool wire_get_count(struct text *in, size_t *out)
{
    return wire_get_below(in, in->length / sizeof(uint64_t), out);
}

#endif
