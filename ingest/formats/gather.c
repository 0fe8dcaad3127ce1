#include "ingest/formats/gather.h"

#include "core/memory.h"

static bool create_field_parsers(struct gather *gather, struct error *error)
{
    const struct table_schema *table = gather->table;
    struct table_schema *sealed = &gather->sealed_table;
    *sealed = *table;
    sealed->text = (struct text_options){0};
    gather->loose_fields = field_parser_create(table, error);
    if (gather->loose_fields)
        gather->sealed_fields = field_parser_create(sealed, error);
    return gather->sealed_fields != NULL;
}

bool gather_init(struct gather *gather, const struct table_schema *table, struct error *error)
{
    *gather = (struct gather){.table = table, .width = table_batch_width(table)};
    gather->columns = memory_zeroed(gather->width, sizeof *gather->columns);
    for (size_t i = 0; i < gather->width; i++)
        gather->columns[i].storage = type_storage(table_batch_type(table, i));
    gather_grow(gather, BATCH_ROWS);
    gather->absent.indexes = memory_zeroed(table->column_count, sizeof(size_t));
    gather->filled = memory_zeroed(table->column_count, sizeof(bool));
    gather->none = memory_zeroed(table->column_count, sizeof(bool));
    gather->sealed = memory_zeroed(table->column_count, sizeof(bool));
    gather->masked = memory_zeroed(table->column_count, sizeof(bool));
    for (size_t i = 0; i < table->column_count; i++)
        gather->masked[i] = table->columns[i].masked;
    gather->json = json_parser_create();
    return create_field_parsers(gather, error);
}

void gather_free(struct gather *gather)
{
    for (size_t i = 0; i < gather->width; i++) {
        memory_free(gather->columns[i].data);
        memory_free(gather->columns[i].missing);
    }
    field_parser_destroy(gather->loose_fields);
    field_parser_destroy(gather->sealed_fields);
    memory_free(gather->columns);
    memory_free(gather->slots);
    memory_free(gather->absent.indexes);
    memory_free(gather->filled);
    memory_free(gather->none);
    memory_free(gather->sealed);
    memory_free(gather->masked);
    json_parser_destroy(gather->json);
    arena_free(&gather->text);
    buffer_free(&gather->seal);
    arena_free(&gather->names);
    buffer_free(&gather->nested);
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

void gather_choose_fields(struct gather *gather, struct text seal)
{
    gather->fields = seal.bytes ? gather->sealed_fields : gather->loose_fields;
    gather->takes_digest = seal.bytes ? gather->sealed : gather->none;
    if (!seal.bytes || text_equal(seal, buffer_text(&gather->seal)))
        return;
    gather->seal.length = 0;
    buffer_append_text(&gather->seal, seal);
    for (size_t i = 0; i < gather->table->column_count; i++) {
        const struct column *column = &gather->table->columns[i];
        gather->sealed[i] = column->masked && is_listed(seal, column->name);
    }
}

static void *grow_zeroed(void *array, size_t old_size, size_t size)
{
    char *grown = memory_resize(array, size);
    memset(grown + old_size, 0, size - old_size);
    return grown;
}

/* Capacity stays a multiple of BATCH_ROWS, so that every batch cut from it has full arrays. */
void gather_grow(struct gather *gather, size_t needed)
{
    size_t old = gather->row_capacity;
    size_t capacity = old ? old : BATCH_ROWS;
    while (capacity < needed)
        capacity *= 2;
    for (size_t i = 0; i < gather->width; i++) {
        struct vector *column = &gather->columns[i];
        size_t size = storage_size(column->storage);
        column->data = grow_zeroed(column->data, old * size, capacity * size);
        column->missing = grow_zeroed(column->missing, old, capacity);
    }
    gather->row_capacity = capacity;
}

void gather_truncate(struct gather *gather, size_t row_count)
{
    for (size_t i = 0; i < gather->width; i++) {
        memset(gather->columns[i].missing + row_count, 0, gather->row_count - row_count);
        gather->columns[i].has_missing &= row_count > 0;
    }
    gather->row_count = row_count;
    if (row_count > 0)
        return;
    arena_reset(&gather->text);
    gather_trim_names(gather);
    field_parser_reset(gather->loose_fields);
    field_parser_reset(gather->sealed_fields);
}

void gather_store(struct gather *gather, size_t column, size_t row, struct value value)
{
    struct vector *vector = &gather->columns[column];
    if (vector->storage == STORAGE_TEXT && !value.is_null) {
        bool is_needed = gather->table->columns[column].needed;
        value.text = is_needed ? arena_text(&gather->text, value.text) : (struct text){0};
    }
    vector_set(vector, row, value);
}

bool gather_check_fields(size_t field_count, struct error *error)
{
    return field_count <= RECORD_FIELDS_MAX ||
           error_set(error, "the record has %zu fields, and the limit is %d", field_count,
                     RECORD_FIELDS_MAX);
}

bool gather_check_rows(size_t row_count, struct error *error)
{
    return row_count <= RECORD_ROWS_MAX ||
           error_set(error, "the batch has %zu rows, and the limit is %d", row_count,
                     RECORD_ROWS_MAX);
}

bool gather_fail_shape(struct error *error)
{
    return error_set(error, "the record is neither a map of column names to values, nor an array "
                            "whose first element names the columns");
}

bool gather_fail_row(size_t field_count, struct error *error)
{
    return error_set(error, "expected an array of %zu values, one for each name", field_count);
}

bool gather_fail_depth(struct error *error)
{
    return error_set(error, "values are nested more than %d deep", RECORD_DEPTH_MAX);
}
