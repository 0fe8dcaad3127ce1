#include "state/tables/multiset.h"

#include "core/wire.h"

static void free_more(struct multiset *set, const struct layout *layout)
{
    if (set->more)
        table_free(set->more, layout, NO_PAYLOAD);
    memory_free(set->more);
    set->more = NULL;
}

static void free_first(struct multiset *set, const struct layout *layout)
{
    if (set->first[0])
        layout_free_text(layout, set->first);
    set->first[0] = 0;
}

int64_t multiset_add(struct multiset *set, const struct layout *layout, uint64_t *row)
{
    assert(row_weight(row) != 0);
    int64_t overdrawn;
    if (set->first[0] && layout_keys_equal(layout, set->first, row)) {
        overdrawn = row_post_weight(set->first, row_weight(row));
        if (row_weight(set->first) == 0)
            free_first(set, layout);
    } else if (!set->first[0] && !(set->more && table_find(set->more, layout, row))) {
        overdrawn = row_weight(row) < 0;
        memcpy(set->first, row, layout->row_words * sizeof *row);
        layout_keep_text(layout, set->first, NULL);
    } else {
        if (!set->more)
            set->more = memory_zeroed(1, sizeof *set->more);
        overdrawn =
            table_add_weights(set->more, layout, (struct key_run){row, layout->row_words, 1});
        if (set->more->count == 0)
            free_more(set, layout);
    }
    return overdrawn;
}

void multiset_free(struct multiset *set, const struct layout *layout)
{
    free_first(set, layout);
    free_more(set, layout);
}

enum { HAS_FIRST = 1, HAS_MORE = 2 };

void multiset_save(const struct multiset *set, const struct layout *layout, struct buffer *out)
{
    wire_put_word(out, (set->first[0] ? HAS_FIRST : 0) | (set->more ? HAS_MORE : 0));
    assert(!set->more || set->more->count > 0);
    if (set->first[0])
        layout_save(layout, set->first, layout->row_words, out);
    if (set->more)
        table_save(set->more, layout, NO_PAYLOAD, out);
}

bool multiset_load(struct multiset *set, const struct layout *layout, struct text *in)
{
    uint64_t parts;
    if (!wire_get_word(in, &parts))
        return false;
    if (parts & HAS_FIRST) {
        if (!layout_load(layout, set->first, layout->row_words, in)) {
            set->first[0] = 0;
            return false;
        }
        layout_keep_text(layout, set->first, NULL);
    }
    if (!(parts & HAS_MORE))
        return true;
    set->more = memory_zeroed(1, sizeof *set->more);
    return table_load(set->more, layout, NO_PAYLOAD, in) && set->more->count > 0;
}
