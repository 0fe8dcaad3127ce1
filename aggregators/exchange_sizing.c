#include "aggregators/exchange_sizing.h"

enum {
    SMALL_TABLE_BYTES = 512 << 10,
    BYTES_EARNED_PER_ROW = 8,
    ROWS_TO_EARN_AGAIN = 8, /* for each row seen so far */
    TRIAL_ROWS = 4096,      /* fewer say too little of how many would merge */
    BYPASSED_PER_TRIED = 32,
};

/* A table that makes more entries than this for each row is not worth its probes. */
static const double USELESS_YIELD = 0.98;

/* The largest table must bring the small one's yield down to this share. */
static const double WORTHWHILE_SHARE = 0.9;

static enum sizing_advice relieve_crowding(struct sizing *sizing, size_t entries, size_t bytes)
{
    double yield = (double)entries / (double)(sizing->rows_in_table + 1);
    if (bytes <= SMALL_TABLE_BYTES)
        sizing->small_yield = yield;

    bool is_useless = sizing->may_bypass && entries >= TRIAL_ROWS && yield > USELESS_YIELD;
    bool is_largest = 2 * bytes > SIZING_BYTES_MAX;
    bool is_earned = bytes <= SMALL_TABLE_BYTES / 2 || 2 * (int64_t)bytes <= sizing->credit;
    if (is_earned && !is_useless && !is_largest)
        return SIZING_GROW;
    if (is_useless)
        sizing->rows_to_bypass = (int64_t)entries * BYPASSED_PER_TRIED;
    if (!is_largest || yield <= WORTHWHILE_SHARE * sizing->small_yield)
        return SIZING_FLUSH;
    sizing->credit = -(int64_t)sizing->rows_seen * ROWS_TO_EARN_AGAIN * BYTES_EARNED_PER_ROW;
    return SIZING_DROP;
}

/* Keeps the table sparser than one that is stored, since every row of the input probes it. */
enum sizing_advice sizing_advise(struct sizing *sizing, const struct table *table,
                                 const struct layout *layout, size_t count)
{
    size_t bytes = table->capacity * layout->row_words * sizeof(uint64_t);
    size_t sparseness = bytes <= SMALL_TABLE_BYTES / 2 ? 4 : 2;
    if (table->count + count <= table->capacity / sparseness)
        return SIZING_KEEP;
    return relieve_crowding(sizing, table->count, bytes);
}

void sizing_note_merged(struct sizing *sizing, size_t rows)
{
    sizing->rows_seen += rows;
    sizing->rows_in_table += rows;
    sizing->credit += (int64_t)rows * BYTES_EARNED_PER_ROW;
}

void sizing_note_bypassed(struct sizing *sizing, size_t rows)
{
    sizing->rows_to_bypass -= (int64_t)rows;
}

void sizing_note_flushed(struct sizing *sizing)
{
    sizing->rows_in_table = 0;
}
