/* The leading rows of one ranked partition, encoded as in core/ordered.h.
 *
 * It holds exactly the rows that are not past its cut-off, so a row past it can come or go
 * unnoticed. The cut-off only tightens, until so many rows have been retracted that the owner must
 * start again from its source. Zeroed, it is empty and has no cut-off. It may be moved. */
#ifndef STATE_TABLES_LEADERS_H
#define STATE_TABLES_LEADERS_H

#include "core/buffer.h"
#include "core/ordered.h"
#include "state/tables/bag.h"

enum rank_kind { RANK_ROW_NUMBER, RANK_RANK, RANK_DENSE_RANK };

/* How rows are ranked. Rows that agree in their first `order_count` columns are peers. */
struct rank_order {
    enum rank_kind kind;
    const struct type *types;
    const struct direction *directions;
    size_t order_count;
};

struct leaders {
    struct bag rows;
    char *cutoff; /* the start of the last row that may be held, or NULL */
    size_t cutoff_length;
};

static inline struct text leaders_cutoff(const struct leaders *leaders)
{
    return (struct text){leaders->cutoff, leaders->cutoff_length};
}

bool leaders_admit(const struct leaders *leaders, struct text row);

/* Walks the rows in order. Starts zeroed. */
struct rank_walk {
    struct bag_entry entry;
    int64_t rank;  /* of the entry; for row_number, of its first copy */
    int64_t below; /* rows up to and including the entry */
    struct text peers;
    struct bag_cursor cursor;
};

bool leaders_next(const struct leaders *leaders, const struct rank_order *order,
                  struct rank_walk *walk);

/* Drops the rows ranked above `limit`, if any, and sets the cut-off just before them. */
void leaders_trim(struct leaders *leaders, const struct rank_order *order, int64_t limit);

/* Whether a row past the cut-off could now have a rank within `limit`. */
bool leaders_are_short(const struct leaders *leaders, const struct rank_order *order,
                       int64_t limit);

/* Leaves it empty, with no cut-off. */
void leaders_free(struct leaders *leaders);

void leaders_save(const struct leaders *leaders, struct buffer *out);

/* Into a zeroed one. False if the input is malformed; it must still be freed. */
bool leaders_load(struct leaders *leaders, struct text *in);

#endif
