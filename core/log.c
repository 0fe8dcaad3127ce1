#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Nothing here allocates, since running out of memory is logged too. */
enum { MESSAGE_MAX = 4096, ESCAPE_LENGTH = 4 };

/* C0 controls, DEL, and either byte of a C1 control in UTF-8. */
static bool is_control(const unsigned char *message, size_t at)
{
    unsigned char byte = message[at];
    if (byte == 0xc2)
        return message[at + 1] >= 0x80 && message[at + 1] < 0xa0;
    if (byte >= 0x80 && byte < 0xa0)
        return at > 0 && message[at - 1] == 0xc2;
    return (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f;
}

__attribute__((format(printf, 2, 0))) static void log_line(const char *label, const char *format,
                                                           va_list args)
{
    unsigned char message[MESSAGE_MAX];
    vsnprintf((char *)message, sizeof message, format, args);

    char escaped[MESSAGE_MAX * ESCAPE_LENGTH];
    size_t length = 0;
    for (size_t i = 0; message[i]; i++) {
        if (is_control(message, i))
            length += (size_t)snprintf(escaped + length, ESCAPE_LENGTH + 1, "\\x%02x", message[i]);
        else
            escaped[length++] = (char)message[i];
    }
    const char *erase_progress = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    fprintf(stderr, "%stally: %s%.*s\n", erase_progress, label, (int)length, escaped);
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("warning: ", format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("error: ", format, args);
    va_end(args);
}

[[noreturn]] void log_fatal(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("error: ", format, args);
    va_end(args);
    _exit(1); /* other threads are running, so exit handlers are not safe */
}
