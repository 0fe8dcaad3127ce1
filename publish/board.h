/* Encoded rows in order, with an account of what each update did to that order. An update costs a
 * search per change, and moves pointers only. A zeroed board is empty and ready. */
#ifndef PUBLISH_BOARD_H
#define PUBLISH_BOARD_H

#include "state/tables/sort.h"

struct board_row {
    size_t length;
    char bytes[];
};

static inline struct text board_row_text(const struct board_row *row)
{
    return (struct text){row->bytes, row->length};
}

struct board_rows {
    struct board_row **rows;
    size_t count, capacity;
};

/* `removed` rows that stood at `old_at` gave way to `added` rows, which now stand at `new_at`. */
struct hunk {
    size_t old_at, removed;
    size_t new_at, added;
};

/* Zeroed at first, then reused from one update to the next. */
struct board_edit {
    struct hunk *hunks; /* ascending, with kept rows between each two */
    size_t hunk_count, hunk_capacity;
    size_t old_count;
    struct board_rows dropped; /* readable until the next update */
    struct board_rows merged;  /* scratch */
};

/* `changes` are sorted encoded rows, with their weights as payloads. A row may come many times. */
void board_update(struct board_rows *board, const struct sort_item *changes, size_t count,
                  struct board_edit *edit);

/* The position of the first copy of a row that the board has. */
size_t board_position(const struct board_rows *board, struct text row);

/* Restates the edit as if every row had been replaced. */
void board_edit_widen(struct board_edit *edit, const struct board_rows *board);

void board_free(struct board_rows *board);
void board_edit_free(struct board_edit *edit);

#endif
