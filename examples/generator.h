/* What the data generators share: their command line, seeded randomness and delimited files.
 * These are small programs, so any failure prints its cause and exits.
 *
 * C leaves the order of a call's arguments open. Draw at most once in each, so that a seed gives
 * the same files under every compiler. */
#ifndef EXAMPLES_GENERATOR_H
#define EXAMPLES_GENERATOR_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum { SECONDS_PER_DAY = 86400 };

struct request {
    const char *directory;
    size_t rows;   /* of the largest table; the others follow from it */
    uint64_t seed; /* already scrambled */
};

/* Reads `DIR ROWS SEED`, creates the directory and seeds the random functions. */
struct request request_parse(int argc, char **argv);

/* A fixed scrambling of all 64 bits, for traits that must follow from an id. */
uint64_t scramble(uint64_t x);

uint32_t random_below(uint64_t limit);
double random_uniform(void); /* in [0, 1) */
double random_normal(void);
bool random_chance(double probability);

/* A rank in [0, count) with density proportional to 1 / (rank + offset). */
uint32_t random_zipf(uint32_t count, double offset);

/* An index into `shares`, which sum to 1. */
unsigned random_share(const double *shares, size_t count);

/* An element of the array. Earlier ones are likelier. */
#define RANDOM_ITEM(array) ((array)[random_zipf(LENGTH(array), 3)])

/* A delimited file being written. Fields are not quoted. */
struct sheet {
    FILE *file;
    const char *name;
    char delimiter;
    bool in_row;
};

struct sheet sheet_create(const struct request *request, const char *name, char delimiter);
void sheet_close(struct sheet *sheet);

/* Each of these writes one field. */
__attribute__((format(printf, 2, 3))) void sheet_format(struct sheet *sheet, const char *format,
                                                        ...);
void sheet_text(struct sheet *sheet, const char *text);
void sheet_number(struct sheet *sheet, uint64_t number);
void sheet_empty(struct sheet *sheet);
void sheet_date(struct sheet *sheet, time_t when);
void sheet_timestamp(struct sheet *sheet, time_t when);

void sheet_end_row(struct sheet *sheet);
void sheet_header(struct sheet *sheet, const char *names);

/* Midnight, in UTC. */
time_t midnight_of(int year, int month, int day);

#endif
