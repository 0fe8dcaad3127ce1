#include "core/buffer.h"

#include <stdarg.h>
#include <stdio.h>

const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->bytes;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 64;;) {
        va_list args;
        va_start(args, format);
        size_t length = (size_t)vsnprintf(buffer_reserve(buffer, room), room + 1, format, args);
        va_end(args);
        if (length <= room) {
            buffer->length += length;
            return;
        }
        room = length;
    }
}

void buffer_free(struct buffer *buffer)
{
    memory_free(buffer->bytes);
    *buffer = (struct buffer){0};
}
