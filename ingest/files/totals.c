#include "ingest/files/totals.h"

#include <math.h>
#include <pthread.h>
#include <sys/param.h>

#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"

enum {
    FIELDS_MAX = 64,     /* whose emptiness and sums are looked at */
    USUAL_ROWS = 16,     /* show which fields are always filled */
    JUDGED_ROWS_MAX = 9, /* of each label */
};

static const struct {
    const char *text;
    enum totals_label label;
} WORDS[] = {
    {"grand total", LABEL_CERTAIN},
    {"subtotals", LABEL_CERTAIN},
    {"subtotal", LABEL_CERTAIN},
    {"sub-total", LABEL_CERTAIN},
    {"sub total", LABEL_CERTAIN},
    {"sous-total", LABEL_CERTAIN},
    {"subtotale", LABEL_CERTAIN},
    {"subtotaal", LABEL_CERTAIN},
    {"total général", LABEL_CERTAIN},
    {"total general", LABEL_CERTAIN},
    {"zwischensumme", LABEL_CERTAIN},
    {"gesamtsumme", LABEL_CERTAIN},
    {"gesamtergebnis", LABEL_CERTAIN},
    {"合计", LABEL_CERTAIN},
    {"总计", LABEL_CERTAIN},
    {"小计", LABEL_CERTAIN},
    {"合計", LABEL_CERTAIN},
    {"總計", LABEL_CERTAIN},
    {"総計", LABEL_CERTAIN},
    {"小計", LABEL_CERTAIN},
    {"totals", LABEL_BARE},
    {"total", LABEL_BARE},
    {"totale", LABEL_BARE},
    {"totaal", LABEL_BARE},
    {"sum", LABEL_BARE},
    {"summe", LABEL_BARE},
    {"gesamt", LABEL_BARE},
    {"ergebnis", LABEL_BARE},
    {"汇总", LABEL_BARE},
    {"集計", LABEL_BARE},
    {"Итого", LABEL_BARE},
};

const char *totals_word(size_t index)
{
    return index < COUNT_OF(WORDS) ? WORDS[index].text : NULL;
}

static struct totals_filter word_filter;

static void fill_filter(void)
{
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        const char *word = WORDS[i].text;
        word_filter.passes[totals_filter_slot(word)] = true;
        word_filter.passes[totals_filter_slot(word + strlen(word) - 3)] = true;
    }
}

const struct totals_filter *totals_filter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_filter);
    return &word_filter;
}

/* Chinese needs no space between words. */
static bool parts_words(struct text word, char neighbour)
{
    return !is_letter(word.bytes[0]) || neighbour == ' ' || neighbour == ':';
}

static enum totals_label label_of_field(struct text field)
{
    if (text_ends_with(field, text_of(":")))
        field = text_trim(text_before(field, field.length - 1));
    else if (text_ends_with(field, text_of("：")))
        field.length -= strlen("：");

    enum totals_label found = LABEL_NONE;
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        const struct text word = text_of(WORDS[i].text);
        if (field.length < word.length)
            continue;
        const size_t rest = field.length - word.length;
        const bool starts = text_equal_nocase(text_before(field, word.length), word);
        const bool ends = text_equal_nocase(text_after(field, rest), word);
        if (starts && rest == 0)
            return WORDS[i].label;
        if (starts && WORDS[i].label == LABEL_CERTAIN && strchr(" :", field.bytes[word.length]))
            return LABEL_CERTAIN;
        if ((starts && parts_words(word, field.bytes[word.length])) ||
            (ends && parts_words(word, field.bytes[rest - 1])))
            found = LABEL_QUALIFIED;
    }
    return found;
}

static bool scan_ornament(struct text *in)
{
    static const char *const ORNAMENTS[] = {" ", "'", "\u00a0", "\u202f", "+", "%", "(",
                                            ")", "$", "€",      "£",      "¥", "￥"};
    for (size_t i = 0; i < COUNT_OF(ORNAMENTS); i++) {
        if (scan_word(in, text_of(ORNAMENTS[i])))
            return true;
    }
    return false;
}

/* Amounts are only compared with each other, so it is enough to read them all alike: a mark before
 * three digits is for thousands. A sign only counts in front, so that a date is no amount. An empty
 * field or a dash is 0. */
static bool read_amount(struct text in, double *out)
{
    const bool is_negative = scan_byte(&in, '-');
    double digits = 0;
    int places = -1;
    while (in.length > 0) {
        if (is_digit(in.bytes[0])) {
            digits = digits * 10 + (scan_take(&in, 1).bytes[0] - '0');
            places += places >= 0;
        } else if (scan_byte(&in, '.') || scan_byte(&in, ',')) {
            places = 0;
        } else if (!scan_ornament(&in)) {
            return false;
        }
    }
    *out = (is_negative ? -digits : digits) / (places > 0 && places != 3 ? pow(10, places) : 1);
    return true;
}

enum totals_label totals_label_of(struct row_fields row)
{
    size_t first = 0, last = 0, texts = 0, amounts = 0;
    for (size_t i = 0; i < row.filled; i++) {
        double amount;
        if (row_field(row, i).length == 0) {
            first += first == i;
        } else if (read_amount(row_field(row, i), &amount)) {
            amounts += texts > 0;
        } else {
            last = i;
            texts++;
        }
    }
    if (amounts == 0)
        return LABEL_NONE;
    const enum totals_label label = label_of_field(row_field(row, first));
    if (first == last || label == LABEL_CERTAIN)
        return label;
    /* "Total,30,EUR" and "East,Total,30" */
    return label == LABEL_BARE || (last + 1 < row.filled && label_of_field(row_field(row, last)))
               ? LABEL_QUALIFIED
               : LABEL_NONE;
}

static uint64_t filled_fields(struct row_fields row)
{
    uint64_t filled = 0;
    for (size_t i = 0; i < MIN(row.filled, FIELDS_MAX); i++)
        filled |= (uint64_t)(row_field(row, i).length > 0) << i;
    return filled;
}

static bool has_unusual_gap(const struct totals_habits *habits, struct row_fields row)
{
    return habits->usual_fields & ~filled_fields(row);
}

bool totals_in_row(const struct totals_habits *habits, struct row_fields row)
{
    const enum totals_label label = totals_label_of(row);
    if (label == LABEL_NONE || habits->verdicts[label] == VERDICT_DATA)
        return false;
    return label != LABEL_QUALIFIED || habits->verdicts[label] == VERDICT_TOTALS ||
           has_unusual_gap(habits, row);
}

/* The first rows of a file. */
struct head {
    struct row_fields *rows;
    enum totals_label *labels;
    size_t count;
    bool is_whole;
    struct arena arena;
};

static void read_head(struct head *head, const struct dialect *dialect, struct text rest,
                      size_t count_max)
{
    while (rest.length > 0 && head->count < count_max) {
        const struct row_fields row = dialect_read_row(dialect, rest, &head->arena);
        if (!row.terminated && !head->is_whole)
            break;
        rest = text_after(rest, row.length);
        head->rows = arena_extend(&head->arena, head->rows, head->count, sizeof row);
        head->labels = arena_extend(&head->arena, head->labels, head->count, sizeof *head->labels);
        head->rows[head->count] = row;
        head->labels[head->count++] = totals_label_of(row);
    }
}

static bool is_ordinary(const struct head *head, size_t row)
{
    return head->rows[row].filled > 0 && head->labels[row] == LABEL_NONE;
}

/* Whether the row's field is the sum of the rows above it or below it, as far as some row that
 * could end a group. Rows that were rounded for show need not add up exactly. */
static bool field_adds_up(const struct head *head, size_t row, size_t place, bool looks_down)
{
    double total, amount, sum = 0;
    if (!read_amount(row_field(head->rows[row], place), &total) || total == 0)
        return false;
    for (size_t at = row;;) {
        at = looks_down ? at + 1 : at - 1;
        if (at < head->count && is_ordinary(head, at)) {
            sum += read_amount(row_field(head->rows[at], place), &amount) ? amount : 0;
        } else if (fabs(sum - total) <= fabs(total) / 1000) {
            return true;
        } else if (at >= head->count) {
            /* A total on top may be that of more rows than are in sight. */
            return row == 0 && looks_down && !head->is_whole && sum < total;
        }
    }
}

static bool adds_up(const struct head *head, size_t row)
{
    for (size_t place = 1; place < MIN(head->rows[row].filled, FIELDS_MAX); place++) {
        if (field_adds_up(head, row, place, false) || field_adds_up(head, row, place, true))
            return true;
    }
    return false;
}

/* By majority, since small numbers add up by chance. */
static enum totals_verdict judge(const struct head *head, const struct totals_habits *habits,
                                 enum totals_label label)
{
    size_t seen = 0, proven = 0;
    for (size_t row = 0; row < head->count && seen < JUDGED_ROWS_MAX; row++) {
        if (head->labels[row] != label)
            continue;
        seen++;
        proven += has_unusual_gap(habits, head->rows[row]) || adds_up(head, row);
    }
    if (seen == 0)
        return VERDICT_UNSEEN;
    return 2 * proven >= seen ? VERDICT_TOTALS : VERDICT_DATA;
}

/* Spares most files a slow reading of their head. */
static bool mentions_a_label(struct text rows)
{
    const struct totals_filter *words = totals_filter();
    for (size_t at = 0; at + 4 <= rows.length; at++) {
        if (!totals_filter_passes(words, rows.bytes + at))
            continue;
        for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
            struct text rest = text_after(rows, at);
            if (scan_word(&rest, text_of(WORDS[i].text)))
                return true;
        }
    }
    return false;
}

struct totals_habits totals_survey(const struct dialect *dialect, enum totals option,
                                   struct text rows, bool is_whole)
{
    const size_t limit = totals_survey_bytes(option);
    struct head head = {.is_whole = is_whole && rows.length <= limit};
    rows.length = MIN(rows.length, limit);
    read_head(&head, dialect, rows, mentions_a_label(rows) ? SIZE_MAX : USUAL_ROWS);

    struct totals_habits habits = {0};
    for (size_t row = 0, seen = 0; row < head.count && seen < USUAL_ROWS; row++) {
        if (!is_ordinary(&head, row))
            continue;
        const uint64_t filled = filled_fields(head.rows[row]);
        habits.usual_fields = seen++ ? habits.usual_fields & filled : filled;
    }
    habits.verdicts[LABEL_BARE] = judge(&head, &habits, LABEL_BARE);
    habits.verdicts[LABEL_QUALIFIED] = judge(&head, &habits, LABEL_QUALIFIED);
    arena_free(&head.arena);
    return habits;
}

static bool is_filler(const struct dialect *dialect, char byte)
{
    return strchr(" \r\n", byte) || (unsigned char)byte == dialect->quote ||
           memchr(dialect->delimiter.bytes, byte, dialect->delimiter.length);
}

const char *totals_at_end(const struct dialect *dialect, struct text rows)
{
    size_t end = rows.length;
    while (end > 0 && is_filler(dialect, rows.bytes[end - 1]))
        end--;
    if (end == 0)
        return NULL;
    const char *above = memrchr(rows.bytes, dialect->line_break, end);
    const struct text last = text_after(rows, above ? (size_t)(above - rows.bytes) + 1 : 0);
    struct arena arena = {0};
    const bool is_bare = totals_label_of(dialect_read_row(dialect, last, &arena)) == LABEL_BARE;
    arena_free(&arena);
    return is_bare ? last.bytes : NULL;
}
