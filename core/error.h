/* A function that can fail takes a `struct error *` last, and returns false or NULL after writing
 * a message for the user: the place first, then the cause, then what to do. */
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

struct error {
    char message[2048];
};

/* Both return false, so that `return error_set(...)` ends a failing function. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts text, usually a place, in front of the message. */
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
