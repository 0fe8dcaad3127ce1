#include "state/tables/leaders.h"

#include "core/wire.h"

bool leaders_admit(const struct leaders *leaders, struct text row)
{
    if (!leaders->cutoff)
        return true;
    if (row.length > leaders->cutoff_length)
        row.length = leaders->cutoff_length;
    return text_compare(row, leaders_cutoff(leaders)) <= 0;
}

/* The start of the row that it shares with the others of its rank. */
static struct text peers_of(const struct rank_order *order, struct text row)
{
    if (order->kind == RANK_ROW_NUMBER)
        return row;
    struct text rest = row;
    for (size_t i = 0; i < order->order_count; i++)
        ordered_skip(&rest, type_storage(order->types[i]), order->directions[i]);
    return (struct text){row.bytes, row.length - rest.length};
}

/* The rank of a row that comes after the walk's entry, and is not its peer. */
static int64_t next_rank(const struct rank_order *order, const struct rank_walk *walk)
{
    return (order->kind == RANK_DENSE_RANK ? walk->rank : walk->below) + 1;
}

bool leaders_next(const struct leaders *leaders, const struct rank_order *order,
                  struct rank_walk *walk)
{
    if (walk->rank == 0)
        walk->cursor = bag_start(&leaders->rows);
    if (!bag_next(&walk->cursor, &walk->entry))
        return false;
    struct text peers = peers_of(order, walk->entry.key);
    if (walk->rank == 0 || !text_equal(peers, walk->peers))
        walk->rank = next_rank(order, walk);
    walk->peers = peers;
    walk->below += walk->entry.count;
    return true;
}

static void set_cutoff(struct leaders *leaders, struct text cutoff)
{
    memory_free(leaders->cutoff);
    leaders->cutoff = memory_copy(cutoff.bytes, cutoff.length);
    leaders->cutoff_length = cutoff.length;
}

void leaders_trim(struct leaders *leaders, const struct rank_order *order, int64_t limit)
{
    struct bag kept = {0};
    struct text last_kept = {0};
    for (struct rank_walk walk = {0}; leaders_next(leaders, order, &walk);) {
        if (walk.rank > limit) {
            set_cutoff(leaders, last_kept);
            break;
        }
        bag_add(&kept, walk.entry.key, walk.entry.count);
        last_kept = walk.peers;
    }
    bag_free(&leaders->rows);
    leaders->rows = kept;
}

bool leaders_are_short(const struct leaders *leaders, const struct rank_order *order, int64_t limit)
{
    if (!leaders->cutoff)
        return false;
    struct rank_walk walk = {0};
    while (next_rank(order, &walk) <= limit) {
        if (!leaders_next(leaders, order, &walk))
            return true;
    }
    return false;
}

void leaders_free(struct leaders *leaders)
{
    bag_free(&leaders->rows);
    memory_free(leaders->cutoff);
    *leaders = (struct leaders){0};
}

void leaders_save(const struct leaders *leaders, struct buffer *out)
{
    wire_put_word(out, leaders->cutoff != NULL);
    wire_put_text(out, leaders_cutoff(leaders));
    bag_save(&leaders->rows, out);
}

bool leaders_load(struct leaders *leaders, struct text *in)
{
    uint64_t has_cutoff;
    struct text cutoff;
    if (!wire_get_word(in, &has_cutoff) || !wire_get_text(in, &cutoff))
        return false;
    if (has_cutoff)
        set_cutoff(leaders, cutoff);
    return bag_load(&leaders->rows, in);
}
