#include "runtime/cluster/settings.h"

#include "core/hash.h"

static uint64_t add_list(uint64_t hash, struct column_list list)
{
    for (size_t i = 0; i < list.count; i++)
        hash = hash_combine(hash, list.indexes[i]);
    return hash_combine(hash, list.count);
}

static uint64_t view_digest(const struct view_schema *view)
{
    uint64_t hash = hash_text(text_of(view->name), 0);
    for (size_t i = 0; i < view->visible_count; i++)
        hash = hash_text(text_of(view->columns[i].name), hash);
    for (size_t i = 0; i < view->order_count; i++) {
        struct sort_column sort = view->order[i];
        hash = hash_combine(hash, sort.column);
        hash = hash_combine(hash, sort.direction.descending);
        hash = hash_combine(hash, sort.direction.nulls_first);
    }
    hash = add_list(add_list(hash, view->key), view->group);
    return view->tags ? hash_combine(hash_combine(hash, view->tags->user), view->tags->tfidf)
                      : hash;
}

uint64_t settings_digest(const struct schema *schema)
{
    uint64_t hash = hash_combine(0, (uint64_t)schema->profile_idle_micros);
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table_schema *table = &schema->tables[i];
        hash = hash_combine(hash, (uint64_t)table->future_margin_micros);
        if (table->time_column != NO_COLUMN)
            hash = hash_text(text_of(table->columns[table->time_column].name), hash);
    }
    for (size_t i = 0; i < schema->view_count; i++)
        hash += schema->views[i].publish ? view_digest(&schema->views[i]) : 0;
    return hash;
}

bool settings_check_mask_key(struct manifest manifest, const struct schema *schema,
                             struct error *error)
{
    struct arena arena = {};
    bool same = text_equal(manifest.mask_witness, mask_witness_of(schema, &arena));
    arena_free(&arena);
    return same ||
           error_set(error, "the cluster \"%s\" masks with another TALLY_MASK_KEY; set that one",
                     schema->name);
}
