#include "core/error.h"

#include <stdio.h>
#include <string.h>

bool error_vset(struct error *error, enum error_kind kind, const char *format, va_list arguments)
{
    char message[sizeof error->message];
    vsnprintf(message, sizeof message, format, arguments);
    memcpy(error->message, message, strlen(message) + 1);
    return error_mark(error, kind);
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_as(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, kind, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    char prefix[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    return error_set_as(error, error->kind, "%s%s", prefix, error->message);
}

bool error_append(struct error *error, const char *format, ...)
{
    char suffix[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(suffix, sizeof suffix, format, arguments);
    va_end(arguments);
    return error_set_as(error, error->kind, "%s%s", error->message, suffix);
}
