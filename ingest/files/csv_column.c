#include "ingest/files/csv_column.h"

#include "core/instant.h"
#include "core/scan.h"
#include "ingest/files/plain.h"
#include "ingest/files/split_kernel.h"

/* What makes a field plain for one column. */
struct rules {
    enum type_id type;
    const struct spelling *spelling;
    char mark;
    size_t scale;
    uint64_t max; /* of an integer, or of a decimal's scaled digits */

    /* Neighbouring rows tend to share their day. */
    char last_date[10];
    int64_t last_days;
};

static struct rules rules_for(const struct spelling *spelling, struct type type)
{
    struct rules rules = {.type = type.id, .spelling = spelling, .mark = '.', .max = INT64_MAX};
    memcpy(rules.last_date, "1970-01-01", sizeof rules.last_date);
    if (spelling->decimal_mark)
        rules.mark = spelling->decimal_mark;
    if (type.id == TYPE_DECIMAL) {
        rules.scale = type.scale;
        rules.max = (uint64_t)plain_power_of_ten(type.precision) - 1;
    } else if (type.id == TYPE_TINYINT) {
        rules.max = INT8_MAX;
    } else if (type.id == TYPE_SMALLINT) {
        rules.max = INT16_MAX;
    } else if (type.id == TYPE_INTEGER) {
        rules.max = INT32_MAX;
    }
    return rules;
}

/* Converts fields of one to eight digits, and gives the others -1. Returns whether there are any
 * others. Written without branches, so that the compiler can vectorise it. */
VECTORISED static bool convert_short_integers_from(size_t first,
                                                   const struct column_fields *restrict fields,
                                                   uint64_t max, int64_t *restrict out)
{
    const size_t count = fields->count;
    uint64_t all = 0;
    for (size_t row = first; row < count; row++) {
        const uint64_t span = plain_word((const char *)&fields->spans[row]);
        const uint64_t length = ((span >> 32) - span - 1) & UINT32_MAX;
        const uint64_t digits = plain_digits(fields->tails[row], length);
        const uint64_t number = plain_join(digits);
        const uint64_t faults = plain_non_digits(digits) | (length - 1) >> 3 | (max - number) >> 63;
        const uint64_t value = number | -((faults | -faults) >> 63);
        out[row] = (int64_t)value;
        all |= value;
    }
    return all >> 63;
}

#ifdef __x86_64__
/* The same for the first `count` rows, a multiple of 8. Compilers do not find the multiply-adds,
 * which more than halve the time. */
WITH_AVX512 static bool convert_short_integers_avx512(size_t count,
                                                      const struct column_fields *fields,
                                                      uint64_t max, int64_t *out)
{
    const __m512i ones = _mm512_set1_epi64(-1);
    __m512i all = _mm512_setzero_si512();
    for (size_t row = 0; row < count; row += 8) {
        /* 8 - length, as an unsigned 32-bit number */
        const __m512i spans = _mm512_loadu_si512(&fields->spans[row]);
        const __m512i spare = _mm512_maskz_sub_epi32(
            0x5555, _mm512_add_epi32(spans, _mm512_set1_epi32(9)), _mm512_srli_epi64(spans, 32));
        const __m512i digits = (_mm512_loadu_si512(&fields->tails[row]) ^ _mm512_set1_epi8('0')) &
                               _mm512_sllv_epi64(ones, _mm512_slli_epi64(spare, 3));

        const __m512i pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10));
        const __m512i fours = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 100));
        const __m512i numbers =
            _mm512_mul_epu32(fours, _mm512_set1_epi64(10000)) + _mm512_srli_epi64(fours, 32);

        const __m512i faults =
            _mm512_subs_epu8(digits, _mm512_set1_epi8(9)) | (spare & _mm512_set1_epi64(~7));
        const __mmask8 good = _mm512_mask_cmple_epu64_mask(
            _mm512_testn_epi64_mask(faults, faults), numbers, _mm512_set1_epi64((int64_t)max));
        const __m512i values = _mm512_mask_mov_epi64(ones, good, numbers);
        _mm512_storeu_si512(&out[row], values);
        all |= values;
    }
    return _mm512_reduce_or_epi64(all) < 0;
}
#endif

static bool convert_short_integers(const struct column_fields *fields, uint64_t max, int64_t *out)
{
    size_t done = 0;
    bool has_others = false;
#ifdef __x86_64__
    if (fields->kernel == SPLIT_AVX512) {
        done = fields->count / 8 * 8;
        has_others = convert_short_integers_avx512(done, fields, max, out);
    }
#endif
    return convert_short_integers_from(done, fields, max, out) || has_others;
}

/* Makes empty fields NULL and 0. Returns whether any -1 is left. */
VECTORISED static bool mark_empty_integers(const struct column_fields *restrict fields,
                                           int64_t *restrict values, uint8_t *restrict missing,
                                           bool *has_missing)
{
    const size_t count = fields->count;
    int64_t all = 0;
    uint8_t any = 0;
    for (size_t row = 0; row < count; row++) {
        const bool is_empty = fields->spans[row].end - fields->spans[row].before == 1;
        missing[row] = is_empty ? MISSING_NULL : 0;
        any |= missing[row];
        values[row] += is_empty;
        all |= values[row];
    }
    *has_missing = any;
    return all < 0;
}

static ALWAYS_INLINE bool convert_exact(struct text text, const struct rules *rules, int64_t *out)
{
    struct plain_number number;
    uint64_t scaled;
    if (!plain_number(text, rules->mark, &number) || number.places > rules->scale ||
        __builtin_mul_overflow(number.digits, plain_power_of_ten(rules->scale - number.places),
                               &scaled) ||
        scaled > rules->max)
        return false;
    *out = number.negative ? -(int64_t)scaled : (int64_t)scaled;
    return true;
}

/* One division of two exact numbers rounds correctly. */
static ALWAYS_INLINE bool convert_real(struct text text, const struct rules *rules, double *out)
{
    struct plain_number number;
    if (!plain_number(text, rules->mark, &number) ||
        number.digits >> (rules->type == TYPE_FLOAT ? 24 : 53))
        return false;
    const int64_t digits = (int64_t)number.digits, divisor = plain_power_of_ten(number.places);
    const double real = rules->type == TYPE_FLOAT ? (float)digits / (float)divisor
                                                  : (double)digits / (double)divisor;
    *out = number.negative ? -real : real;
    return true;
}

static ALWAYS_INLINE bool convert_date(const char *bytes, struct rules *rules, int64_t *out)
{
    if (memcmp(bytes, rules->last_date, sizeof rules->last_date) != 0) {
        if (!plain_date(bytes, &rules->last_days))
            return false;
        memcpy(rules->last_date, bytes, sizeof rules->last_date);
    }
    *out = rules->last_days;
    return true;
}

static ALWAYS_INLINE bool convert_iso(enum type_id kind, struct text text, struct rules *rules,
                                      int64_t *out)
{
    if (kind == TYPE_TIME)
        return text.length == 8 && plain_time(text.bytes, out);
    if (kind == TYPE_DATE)
        return text.length == 10 && convert_date(text.bytes, rules, out);

    int64_t days, micros;
    if (text.length != 19 || (text.bytes[10] != ' ' && text.bytes[10] != 'T') ||
        !convert_date(text.bytes, rules, &days) || !plain_time(text.bytes + 11, &micros))
        return false;
    *out = timestamp_from_reading(kind, rules->spelling->zone, days * MICROS_PER_DAY + micros);
    return true;
}

/* Whole files spell their times in other ways than ISO's, so those get a short cut too. */
static ALWAYS_INLINE bool convert_temporal(enum type_id kind, struct text text, struct rules *rules,
                                           int64_t *out)
{
    const struct spelling *spelling = rules->spelling;
    if (kind == TYPE_TIME || !spelling->date_format) {
        uint64_t number;
        if (convert_iso(kind, text, rules, out))
            return true;
        if (kind != TYPE_TIME && plain_unsigned(text, &number) && number <= INT64_MAX)
            return !loose_temporal_number((int64_t)number, kind, spelling, out);
    }
    return text.length > 0 && is_digit(text.bytes[0]) && !loose_temporal(text, kind, spelling, out);
}

static ALWAYS_INLINE bool convert_plain(enum type_id kind, struct text text, struct rules *rules,
                                        struct vector *out, size_t row)
{
    switch (kind) {
    case TYPE_INTEGER:
        return out->integers[row] >= 0 || convert_exact(text, rules, &out->integers[row]);
    case TYPE_DECIMAL:
        return convert_exact(text, rules, &out->integers[row]);
    case TYPE_DOUBLE:
        return convert_real(text, rules, &out->reals[row]);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return convert_temporal(kind, text, rules, &out->integers[row]);
    default:
        return false;
    }
}

/* `kind` is a constant, so that each caller gets a loop of its own. */
static ALWAYS_INLINE size_t convert_each(enum type_id kind, const struct column_fields *fields,
                                         struct rules rules, struct vector *out, uint16_t *unusual)
{
    size_t count = 0;
    for (size_t row = 0; row < fields->count; row++) {
        if (!convert_plain(kind, span_text(fields->bytes, fields->spans[row]), &rules, out, row))
            unusual[count++] = (uint16_t)row;
    }
    return count;
}

static size_t convert_integers(const struct column *column, const struct column_fields *fields,
                               struct rules rules, struct vector *out, uint16_t *unusual)
{
    if (!convert_short_integers(fields, rules.max, out->integers))
        return 0;
    if (!column->not_null &&
        !mark_empty_integers(fields, out->integers, out->missing, &out->has_missing))
        return 0;
    return convert_each(TYPE_INTEGER, fields, rules, out, unusual);
}

static size_t convert_texts(const struct column *column, const char *null,
                            const struct column_fields *fields, struct vector *out,
                            uint16_t *unusual)
{
    const size_t null_length = null ? strlen(null) : 0;
    const bool has_doubled_quotes = fields->has_doubled_quotes;
    struct text *texts = out->texts;
    size_t count = 0;
    for (size_t row = 0; row < fields->count; row++) {
        const struct text text = span_text(fields->bytes, fields->spans[row]);
        texts[row] = text;
        if (text.length > 0 && text.length != null_length && !has_doubled_quotes)
            continue;
        const bool spells_null =
            text.length == 0 || text_equal(text, (struct text){null, null_length});
        if (column_field_is_quoted(fields, row)) {
            if (spells_null || memchr(text.bytes, fields->quote, text.length) ||
                (fields->has_backslashes && memchr(text.bytes, '\\', text.length)))
                unusual[count++] = (uint16_t)row;
        } else if (spells_null) {
            if (column->not_null)
                unusual[count++] = (uint16_t)row;
            vector_set_missing(out, row, MISSING_NULL);
        }
    }
    return count;
}

/* Such as null = '-1'. */
static bool has_numeric_null(const struct text_options *options)
{
    return options->null && is_digit(options->null[options->null[0] == '-']);
}

/* A plus is never plain, so only zeros are looked for. */
static bool has_leading_zeros(const struct column_fields *fields)
{
    bool found = false;
    for (size_t row = 0; row < fields->count; row++) {
        const char *start = fields->bytes + span_start(fields->spans[row]);
        found |= (start[0] == '0') & ((unsigned char)(start[1] - '0') <= 9);
    }
    return found;
}

static bool is_point_or_thousands(struct text text)
{
    scan_byte(&text, '-');
    return text.length >= 5 && text.length <= 7 && text.bytes[text.length - 4] == '.' &&
           text.bytes[0] != '0';
}

/* As 261,96 does, and 1.000.000 too. */
static bool implies_decimal_comma(struct text text)
{
    const char *comma = memchr(text.bytes, ',', text.length);
    if (!comma)
        return memchr(text.bytes, '.', text.length) != memrchr(text.bytes, '.', text.length);
    const size_t after = text.length - (size_t)(comma - text.bytes) - 1;
    return !memchr(comma + 1, '.', after) && !memchr(comma + 1, ',', after);
}

unsigned csv_column_marks(const struct column_fields *fields, const uint16_t *unusual,
                          size_t unusual_count)
{
    unsigned marks = 0;
    for (size_t row = 0; !marks && row < fields->count; row++) {
        if ((char)(fields->tails[row] >> 32) == '.' &&
            is_point_or_thousands(span_text(fields->bytes, fields->spans[row])))
            marks = MARKS_POINT_OR_THOUSANDS;
    }
    for (size_t i = 0; i < unusual_count; i++) {
        const struct text text = text_trim(span_text(fields->bytes, fields->spans[unusual[i]]));
        marks |= implies_decimal_comma(text) ? MARKS_DECIMAL_COMMA : 0;
        marks |= is_point_or_thousands(text) ? MARKS_POINT_OR_THOUSANDS : 0;
    }
    return marks;
}

bool csv_column_is_ignored(const struct column *column)
{
    return column->generated ||
           (!column->needed && !column->not_null && column->type.id == TYPE_TEXT);
}

size_t csv_column_convert(const struct table_schema *table, size_t column,
                          const struct spelling *spelling, const struct column_fields *fields,
                          struct vector *out, uint16_t unusual[BATCH_ROWS])
{
    const struct column *declared = &table->columns[column];
    const struct type type = declared->type;
    vector_clear_missing(out);
    if (type.id == TYPE_TEXT && !(declared->masked && declared->needed))
        return convert_texts(declared, table->text.null, fields, out, unusual);
    if (storage_size(out->storage) != 8 || has_numeric_null(&table->text) ||
        (spelling->refuses_codes && type_is_number(type) && has_leading_zeros(fields)))
        return convert_each(TYPE_NULL, fields, (struct rules){0}, out, unusual);

    const struct rules rules = rules_for(spelling, type);
    if (type_is_integer(type))
        return convert_integers(declared, fields, rules, out, unusual);
    switch (type.id) {
    case TYPE_DECIMAL:
        return convert_each(TYPE_DECIMAL, fields, rules, out, unusual);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return convert_each(TYPE_DOUBLE, fields, rules, out, unusual);
    case TYPE_DATE:
        return convert_each(TYPE_DATE, fields, rules, out, unusual);
    case TYPE_TIME:
        return convert_each(TYPE_TIME, fields, rules, out, unusual);
    case TYPE_TIMESTAMP:
        return convert_each(TYPE_TIMESTAMP, fields, rules, out, unusual);
    case TYPE_TIMESTAMPTZ:
        return convert_each(TYPE_TIMESTAMPTZ, fields, rules, out, unusual);
    default:
        return convert_each(TYPE_NULL, fields, rules, out, unusual);
    }
}
