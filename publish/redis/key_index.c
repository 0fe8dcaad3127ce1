#include "publish/redis/key_index.h"

#include "core/clock.h"

enum { END_OF_KEY = 0xff }; /* UTF-8 never uses it */

struct shared_key {
    int64_t hidden_count;
    double since;
};

struct key_index key_index_create(void)
{
    return (struct key_index){.shared = dictionary_create(sizeof(struct shared_key))};
}

void key_index_free(struct key_index *index)
{
    bag_free(&index->rows);
    dictionary_free(&index->shared);
    buffer_free(&index->entry);
}

static struct text spell_prefix(struct key_index *index, struct text key)
{
    index->entry.length = 0;
    buffer_append_text(&index->entry, key);
    buffer_append_byte(&index->entry, (char)END_OF_KEY);
    return buffer_text(&index->entry);
}

bool key_index_first(struct key_index *index, struct text key, struct text *row)
{
    struct text prefix = spell_prefix(index, key), start;
    struct bag_cursor cursor = bag_seek(&index->rows, prefix);
    struct bag_entry entry;
    if (!bag_next(&cursor, &entry) || !text_take(&entry.key, prefix.length, &start) ||
        !text_equal(start, prefix))
        return false;
    *row = entry.key;
    return true;
}

static void count_hidden(struct key_index *index, struct text key, int64_t change)
{
    struct shared_key *shared = dictionary_add(&index->shared, key);
    if (shared->hidden_count == 0)
        shared->since = clock_seconds();
    shared->hidden_count += change;
    index->hidden_count += change;
    if (shared->hidden_count == 0)
        dictionary_remove(&index->shared, shared);
}

void key_index_add(struct key_index *index, struct text key, struct text row, int64_t weight)
{
    struct text first;
    int64_t shown_before = key_index_first(index, key, &first);
    spell_prefix(index, key);
    buffer_append_text(&index->entry, row);
    bag_add(&index->rows, buffer_text(&index->entry), weight);
    int64_t newly_shown = key_index_first(index, key, &first) - shown_before;
    if (weight != newly_shown)
        count_hidden(index, key, weight - newly_shown);
}

bool key_index_has_shared_for(const struct key_index *index, double seconds)
{
    double limit = clock_seconds() - seconds;
    size_t cursor = 0;
    for (const struct shared_key *shared; (shared = dictionary_next(&index->shared, &cursor));) {
        if (shared->since <= limit)
            return true;
    }
    return false;
}
