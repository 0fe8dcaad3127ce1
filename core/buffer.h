/* Growable bytes. A zeroed buffer is empty and ready; set `length` to 0 to reuse one. */
#ifndef CORE_BUFFER_H
#define CORE_BUFFER_H

#include <stddef.h>

#include "core/memory.h"
#include "core/text.h"

struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

/* Makes room for `size` more bytes and returns where they go. The caller advances `length`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->length <= size)
        buffer->bytes = memory_grow(buffer->bytes, &buffer->capacity, buffer->length + size + 1, 1);
    return buffer->bytes + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->length += size;
}

static inline void buffer_append_byte(struct buffer *buffer, int byte)
{
    *buffer_reserve(buffer, 1) = (char)byte;
    buffer->length++;
}

static inline void buffer_append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.bytes, text.length);
}

static inline void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

/* The contents, valid until the buffer next changes. */
static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->bytes, buffer->length};
}

/* The same, NUL-terminated. */
const char *buffer_string(struct buffer *buffer);

void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void buffer_free(struct buffer *buffer);

#endif
