/* Rows travel in batches, a column at a time.
 *
 * A batch is a borrowed view: its maker owns the arrays and the text that they point to, and
 * says how long they last. It has at most BATCH_ROWS rows, and its arrays may end with them: only
 * `capacity` promises room for more. */
#ifndef CORE_BATCH_H
#define CORE_BATCH_H

#include <stddef.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/invariant.h"
#include "core/type.h"
#include "core/value.h"

enum { BATCH_ROWS = 1024 };

/* Why a row has no value. Flags combine with `|`. Only expressions set the failures. */
enum {
    MISSING_NULL = 1,
    MISSING_OVERFLOW = 2, /* the result does not fit its type */
    MISSING_INVALID = 4,  /* the function is not defined for these arguments */
    MISSING_FAILED = MISSING_OVERFLOW | MISSING_INVALID,
};

struct vector {
    /* A missing row holds some number, or some readable text, that means nothing. So a loop may
     * compute on every row without looking at `missing`. */
    union {
        void *data;
        int64_t *integers;
        double *reals;
        int128 *wides;
        struct text *texts;
    };
    uint8_t *missing; /* flags per row, 0 where there is a value; always readable */
    bool has_missing; /* false promises that the batch's flags are all 0 */
    enum storage storage;
    size_t capacity; /* the rows that both arrays have room for */
};

struct batch {
    size_t row_count;
    size_t capacity; /* the rows that it can be filled to; 0 if it only shows others' arrays */
    size_t column_count;
    struct vector *columns;
    int64_t *weights; /* copies added, or retracted if negative; NULL means 1 each */
};

/* A zeroed vector, or a batch of them with no rows and no weights, that lives in the arena and
 * has room for BATCH_ROWS rows. */
struct vector vector_create(struct arena *arena, enum storage storage);
struct batch batch_create(struct arena *arena, const struct type *types, size_t column_count);

/* Room for a vector of one row. */
struct single_row {
    struct value data;
    uint8_t missing;
};

/* A vector that lives in `room`, and holds the value. */
struct vector vector_of_one(struct single_row *room, enum storage storage, struct value value);

/* A view of `count` rows from `first` on. */
static inline struct vector vector_slice(struct vector vector, size_t first, size_t count)
{
    assert(first + count <= vector.capacity);
    vector.data = (char *)vector.data + first * storage_size(vector.storage);
    vector.missing += first;
    vector.capacity = count;
    return vector;
}

/* The first `count` rows and their text, in the arena, with room for no more. */
struct vector vector_copy(struct arena *arena, const struct vector *vector, size_t count);

/* Marks every row as present, before a vector is filled again. */
void vector_clear_missing(struct vector *vector);

static inline void vector_set_missing(struct vector *vector, size_t row, uint8_t flags)
{
    assert_slow(row < vector->capacity);
    vector->missing[row] = flags;
    vector->has_missing = true;
    if (vector->storage == STORAGE_TEXT)
        vector->texts[row] = (struct text){0};
}

static inline struct value vector_get(const struct vector *vector, size_t row)
{
    assert_slow(row < vector->capacity);
    struct value value = {.is_null = vector->missing[row] != 0};
    if (storage_size(vector->storage) == 8)
        memcpy(&value.integer, &vector->integers[row], 8);
    else
        memcpy(&value.wide, &vector->wides[row], 16);
    return value;
}

/* Text is borrowed, not copied. */
static inline void vector_set(struct vector *vector, size_t row, struct value value)
{
    assert_slow(row < vector->capacity);
    if (storage_size(vector->storage) == 8)
        memcpy(&vector->integers[row], &value.integer, 8);
    else
        memcpy(&vector->wides[row], &value.wide, 16);
    vector->missing[row] = 0;
    if (value.is_null)
        vector_set_missing(vector, row, MISSING_NULL);
}

/* Whether any of the first `count` rows has one of the flags. */
bool vector_any_missing(const struct vector *vector, size_t count, uint8_t flags);

/* out[i] = in[rows[i]]. The two may be one vector if `rows` strictly ascends. */
void vector_gather(struct vector *out, const struct vector *in, const uint16_t *rows, size_t count);

/* Keeps only the given rows, which strictly ascend. */
void batch_keep_rows(struct batch *batch, const uint16_t *rows, size_t count);

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->row_count == batch->capacity;
}

/* Counts one more row, and returns its number, for the caller to fill. */
static inline size_t batch_add_row(struct batch *batch)
{
    assert(batch->row_count < batch->capacity);
    return batch->row_count++;
}

/* Counts that many rows in place of those that it had, for the caller to fill. */
static inline void batch_resize(struct batch *batch, size_t row_count)
{
    assert(row_count <= batch->capacity);
    batch->row_count = row_count;
}

/* For assertions: whether each column that has arrays keeps the promises above. Reads them all. */
bool batch_is_sound(const struct batch *batch);

static inline int64_t batch_weight(const struct batch *batch, size_t row)
{
    return batch->weights ? batch->weights[row] : 1;
}

#endif
