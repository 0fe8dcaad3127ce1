/* Both notations compile to the same steps. */
#include "core/time_pattern.h"

#include "core/scan.h"

enum { LETTER_COUNT = 128 };

static const struct time_step STRFTIME_STEPS[LETTER_COUNT] = {
    ['Y'] = {.field = FIELD_YEAR, .width = 4},
    ['y'] = {.field = FIELD_YEAR_OF_CENTURY, .width = 2},
    ['G'] = {.field = FIELD_ISO_YEAR, .width = 4},
    ['m'] = {.field = FIELD_MONTH, .width = 2},
    ['b'] = {.field = FIELD_MONTH_NAME, .width = 3},
    ['h'] = {.field = FIELD_MONTH_NAME, .width = 3},
    ['B'] = {.field = FIELD_MONTH_NAME},
    ['V'] = {.field = FIELD_ISO_WEEK, .width = 2},
    ['U'] = {.field = FIELD_SUNDAY_WEEK, .width = 2},
    ['W'] = {.field = FIELD_MONDAY_WEEK, .width = 2},
    ['j'] = {.field = FIELD_DAY_OF_YEAR, .width = 3},
    ['d'] = {.field = FIELD_DAY, .width = 2},
    ['w'] = {.field = FIELD_WEEKDAY, .width = 1},
    ['u'] = {.field = FIELD_ISO_WEEKDAY, .width = 1},
    ['a'] = {.field = FIELD_WEEKDAY_NAME, .width = 3},
    ['A'] = {.field = FIELD_WEEKDAY_NAME},
    ['H'] = {.field = FIELD_HOUR, .width = 2},
    ['I'] = {.field = FIELD_HOUR_OF_12, .width = 2},
    ['p'] = {.field = FIELD_MERIDIEM},
    ['M'] = {.field = FIELD_MINUTE, .width = 2},
    ['S'] = {.field = FIELD_SECOND, .width = 2},
    ['g'] = {.field = FIELD_FRACTION, .width = 3},
    ['f'] = {.field = FIELD_FRACTION, .width = 6},
    ['n'] = {.field = FIELD_FRACTION, .width = 9},
    ['z'] = {.field = FIELD_OFFSET, .width = OFFSET_SHORTEST},
    ['Z'] = {.field = FIELD_ZONE_NAME},
};

static const char *const STRFTIME_SHORTHANDS[LETTER_COUNT] = {
    ['c'] = "%Y-%m-%d %H:%M:%S", ['x'] = "%Y-%m-%d", ['F'] = "%Y-%m-%d",
    ['X'] = "%H:%M:%S",          ['T'] = "%H:%M:%S",
};

static const enum time_field HIVE_FIELDS[LETTER_COUNT] = {
    ['y'] = FIELD_YEAR,        ['Q'] = FIELD_QUARTER,      ['M'] = FIELD_MONTH,
    ['L'] = FIELD_MONTH,       ['D'] = FIELD_DAY_OF_YEAR,  ['d'] = FIELD_DAY,
    ['u'] = FIELD_ISO_WEEKDAY, ['E'] = FIELD_WEEKDAY_NAME, ['H'] = FIELD_HOUR,
    ['h'] = FIELD_HOUR_OF_12,  ['a'] = FIELD_MERIDIEM,     ['m'] = FIELD_MINUTE,
    ['s'] = FIELD_SECOND,      ['S'] = FIELD_FRACTION,     ['Z'] = FIELD_OFFSET,
    ['X'] = FIELD_OFFSET,
};

static void add_step(struct arena *arena, struct time_pattern *pattern, struct time_step step)
{
    pattern->steps = arena_extend(arena, pattern->steps, pattern->step_count, sizeof step);
    pattern->steps[pattern->step_count++] = step;
}

static void add_literal(struct arena *arena, struct time_pattern *pattern, char byte)
{
    add_step(arena, pattern, (struct time_step){.field = FIELD_LITERAL, .literal = byte});
}

static bool compile_strftime(struct arena *arena, struct time_pattern *pattern, struct text source,
                             struct error *error)
{
    while (source.length > 0) {
        char byte = *scan_take(&source, 1).bytes;
        if (byte != '%' || scan_byte(&source, '%')) {
            add_literal(arena, pattern, byte);
            continue;
        }

        bool is_unpadded = scan_byte(&source, '-');
        int letter = scan_peek(&source);
        if (!is_letter(letter))
            return error_set(
                error,
                "a %% in a date pattern needs a letter after it; write %%%% for a percent sign");
        scan_take(&source, 1);
        struct time_step step = STRFTIME_STEPS[letter];
        if (is_unpadded && !strchr("ymjdHIMS", letter))
            return error_set(error, "%%-%c is not a date field; write %%%c", letter, letter);
        if (is_unpadded)
            step.width = 1;

        if (STRFTIME_SHORTHANDS[letter])
            compile_strftime(arena, pattern, text_of(STRFTIME_SHORTHANDS[letter]), error);
        else if (step.field != FIELD_LITERAL)
            add_step(arena, pattern, step);
        else
            return error_set(
                error,
                "%%%c is not a date field; write a pattern such as '%%Y-%%m-%%d %%H:%%M:%%S'",
                letter);
    }
    return true;
}

/* How often a letter repeats gives its width, and sometimes its meaning. */
static struct time_step hive_step(int letter, unsigned count)
{
    struct time_step step = {.field = HIVE_FIELDS[letter], .width = count};
    if (step.field == FIELD_YEAR && count == 2)
        step.field = FIELD_YEAR_OF_CENTURY;
    if (step.field == FIELD_MONTH && count >= 3)
        step.field = FIELD_MONTH_NAME;
    if (step.field == FIELD_MONTH_NAME || step.field == FIELD_WEEKDAY_NAME)
        step.width = count > 3 ? 0 : 3;
    if (step.field == FIELD_MERIDIEM)
        step.width = 0;
    if (letter == 'Z')
        step.width = OFFSET_COMPACT;
    return step;
}

static bool refuse_hive_letter(int letter, struct error *error)
{
    if (letter == 'Y' || letter == 'w')
        return error_set(error,
                         "%c in a date pattern counts weeks, which Hive starts by locale; write "
                         "yyyy for the year, or strftime(x, '%%G-%%V') for ISO weeks",
                         letter);
    return error_set(error,
                     "%c is not a date field; write a pattern such as 'yyyy-MM-dd HH:mm:ss', with "
                     "other letters in single quotes",
                     letter);
}

static bool compile_hive(struct arena *arena, struct time_pattern *pattern, struct text source,
                         struct error *error)
{
    bool is_quoted = false;
    while (source.length > 0) {
        char byte = *scan_take(&source, 1).bytes;
        if (byte == '\'' && !scan_byte(&source, '\'')) {
            is_quoted = !is_quoted;
        } else if (!is_quoted && byte == '%' && is_letter(scan_peek(&source))) {
            return error_set(error, "this function takes a pattern such as 'yyyy-MM-dd'; for one "
                                    "with %%, write strftime or strptime");
        } else if (is_quoted || !is_letter(byte)) {
            add_literal(arena, pattern, byte);
        } else {
            unsigned count = 1;
            while (scan_byte(&source, byte))
                count++;
            struct time_step step = hive_step(byte, count);
            if (step.field == FIELD_LITERAL || step.width > 9)
                return refuse_hive_letter(byte, error);
            add_step(arena, pattern, step);
        }
    }
    return !is_quoted || error_set(error, "a quote in the date pattern is never closed");
}

const struct time_pattern *time_pattern_compile(struct arena *arena, struct text source,
                                                enum time_notation notation, struct error *error)
{
    if (source.length > TIME_PATTERN_LENGTH_MAX) {
        error_set(error, "a date pattern may have at most %d bytes", TIME_PATTERN_LENGTH_MAX);
        return NULL;
    }
    struct time_pattern *pattern = arena_array(arena, 1, sizeof *pattern);
    pattern->notation = notation;
    bool compiled = notation == NOTATION_HIVE ? compile_hive(arena, pattern, source, error)
                                              : compile_strftime(arena, pattern, source, error);
    return compiled ? pattern : NULL;
}

bool time_pattern_has(const struct time_pattern *pattern, enum time_field field)
{
    for (size_t i = 0; i < pattern->step_count; i++)
        if (pattern->steps[i].field == field)
            return true;
    return false;
}
