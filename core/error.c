#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *error, const char *format, ...)
{
    /* The arguments may include the old message. */
    struct error fresh;
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    memcpy(error->message, fresh.message, strlen(fresh.message) + 1);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error prefix;
    va_list args;
    va_start(args, format);
    vsnprintf(prefix.message, sizeof prefix.message, format, args);
    va_end(args);
    return error_set(error, "%s%s", prefix.message, error->message);
}
