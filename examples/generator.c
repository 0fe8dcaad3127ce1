#include "examples/generator.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

static uint64_t random_state;

static uint64_t parse_number(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (end == text || *end != '\0')
        errx(2, "'%s' is not a whole number", text);
    return number;
}

struct request request_parse(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: %s DIR ROWS SEED", argv[0]);
    struct request request = {
        .directory = argv[1],
        .rows = parse_number(argv[2]),
        .seed = scramble(parse_number(argv[3]) + 1),
    };
    if (request.rows == 0 || request.rows > UINT32_MAX)
        errx(2, "ROWS must be from 1 to %" PRIu32, UINT32_MAX);
    if (mkdir(request.directory, 0777) != 0 && errno != EEXIST)
        err(1, "%s", request.directory);
    random_state = request.seed;
    return request;
}

/* This and random_bits() are SplitMix64. */
uint64_t scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static uint64_t random_bits(void)
{
    random_state += UINT64_C(0x9e3779b97f4a7c15);
    return scramble(random_state);
}

uint32_t random_below(uint64_t limit)
{
    return (uint32_t)(random_bits() % limit);
}

double random_uniform(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}

double random_normal(void)
{
    double radius = sqrt(-2 * log(1 - random_uniform()));
    return radius * cos(2 * M_PI * random_uniform());
}

bool random_chance(double probability)
{
    return random_uniform() < probability;
}

uint32_t random_zipf(uint32_t count, double offset)
{
    uint32_t rank = (uint32_t)(offset * pow(1 + count / offset, random_uniform()) - offset);
    return rank < count ? rank : count - 1;
}

unsigned random_share(const double *shares, size_t count)
{
    double rest = random_uniform();
    unsigned index = 0;
    while (index + 1 < count && rest >= shares[index])
        rest -= shares[index++];
    return index;
}

struct sheet sheet_create(const struct request *request, const char *name, char delimiter)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", request->directory, name);
    FILE *file = fopen(path, "w");
    if (!file)
        err(1, "%s", path);
    return (struct sheet){.file = file, .name = name, .delimiter = delimiter};
}

void sheet_close(struct sheet *sheet)
{
    bool failed = ferror(sheet->file);
    if (fclose(sheet->file) != 0 || failed)
        err(1, "cannot write %s", sheet->name);
}

void sheet_empty(struct sheet *sheet)
{
    if (sheet->in_row)
        putc_unlocked(sheet->delimiter, sheet->file);
    sheet->in_row = true;
}

void sheet_format(struct sheet *sheet, const char *format, ...)
{
    sheet_empty(sheet);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(sheet->file, format, arguments);
    va_end(arguments);
}

void sheet_text(struct sheet *sheet, const char *text)
{
    sheet_empty(sheet);
    fputs(text, sheet->file);
}

void sheet_number(struct sheet *sheet, uint64_t number)
{
    sheet_format(sheet, "%" PRIu64, number);
}

void sheet_date(struct sheet *sheet, time_t when)
{
    char text[32];
    struct tm parts;
    strftime(text, sizeof text, "%F", gmtime_r(&when, &parts));
    sheet_text(sheet, text);
}

void sheet_timestamp(struct sheet *sheet, time_t when)
{
    sheet_date(sheet, when);
    int second = (int)(when % SECONDS_PER_DAY);
    fprintf(sheet->file, " %02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60);
}

void sheet_end_row(struct sheet *sheet)
{
    putc_unlocked('\n', sheet->file);
    sheet->in_row = false;
}

void sheet_header(struct sheet *sheet, const char *names)
{
    sheet_text(sheet, names);
    sheet_end_row(sheet);
}

time_t midnight_of(int year, int month, int day)
{
    return timegm(&(struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day});
}
