#include "ingest/formats/column_builder.h"

#include "core/memory.h"

static bool create_field_parsers(struct column_builder *builder, struct error *error)
{
    const struct table_schema *table = builder->table;
    struct table_schema *sealed = &builder->sealed_table;
    *sealed = *table;
    sealed->text = (struct text_options){0};
    builder->loose_fields = field_parser_create(table, error);
    if (builder->loose_fields)
        builder->sealed_fields = field_parser_create(sealed, error);
    return builder->sealed_fields != NULL;
}

bool builder_init(struct column_builder *builder, const struct table_schema *table,
                  struct error *error)
{
    *builder = (struct column_builder){.table = table, .width = table_batch_width(table)};
    builder->columns = memory_zeroed(builder->width, sizeof *builder->columns);
    for (size_t i = 0; i < builder->width; i++)
        builder->columns[i].storage = type_storage(table_batch_type(table, i));
    builder_grow(builder, BATCH_ROWS);
    builder->absent.indexes = memory_zeroed(table->column_count, sizeof(size_t));
    builder->filled = memory_zeroed(table->column_count, sizeof(bool));
    builder->none = memory_zeroed(table->column_count, sizeof(bool));
    builder->sealed = memory_zeroed(table->column_count, sizeof(bool));
    builder->masked = memory_zeroed(table->column_count, sizeof(bool));
    for (size_t i = 0; i < table->column_count; i++)
        builder->masked[i] = table->columns[i].masked;
    builder->json = json_parser_create();
    return create_field_parsers(builder, error);
}

void builder_free(struct column_builder *builder)
{
    for (size_t i = 0; i < builder->width; i++) {
        memory_free(builder->columns[i].data);
        memory_free(builder->columns[i].missing);
    }
    field_parser_destroy(builder->loose_fields);
    field_parser_destroy(builder->sealed_fields);
    memory_free(builder->columns);
    memory_free(builder->slots);
    memory_free(builder->absent.indexes);
    memory_free(builder->filled);
    memory_free(builder->none);
    memory_free(builder->sealed);
    memory_free(builder->masked);
    json_parser_destroy(builder->json);
    arena_free(&builder->text);
    buffer_free(&builder->seal);
    arena_free(&builder->names);
    buffer_free(&builder->nested);
}

static bool is_listed(struct text names, const char *name)
{
    size_t start = 0;
    for (size_t i = 0; i <= names.length; i++) {
        if (i < names.length && names.bytes[i] != ',')
            continue;
        if (text_equal_nocase((struct text){names.bytes + start, i - start}, text_of(name)))
            return true;
        start = i + 1;
    }
    return false;
}

void builder_choose_fields(struct column_builder *builder, struct text seal)
{
    builder->fields = seal.bytes ? builder->sealed_fields : builder->loose_fields;
    builder->takes_digest = seal.bytes ? builder->sealed : builder->none;
    if (!seal.bytes || text_equal(seal, buffer_text(&builder->seal)))
        return;
    builder->seal.length = 0;
    buffer_append_text(&builder->seal, seal);
    for (size_t i = 0; i < builder->table->column_count; i++) {
        const struct column *column = &builder->table->columns[i];
        builder->sealed[i] = column->masked && is_listed(seal, column->name);
    }
}

static void *grow_zeroed(void *array, size_t old_size, size_t size)
{
    char *grown = memory_resize(array, size);
    memset(grown + old_size, 0, size - old_size);
    return grown;
}

void builder_grow(struct column_builder *builder, size_t needed)
{
    size_t old = builder->row_capacity;
    size_t capacity = old ? old : BATCH_ROWS;
    while (capacity < needed)
        capacity *= 2;
    for (size_t i = 0; i < builder->width; i++) {
        struct vector *column = &builder->columns[i];
        size_t size = storage_size(column->storage);
        column->data = grow_zeroed(column->data, old * size, capacity * size);
        column->missing = grow_zeroed(column->missing, old, capacity);
        column->capacity = capacity;
    }
    builder->row_capacity = capacity;
}

void builder_truncate(struct column_builder *builder, size_t row_count)
{
    assert(row_count <= builder->row_count);
    for (size_t i = 0; i < builder->width; i++) {
        memset(builder->columns[i].missing + row_count, 0, builder->row_count - row_count);
        builder->columns[i].has_missing &= row_count > 0;
    }
    builder->row_count = row_count;
    if (row_count > 0)
        return;
    arena_reset(&builder->text);
    builder_trim_names(builder);
    field_parser_reset(builder->loose_fields);
    field_parser_reset(builder->sealed_fields);
}

void builder_store(struct column_builder *builder, size_t column, size_t row, struct value value)
{
    struct vector *vector = &builder->columns[column];
    if (vector->storage == STORAGE_TEXT && !value.is_null) {
        bool is_needed = builder->table->columns[column].needed;
        value.text = is_needed ? arena_text(&builder->text, value.text) : (struct text){0};
    }
    vector_set(vector, row, value);
}

bool builder_check_fields(size_t field_count, struct error *error)
{
    return field_count <= RECORD_FIELDS_MAX ||
           error_set(error, "the record has %zu fields, and the limit is %d", field_count,
                     RECORD_FIELDS_MAX);
}

bool builder_check_rows(size_t row_count, struct error *error)
{
    return row_count <= RECORD_ROWS_MAX ||
           error_set(error, "the batch has %zu rows, and the limit is %d", row_count,
                     RECORD_ROWS_MAX);
}

bool builder_fail_shape(struct error *error)
{
    return error_set(error, "the record is neither a map of column names to values, nor an array "
                            "whose first element names the columns");
}

bool builder_fail_row(size_t field_count, struct error *error)
{
    return error_set(error, "expected an array of %zu values, one for each name", field_count);
}

bool builder_fail_depth(struct error *error)
{
    return error_set(error, "values are nested more than %d deep", RECORD_DEPTH_MAX);
}
