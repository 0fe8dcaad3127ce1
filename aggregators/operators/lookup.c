/* A join whose right side has all its rows before the left has any, as happens when files are read
 * one table after another. Nothing can then correct a match, so left rows pass straight through,
 * and every worker reads every shard. */
#include "aggregators/operators/join.h"
#include "core/hash.h"

static void find_entries(const struct join *join, const struct batch *left, uint64_t *keys,
                         uint64_t **entries)
{
    const struct layout *layout = &join->entries;
    size_t count = left->row_count;
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t i = 0; i < layout->field_count; i++)
        hash_vector(hashes, &left->columns[i], count);

    const struct table *tables[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        tables[i] = &join->shards[shard_of(hashes[i])];
    layout_pack(layout, left->columns, count, keys);
    table_find_each(tables, layout, (struct key_run){keys, layout->key_words, count}, entries);
}

/* Output row i is row origins[i] of the left, and matches[i]. */
struct matches {
    uint16_t origins[BATCH_ROWS];
    uint64_t *rows[BATCH_ROWS];
    size_t count;
};

static bool is_one_to_one(const struct matches *matches, const struct batch *left)
{
    size_t moved = matches->count ^ left->row_count;
    for (size_t i = 0; i < matches->count; i++)
        moved |= matches->origins[i] ^ i;
    return !moved;
}

static void emit(struct join *join, struct worker *worker, const struct batch *left,
                 struct matches *matches, struct vector *columns)
{
    struct batch out = op_lane(&join->op, worker)->out;
    memcpy(columns, out.columns, out.column_count * sizeof *columns);
    out.columns = columns;
    batch_resize(&out, matches->count);

    bool is_whole = is_one_to_one(matches, left);
    for (size_t i = 0; i < left->column_count; i++) {
        if (is_whole)
            columns[i] = left->columns[i];
        else
            vector_gather(&columns[i], &left->columns[i], matches->origins, matches->count);
    }
    layout_unpack(&join->sides[RIGHT], matches->rows, matches->count, columns + left->column_count);
    for (size_t i = 0; i < matches->count; i++)
        out.weights[i] =
            join_weight(batch_weight(left, matches->origins[i]), row_weight(matches->rows[i]));
    op_emit(&join->op, worker, &out);
    matches->count = 0;
}

void join_look_up(struct join *join, struct worker *worker, const struct batch *left)
{
    assert(exchange_is_empty(join->op.exchanges[RIGHT]));
    struct lane *lane = op_lane(&join->op, worker);
    uint64_t *keys =
        arena_array(&lane->text, left->row_count * join->entries.key_words, sizeof *keys);
    struct vector *columns = arena_array(&lane->text, lane->out.column_count, sizeof *columns);
    uint64_t *entries[BATCH_ROWS];
    find_entries(join, left, keys, entries);

    struct matches matches;
    matches.count = 0;
    uint64_t *unmatched = join->op.node->join.keep_unmatched ? join->nulls : NULL;
    for (size_t row = 0; row < left->row_count; row++) {
        struct multiset *right = entries[row] ? side_of(join, entries[row], RIGHT) : NULL;
        size_t position = 0;
        uint64_t *match = right ? multiset_next(right, &join->sides[RIGHT], &position) : unmatched;
        for (; match; match = right ? multiset_next(right, &join->sides[RIGHT], &position) : NULL) {
            if (matches.count == BATCH_ROWS)
                emit(join, worker, left, &matches, columns);
            matches.origins[matches.count] = (uint16_t)row;
            matches.rows[matches.count++] = match;
        }
    }
    emit(join, worker, left, &matches, columns);
    arena_reset(&lane->text);
}
