#include "publish/board.h"

#include "core/invariant.h"
#include "core/memory.h"
#include "state/tables/layout.h"

enum { POINTER_SIZE = sizeof(struct board_row *) };

static void append_rows(struct board_rows *list, struct board_row *const *rows, size_t count)
{
    if (count == 0)
        return;
    list->rows = memory_grow(list->rows, &list->capacity, list->count + count, POINTER_SIZE);
    memcpy(list->rows + list->count, rows, count * POINTER_SIZE);
    list->count += count;
}

static void append_copy(struct board_rows *list, struct text bytes)
{
    struct board_row *row = memory_alloc(sizeof *row + bytes.length);
    row->length = bytes.length;
    memcpy(row->bytes, bytes.bytes, bytes.length);
    append_rows(list, &row, 1);
}

static void free_rows(struct board_rows *list)
{
    while (list->count > 0)
        memory_free(list->rows[--list->count]);
}

/* The first position from `low` on whose row does not sort before the key. */
static size_t search(const struct board_rows *board, size_t low, struct text key)
{
    for (size_t high = board->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (text_compare(board_row_text(board->rows[middle]), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t board_position(const struct board_rows *board, struct text row)
{
    return search(board, 0, row);
}

static struct hunk *add_hunk(struct board_edit *edit, struct hunk hunk)
{
    edit->hunks = memory_grow(edit->hunks, &edit->hunk_capacity, edit->hunk_count + 1, sizeof hunk);
    edit->hunks[edit->hunk_count] = hunk;
    return &edit->hunks[edit->hunk_count++];
}

/* The hunk in which this change belongs. Rows kept before it go to `merged`. */
static struct hunk *find_hunk(const struct board_rows *board, struct text key,
                              struct board_edit *edit)
{
    if (edit->hunk_count == 0) {
        size_t at = search(board, 0, key);
        return add_hunk(edit, (struct hunk){.old_at = at, .new_at = at});
    }
    struct hunk *last = &edit->hunks[edit->hunk_count - 1];
    size_t end = last->old_at + last->removed;
    size_t kept = search(board, end, key) - end;
    if (kept == 0)
        return last;
    append_rows(&edit->merged, board->rows + end, kept);
    return add_hunk(
        edit, (struct hunk){.old_at = end + kept, .new_at = last->new_at + last->added + kept});
}

/* Puts `merged` in place of everything from the first hunk to the last. */
static void splice(struct board_rows *board, const struct board_edit *edit)
{
    const struct hunk *last = &edit->hunks[edit->hunk_count - 1];
    size_t old_end = last->old_at + last->removed, new_end = last->new_at + last->added;
    size_t tail = board->count - old_end;
    board->count = new_end + tail;
    board->rows = memory_grow(board->rows, &board->capacity, board->count, POINTER_SIZE);
    if (new_end != old_end)
        memmove(board->rows + new_end, board->rows + old_end, tail * POINTER_SIZE);
    if (edit->merged.count > 0)
        memcpy(board->rows + edit->hunks[0].new_at, edit->merged.rows,
               edit->merged.count * POINTER_SIZE);
}

void board_update(struct board_rows *board, const struct sort_item *changes, size_t count,
                  struct board_edit *edit)
{
    free_rows(&edit->dropped);
    edit->merged.count = edit->hunk_count = 0;
    edit->old_count = board->count;

    for (size_t i = 0; i < count;) {
        struct text key = changes[i].key;
        assert_slow(i == 0 || text_compare(changes[i - 1].key, key) < 0);
        int64_t weight = 0;
        for (; i < count && text_equal(changes[i].key, key); i++)
            weight += changes[i].payload;
        if (weight == 0)
            continue;

        struct hunk *hunk = find_hunk(board, key, edit);
        for (; weight > 0; weight--, hunk->added++)
            append_copy(&edit->merged, key);
        for (; weight < 0; weight++, hunk->removed++) {
            size_t at = hunk->old_at + hunk->removed;
            if (at >= board->count || !text_equal(board_row_text(board->rows[at]), key))
                weight_went_negative();
            append_rows(&edit->dropped, &board->rows[at], 1);
        }
    }
    if (edit->hunk_count > 0)
        splice(board, edit);
}

void board_edit_widen(struct board_edit *edit, const struct board_rows *board)
{
    edit->hunk_count = 0;
    add_hunk(edit, (struct hunk){.removed = edit->old_count, .added = board->count});
}

void board_free(struct board_rows *board)
{
    free_rows(board);
    memory_free(board->rows);
    *board = (struct board_rows){0};
}

void board_edit_free(struct board_edit *edit)
{
    board_free(&edit->dropped);
    memory_free(edit->merged.rows);
    memory_free(edit->hunks);
    *edit = (struct board_edit){0};
}
