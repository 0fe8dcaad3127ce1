#include "core/schema.h"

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
