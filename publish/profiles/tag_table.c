#include "publish/profiles/tag_table.h"

#include <math.h>
#include <stdlib.h>

#include "core/calendar.h"
#include "core/decay.h"
#include "core/format.h"
#include "core/hash.h"
#include "core/number.h"
#include "publish/redis/keys.h"

#define NO_WEIGHT INT128_MIN

enum { DIGEST_LENGTH_MIN = 3 };

static const struct decay *decay_of(const struct view_schema *view)
{
    size_t column = view->tags->weight;
    bool decays = column != NO_COLUMN && view->columns[column].type.id == TYPE_DECAYED;
    return decays ? view->columns[column].type.decay : NULL;
}

struct tag_table *tag_table_create(const struct schema *schema)
{
    struct tag_table *table = memory_zeroed(1, sizeof *table);
    table->tags = dictionary_create(sizeof(struct tag));
    table->fields = dictionary_create(0);
    table->users = dictionary_create(sizeof(struct tagged_user));
    table->views.views = arena_array(&table->arena, schema->view_count, sizeof(struct tag_view));
    table->schemas = arena_array(&table->arena, schema->view_count, sizeof(struct view_schema *));
    for (size_t i = 0; i < schema->view_count; i++) {
        const struct view_schema *view = &schema->views[i];
        if (!view->tags || !view->publish)
            continue;
        table->schemas[table->views.count] = view;
        table->views.views[table->views.count++] = (struct tag_view){
            .name = text_of(view->name),
            .tfidf = view->tags->tfidf,
            .rate_per_day = decay_of(view) ? decay_of(view)->rate_per_day : 0,
            .is_measured = view->tags->count != NO_COLUMN || view->tags->weight != NO_COLUMN,
            .has_numeric_users = type_is_integer(view->columns[view->tags->user].type),
        };
    }
    return table;
}

void tag_table_destroy(struct tag_table *table)
{
    if (!table)
        return;
    size_t cursor = 0;
    for (struct tagged_user *user; (user = dictionary_next(&table->users, &cursor));)
        memory_free(user->holdings);
    dictionary_free(&table->users);
    dictionary_free(&table->fields);
    dictionary_free(&table->tags);
    memory_free(table->touched_tags.values);
    memory_free(table->touched_users.values);
    buffer_free(&table->text);
    arena_free(&table->arena);
    memory_free(table);
}

static void touch(struct touched *touched, void *value, bool *is_touched)
{
    if (*is_touched)
        return;
    *is_touched = true;
    touched->values =
        memory_grow(touched->values, &touched->capacity, touched->count + 1, sizeof value);
    touched->values[touched->count++] = value;
}

/* The digest tells apart tags that share an id. It grows until it does, and otherwise depends on
 * the label alone, so that profiles from an earlier run still read right while they are replaced.
 */
static struct text name_field(struct tag_table *table, struct text label, struct type type,
                              struct value id)
{
    static const char DIGITS[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    struct buffer *field = &table->text;
    field->length = 0;
    key_append_value(field, type, id);
    buffer_append_byte(field, ':');
    for (size_t i = 0; i < DIGEST_LENGTH_MIN || dictionary_find(&table->fields, buffer_text(field));
         i++)
        buffer_append_byte(field, DIGITS[hash_text(label, i) % strlen(DIGITS)]);
    return dictionary_key(dictionary_add(&table->fields, buffer_text(field)));
}

static struct tag *find_tag(struct tag_table *table, size_t view, const struct batch *batch,
                            size_t row)
{
    const struct view_schema *schema = table->schemas[view];
    const size_t parts[] = {schema->tags->id, schema->tags->name, schema->tags->type};
    table->text.length = 0;
    key_append_text(&table->text, table->views.views[view].name);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_byte(&table->text, ':');
        key_append_value(&table->text, schema->columns[parts[i]].type,
                         vector_get(&batch->columns[parts[i]], row));
    }
    struct tag *tag = dictionary_add(&table->tags, buffer_text(&table->text));
    if (tag->field.length == 0) {
        tag->view = view;
        tag->field = name_field(table, dictionary_key(tag), schema->columns[parts[0]].type,
                                vector_get(&batch->columns[parts[0]], row));
    }
    return tag;
}

static double number_at(const struct view_schema *view, const struct batch *batch, size_t column,
                        size_t row)
{
    if (column == NO_COLUMN || batch->columns[column].missing[row])
        return NAN;
    struct type type = view->columns[column].type;
    struct value value = vector_get(&batch->columns[column], row);
    if (type_storage(type) == STORAGE_REAL)
        return value.real;
    return decimal_to_double(number_from_value(type, value), type.scale);
}

/* Weighting with no weight of the view's own gives plain TF-IDF. */
static int128 weight_at(const struct view_schema *view, const struct batch *batch, size_t row)
{
    size_t column = view->tags->weight;
    if (decay_of(view))
        return batch->columns[column].missing[row] ? NO_WEIGHT : batch->columns[column].wides[row];
    double weight =
        column == NO_COLUMN && view->tags->tfidf ? 1 : number_at(view, batch, column, row);
    return isnan(weight) ? NO_WEIGHT : real_to_ordered(weight);
}

static void add_row(struct tag_table *table, size_t view, const struct batch *batch, size_t row)
{
    const struct view_schema *schema = table->schemas[view];
    struct value id = vector_get(&batch->columns[schema->tags->user], row);
    if (id.is_null)
        return;
    struct holding holding = {
        .tag = find_tag(table, view, batch, row),
        .count = number_at(schema, batch, schema->tags->count, row),
        .weight = weight_at(schema, batch, row),
        .copies = batch_weight(batch, row),
    };
    touch(&table->touched_tags, holding.tag, &holding.tag->is_touched);
    holding.tag->rows += holding.copies;
    if (isfinite(holding.count)) {
        holding.tag->total += holding.count * (double)holding.copies;
        table->views.views[view].total += holding.count * (double)holding.copies;
    }

    table->text.length = 0;
    format_text(&table->text, schema->columns[schema->tags->user].type, id);
    struct tagged_user *user = dictionary_add(&table->users, buffer_text(&table->text));
    touch(&table->touched_users, user, &user->is_touched);
    if (user->is_hidden)
        holding.tag->hidden_rows += holding.copies;
    user->holdings = memory_grow(user->holdings, &user->capacity, user->count + 1, sizeof holding);
    user->holdings[user->count++] = holding;
}

void tag_table_add(struct tag_table *table, size_t view, const struct rowset *rows,
                   const int64_t *stream_times)
{
    const struct decay *decay = decay_of(table->schemas[view]);
    if (decay && stream_times[decay->table] != NO_TIME)
        table->views.views[view].now = decay_time(decay, stream_times[decay->table]);
    for (size_t i = 0; i < rows->batch_count; i++) {
        for (size_t row = 0; row < rows->batches[i].row_count; row++)
            add_row(table, view, &rows->batches[i], row);
    }
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    if (a->tag != b->tag)
        return (uintptr_t)a->tag < (uintptr_t)b->tag ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    int64_t a_count = real_to_ordered(a->count), b_count = real_to_ordered(b->count);
    return (a_count > b_count) - (a_count < b_count);
}

void tag_table_consolidate(struct tag_table *table)
{
    for (size_t i = 0; i < table->touched_users.count; i++) {
        struct tagged_user *user = table->touched_users.values[i];
        struct holding *holdings = user->holdings;
        qsort(holdings, user->count, sizeof *holdings, compare_holdings);
        size_t kept = 0;
        for (size_t next = 0; next < user->count;) {
            struct holding merged = holdings[next++];
            while (next < user->count && compare_holdings(&merged, &holdings[next]) == 0)
                merged.copies += holdings[next++].copies;
            if (merged.copies != 0)
                holdings[kept++] = merged;
        }
        user->count = kept;
    }
}

void tag_table_set_hidden(struct tag_table *table, struct tagged_user *user, bool is_hidden)
{
    if (user->is_hidden == is_hidden)
        return;
    user->is_hidden = is_hidden;
    touch(&table->touched_users, user, &user->is_touched);
    for (size_t i = 0; i < user->count; i++) {
        struct holding holding = user->holdings[i];
        holding.tag->hidden_rows += is_hidden ? holding.copies : -holding.copies;
        touch(&table->touched_tags, holding.tag, &holding.tag->is_touched);
    }
}

void tag_table_settle(struct tag_table *table, bool keep_users)
{
    for (size_t i = 0; i < table->touched_users.count; i++) {
        struct tagged_user *user = table->touched_users.values[i];
        user->is_touched = false;
        if (!keep_users || user->count == 0) {
            memory_free(user->holdings);
            dictionary_remove(&table->users, user);
        }
    }
    if (table->users.count == 0)
        dictionary_free(&table->users);
    for (size_t i = 0; i < table->touched_tags.count; i++) {
        struct tag *tag = table->touched_tags.values[i];
        tag->is_touched = false;
        if (tag->rows == 0) {
            dictionary_remove(&table->fields, dictionary_find(&table->fields, tag->field));
            dictionary_remove(&table->tags, tag);
        }
    }
    table->touched_users.count = table->touched_tags.count = 0;
}

size_t tagged_user_run(const struct tagged_user *user, size_t start)
{
    size_t end = start + 1;
    while (end < user->count && user->holdings[end].tag == user->holdings[start].tag)
        end++;
    return end - start;
}

struct measure tag_table_measure(const struct tag_table *table, const struct holding *run,
                                 size_t count)
{
    size_t view = run->tag->view;
    const struct decay *decay = decay_of(table->schemas[view]);
    struct measure sum = {NAN, NAN, floor_divide(table->views.views[view].now, MICROS_PER_SECOND)};
    for (size_t i = 0; i < count; i++) {
        if (run[i].copies < 0)
            continue;
        measure_accumulate(&sum.count, run[i].count * (double)run[i].copies);
        if (run[i].weight == NO_WEIGHT)
            continue;
        double weight =
            decay ? decay_value_at(decay, run[i].weight, sum.at_seconds * MICROS_PER_SECOND)
                  : real_from_ordered((int64_t)run[i].weight);
        measure_accumulate(&sum.weight, weight * (double)run[i].copies);
    }
    return sum;
}

static struct profile_tag *add_tag(struct profile *profile, const struct tag_table *table,
                                   const struct tag *tag, struct arena *arena)
{
    struct profile_tag *added = &profile->tags[profile->tag_count++];
    (void)profile_tag_label(added, dictionary_key(tag), table->views, arena);
    added->total = tag->total;
    return added;
}

struct profile tag_table_profile(const struct tag_table *table, struct text user,
                                 struct arena *arena)
{
    struct profile profile = {.user = user};
    const struct tagged_user *found = dictionary_find(&table->users, user);
    if (!found)
        return profile;
    profile.tags = arena_array(arena, found->count, sizeof *profile.tags);
    for (size_t i = 0, run; i < found->count; i += run) {
        run = tagged_user_run(found, i);
        add_tag(&profile, table, found->holdings[i].tag, arena)->measure =
            tag_table_measure(table, &found->holdings[i], run);
    }
    profile_finish(&profile);
    return profile;
}

struct profile tag_table_all_tags(const struct tag_table *table, struct arena *arena)
{
    struct profile all = {.tags = arena_array(arena, table->tags.count, sizeof *all.tags)};
    size_t cursor = 0;
    for (const struct tag *tag; (tag = dictionary_next(&table->tags, &cursor));)
        add_tag(&all, table, tag, arena);
    return all;
}
