#include "core/schema.h"

#include "core/fold.h"

size_t table_batch_width(const struct table_schema *table)
{
    return table->column_count + (table->primary_key.count > 0 ? KEYED_COLUMN_COUNT : 0);
}

struct type table_batch_type(const struct table_schema *table, size_t column)
{
    if (column < table->column_count)
        return table->columns[column].type;
    return type_of(column == table->column_count + KEYED_DELETED ? TYPE_BOOLEAN : TYPE_BIGINT);
}

const char *table_batch_name(const struct table_schema *table, size_t column)
{
    static const char *const KEYED_NAMES[] = {"$timestamp", "$partition", "$offset", "$deleted"};
    return column < table->column_count ? table->columns[column].name
                                        : KEYED_NAMES[column - table->column_count];
}

struct column_list column_list_first(struct arena *arena, size_t count)
{
    size_t *indexes = arena_array(arena, count, sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = i;
    return (struct column_list){indexes, count};
}

bool column_list_has(struct column_list list, size_t column)
{
    for (size_t i = 0; i < list.count; i++) {
        if (list.indexes[i] == column)
            return true;
    }
    return false;
}

bool table_has_mask(const struct table_schema *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].masked)
            return true;
    }
    return false;
}

/* A value of the time column as a folded TIMESTAMP. */
static int64_t folded_time(const struct table_schema *table, int64_t value)
{
    enum type_id type = table->columns[table->time_column].type.id;
    int64_t micros = value;
    if (type == TYPE_TIMESTAMPTZ && value != NO_TIME)
        return fold_of_instant(table->timezone, value);
    if (type == TYPE_DATE && __builtin_mul_overflow(value, MICROS_PER_DAY, &micros))
        return value < 0 ? NO_TIME : INT64_MAX;
    return micros;
}

static int64_t instant_of(const struct table_schema *table, int64_t folded)
{
    return folded == NO_TIME ? NO_TIME : fold_instant(table->timezone, folded);
}

int64_t table_time(const struct table_schema *table, int64_t value)
{
    return instant_of(table, folded_time(table, value));
}

int64_t table_stream_time(const struct table_schema *table, const struct batch *batch)
{
    if (table->time_column == NO_COLUMN)
        return NO_TIME;
    const struct vector *times = &batch->columns[table->time_column];
    return folded_time(table, fold_latest(table->timezone, times, batch->row_count));
}

int64_t table_newest_time(const struct table_schema *table, const struct batch *batch)
{
    return instant_of(table, table_stream_time(table, batch));
}

size_t schema_find_table(const struct schema *schema, const char *name)
{
    size_t table = 0;
    while (table < schema->table_count && strcmp(schema->tables[table].name, name) != 0)
        table++;
    return table;
}

size_t schema_find_view(const struct schema *schema, const char *name)
{
    size_t view = 0;
    while (view < schema->view_count &&
           !text_equal_nocase(text_of(schema->views[view].name), text_of(name)))
        view++;
    return view;
}
