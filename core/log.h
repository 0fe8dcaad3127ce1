/* Messages on standard error. Any thread may log. Control characters other than line breaks are
 * escaped, because messages quote input. */
#ifndef CORE_LOG_H
#define CORE_LOG_H

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs an error and exits with status 1, for limits that leave no way to go on. */
[[noreturn]] void log_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
