/* How columns are packed into the 64-bit words of a stored row.
 *
 *   | head | plain words ... | text cells ... | payload ... |
 *   |<----------------- key ----------------->|
 *
 *   head:   | weight: 48 | fields: 14 | touched | occupied |
 *
 * Narrow values and NULL flags share words, so two nullable INTs and their count take 16 bytes.
 * Equal keys have equal words, except for the pointer in a long text cell:
 *
 *   short:  | 15 bytes of text                  | length: 8            |
 *   long:   | pointer: 64 | hash: 31 | length: 28 | CELL_IS_LONG: 5    |
 *
 * The payload belongs to whoever made the layout. */
#ifndef STATE_TABLES_LAYOUT_H
#define STATE_TABLES_LAYOUT_H

#include "core/batch.h"

enum {
    HEAD_OCCUPIED = 1,
    HEAD_TOUCHED = 2, /* free for the table's owner to use */
    HEAD_WEIGHT_SHIFT = 16,
    HEAD_KEY_MASK = ((1 << HEAD_WEIGHT_SHIFT) - 1) & ~HEAD_TOUCHED,
    CELL_WORDS = 2,
    CELL_IS_LONG = 16,
    CELL_LENGTH_SHIFT = 5,
};

#define WEIGHT_MAX (INT64_MAX >> HEAD_WEIGHT_SHIFT)

struct layout {
    struct field *fields;
    size_t field_count;
    size_t plain_words; /* the head included */
    size_t key_words;
    size_t row_words;
};

/* The layout lives in the arena. */
struct layout layout_create(struct arena *arena, const struct type *types, size_t count,
                            size_t payload_words);

/* Writes `count` keys of key_words words each, with weight 0. Long text is borrowed. */
void layout_pack(const struct layout *layout, const struct vector *columns, size_t count,
                 uint64_t *keys);

/* Reads one column of the rows. Text points into the rows, or to where they point. */
void layout_unpack_column(const struct layout *layout, size_t column, uint64_t *const *rows,
                          size_t count, struct vector *out);

/* The same for every column. */
void layout_unpack(const struct layout *layout, uint64_t *const *rows, size_t count,
                   struct vector *out);

/* Copies the key's long text to the arena, or if that is NULL to the heap. */
void layout_keep_text(const struct layout *layout, uint64_t *key, struct arena *arena);

/* Frees text that was copied to the heap. */
void layout_free_text(const struct layout *layout, uint64_t *key);

/* Appends the row's first `words` words, key included, and its long text. */
void layout_save(const struct layout *layout, const uint64_t *row, size_t words,
                 struct buffer *out);

/* Takes the same from the front of `*in`, borrowing its text. False if it is malformed. */
bool layout_load(const struct layout *layout, uint64_t *row, size_t words, struct text *in);

static inline bool layout_has_text(const struct layout *layout)
{
    return layout->key_words > layout->plain_words;
}

static inline struct text cell_text(const uint64_t *cell)
{
    if (!(cell[0] & CELL_IS_LONG))
        return (struct text){(const char *)cell + 1, (uint8_t)cell[0]};
    struct text text = {.length = (cell[0] >> CELL_LENGTH_SHIFT) & TEXT_LENGTH_MAX};
    memcpy(&text.bytes, &cell[1], sizeof text.bytes);
    return text;
}

static inline bool layout_keys_equal(const struct layout *layout, const uint64_t *a,
                                     const uint64_t *b)
{
    uint64_t differs = (a[0] ^ b[0]) & HEAD_KEY_MASK;
    for (size_t w = 1; w < layout->plain_words; w++)
        differs |= a[w] ^ b[w];
    for (size_t w = layout->plain_words; w < layout->key_words && !differs; w += CELL_WORDS) {
        if (a[w] == b[w] && (a[w] & CELL_IS_LONG))
            differs = !text_equal(cell_text(&a[w]), cell_text(&b[w]));
        else
            differs = (a[w] ^ b[w]) | (a[w + 1] ^ b[w + 1]);
    }
    return !differs;
}

/* Stops tally: a count has passed WEIGHT_MAX. */
[[noreturn]] void weight_overflowed(void);

/* Stops tally: a row was retracted more often than it was added. This is an error and not an
 * assertion, since weights also come from checkpoints and messages, and an expression may give
 * another value for the retraction after an update of tzdata or ICU. */
[[noreturn]] void weight_went_negative(void);

/* Returns a count of copies, which cannot be negative once all of a tick's changes are in. */
static inline int64_t weight_checked(int64_t weight)
{
    if (weight < 0)
        weight_went_negative();
    return weight;
}

static inline int64_t row_weight(const uint64_t *row)
{
    return (int64_t)row[0] >> HEAD_WEIGHT_SHIFT;
}

/* `weight` is within WEIGHT_MAX of 0. */
static inline void row_add_weight(uint64_t *row, int64_t weight)
{
    int64_t head;
    if (__builtin_add_overflow((int64_t)row[0], weight * (1 << HEAD_WEIGHT_SHIFT), &head))
        weight_overflowed();
    row[0] = (uint64_t)head;
}

/* A retraction may come before its insertion, and leaves the row overdrawn until then. This adds
 * the weight too, and returns the change in the number of overdrawn rows: 1, 0 or -1. Over a tick
 * those add up to 0, which is known without a second look at any row. */
static inline int row_post_weight(uint64_t *row, int64_t weight)
{
    bool was_overdrawn = row_weight(row) < 0;
    row_add_weight(row, weight);
    return (row_weight(row) < 0) - was_overdrawn;
}

static inline void check_none_overdrawn(int64_t overdrawn)
{
    if (overdrawn > 0)
        weight_went_negative();
}

#endif
