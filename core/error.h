/* A function that can fail takes a `struct error *` last, and returns false or NULL after writing
 * a message for the user: the place first, then the cause, then what to do.
 *
 * The kind is for callers, which never look into the message. It is set where the cause is known,
 * and stays while others add to the message on its way up. */
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

#include <stdarg.h>

enum error_kind {
    ERROR_FAILED,      /* nothing more is known */
    ERROR_USAGE,       /* the command line is wrong */
    ERROR_UNAVAILABLE, /* a server is away or busy, so the same may work later */
    ERROR_FENCED,      /* another process has taken this one's place */
    ERROR_DATA_LOST,   /* Kafka no longer holds records that are needed */
};

struct error {
    char message[2048];
    enum error_kind kind;
};

/* All of these return false, so that `return error_set(...)` ends a failing function. Their
 * arguments may include the old message. */

/* A new error, of kind ERROR_FAILED. */
[[gnu::format(printf, 2, 3)]]
bool error_set(struct error *error, const char *format, ...);

[[gnu::format(printf, 3, 4)]]
bool error_set_as(struct error *error, enum error_kind kind, const char *format, ...);

[[gnu::format(printf, 3, 0)]]
bool error_vset(struct error *error, enum error_kind kind, const char *format, va_list arguments);

/* Puts text, usually a place, in front of the message. */
[[gnu::format(printf, 2, 3)]]
bool error_prefix(struct error *error, const char *format, ...);

/* Puts text, usually advice, after the message. */
[[gnu::format(printf, 2, 3)]]
bool error_append(struct error *error, const char *format, ...);

/* For a caller that knows better what a failure means, as when the bad value came from a flag. */
static inline bool error_mark(struct error *error, enum error_kind kind)
{
    error->kind = kind;
    return false;
}

#endif
