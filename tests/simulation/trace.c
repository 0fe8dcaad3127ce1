/* Also takes the place of core/log.c. */
#include "tests/simulation/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/log.h"
#include "tests/simulation/scheduler.h"

static bool is_shown;
static uint64_t digest;

void trace_show(void)
{
    is_shown = true;
}

void trace_bytes(struct text bytes)
{
    digest = hash_text(bytes, digest);
}

uint64_t trace_digest(void)
{
    return digest;
}

[[gnu::format(printf, 2, 0)]] static void add_line(const char *label, const char *format,
                                                   va_list arguments)
{
    const struct process *process = process_current();
    char line[4096];
    int head = snprintf(line, sizeof line, "%9.4f %-9s %s", scheduler_now(), process->name, label);
    vsnprintf(line + head, sizeof line - (size_t)head, format, arguments);
    trace_bytes(text_of(line));
    if (is_shown)
        fprintf(stderr, "%s\n", line);
}

/* A killed process runs on only to free its memory, and nobody hears it. */
#define ADD_LINE(label, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    if (!process_current()->is_killed)                                                             \
        add_line(label, format, arguments);                                                        \
    va_end(arguments)

void trace(const char *format, ...)
{
    ADD_LINE("", format);
}

void log_info(const char *format, ...)
{
    ADD_LINE("log: ", format);
}

void log_warning(const char *format, ...)
{
    ADD_LINE("warning: ", format);
}

void log_error(const char *format, ...)
{
    ADD_LINE("error: ", format);
}

[[noreturn, gnu::format(printf, 1, 0)]] static void fail(const char *format, va_list arguments)
{
    is_shown = true;
    add_line("FAILED: ", format, arguments);
    _exit(1);
}

void trace_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(format, arguments);
}

void log_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(format, arguments);
}
