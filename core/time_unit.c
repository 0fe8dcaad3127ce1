#include "core/time_unit.h"

#include "core/memory.h"

enum { SPELLINGS_MAX = 7 };

static const struct {
    struct interval length;
    const char *spellings[SPELLINGS_MAX];
} UNITS[] = {
    [UNIT_MICROSECOND] = {{.micros = 1},
                          {"microsecond", "microseconds", "us", "usec", "usecs", "usecond",
                           "useconds"}},
    [UNIT_MILLISECOND] = {{.micros = 1000},
                          {"millisecond", "milliseconds", "ms", "msec", "msecs", "msecond",
                           "mseconds"}},
    [UNIT_SECOND] = {{.micros = MICROS_PER_SECOND}, {"second", "seconds", "s", "sec", "secs"}},
    [UNIT_MINUTE] = {{.micros = MICROS_PER_MINUTE}, {"minute", "minutes", "m", "min", "mins"}},
    [UNIT_HOUR] = {{.micros = MICROS_PER_HOUR}, {"hour", "hours", "h", "hr", "hrs"}},
    [UNIT_DAY] = {{.days = 1}, {"day", "days", "d", "dayofmonth"}},
    [UNIT_WEEK] = {{.days = 7}, {"week", "weeks", "w", "weekofyear"}},
    [UNIT_MONTH] = {{.months = 1}, {"month", "months", "mon", "mons"}},
    [UNIT_QUARTER] = {{.months = 3}, {"quarter", "quarters"}},
    [UNIT_YEAR] = {{.months = 12}, {"year", "years", "y", "yr", "yrs"}},
    [UNIT_DECADE] = {{.months = 120}, {"decade", "decades", "dec", "decs"}},
    [UNIT_CENTURY] = {{.months = 1200}, {"century", "centuries", "cent", "c"}},
    [UNIT_MILLENNIUM] = {{.months = 12000},
                         {"millennium", "millennia", "millenniums", "mil", "mils"}},
    [UNIT_DAY_OF_WEEK] = {.spellings = {"dayofweek", "dow", "weekday"}},
    [UNIT_ISO_DAY_OF_WEEK] = {.spellings = {"isodow"}},
    [UNIT_DAY_OF_YEAR] = {.spellings = {"dayofyear", "doy"}},
    [UNIT_ISO_YEAR] = {{.months = 12}, {"isoyear"}},
    [UNIT_YEAR_WEEK] = {.spellings = {"yearweek"}},
    [UNIT_ERA] = {.spellings = {"era"}},
    [UNIT_EPOCH] = {.spellings = {"epoch"}},
};

bool time_unit_find(struct text name, enum time_unit *out)
{
    for (size_t unit = 0; unit < COUNT_OF(UNITS); unit++) {
        for (size_t i = 0; i < SPELLINGS_MAX && UNITS[unit].spellings[i]; i++) {
            if (text_equal_nocase(name, text_of(UNITS[unit].spellings[i]))) {
                *out = (enum time_unit)unit;
                return true;
            }
        }
    }
    return false;
}

const char *time_unit_name(enum time_unit unit)
{
    return UNITS[unit].spellings[0];
}

struct interval time_unit_length(enum time_unit unit)
{
    return UNITS[unit].length;
}

bool interval_accumulate(struct interval *sum, struct interval step, int64_t count)
{
    return !__builtin_add_overflow(sum->months, (int128)step.months * count, &sum->months) &&
           !__builtin_add_overflow(sum->days, (int128)step.days * count, &sum->days) &&
           !__builtin_add_overflow(sum->micros, (int128)step.micros * count, &sum->micros) &&
           interval_is_valid(*sum);
}
