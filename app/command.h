/* A command is declared once, as a table that drives parsing and --help. */
#ifndef APP_COMMAND_H
#define APP_COMMAND_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "core/error.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

struct flag {
    const char *name;  /* "view" is --view; a single letter takes one dash */
    const char *value; /* what it takes, such as "URL"; NULL for a switch */
    const char *help;
    const char *variable; /* an environment variable that stands in for it, or NULL */
    const char *fallback; /* the default, or NULL */
};

/* Flags that several commands share. */
#define FLAG_REDIS {"redis", "URL", "the Redis server", "TALLY_REDIS", "redis://localhost:6379"}
#define FLAG_BROKERS {"brokers", "LIST", "the Kafka brokers", "TALLY_BROKERS", "localhost:9092"}
#define FLAG_PIPELINE {"pipeline", "NAME", "the pipeline's name in Redis and Kafka", NULL, NULL}
#define FLAG_FORMAT {"format", "FORMAT", "table, csv or json (one object a line)", NULL, "table"}

struct arguments {
    const struct command *command;
    const char **operands; /* what is not a flag */
    size_t operand_count;
    struct given_flag *given;
    size_t given_count;
};

struct command {
    const char *name;
    const char *operands; /* for the usage line; NULL if it takes none */
    size_t operands_min, operands_max;
    const char *summary;      /* one line */
    const char *details;      /* paragraphs, or NULL */
    const struct flag *flags; /* ends with a NULL name */
    const char *examples;

    /* An error is shown unless its message is empty, and its kind decides the exit status. */
    bool (*run)(const struct arguments *arguments, struct error *error);
};

/* Runs the command or prints its help. argv[0] is its name. Call this once in a process. */
enum exit_status command_main(const struct command *command, int argc, char **argv);

/* Whether the flag was on the command line. */
bool flag_given(const struct arguments *arguments, const char *name);

/* The last value given, else its variable's, else its default, else NULL. */
const char *flag_text(const struct arguments *arguments, const char *name);

/* The values of a flag that may be repeated, in turn, then NULL. */
const char *flag_nth(const struct arguments *arguments, const char *name, size_t index);

/* These leave `*out` alone when the flag has no value. A failure is ERROR_USAGE. */
bool flag_integer(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
                  int64_t *out, struct error *error);
/* Above 0. */
bool flag_number(const struct arguments *arguments, const char *name, double *out,
                 struct error *error);
/* "250ms", "2s", "5m" or "1h". */
bool flag_seconds(const struct arguments *arguments, const char *name, double *out,
                  struct error *error);
/* "512M", "4GB" or a number of bytes. */
bool flag_bytes(const struct arguments *arguments, const char *name, uint64_t *out,
                struct error *error);

#endif
