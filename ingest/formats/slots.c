/* Matches the names of a record's fields to columns. A topic whose records have optional fields
 * comes here for most of them, so what each name means is worked out once and remembered. */
#include "core/hash.h"
#include "core/memory.h"
#include "ingest/formats/column_builder.h"
#include "ingest/values/names.h"

enum { NAME_BYTES_MAX = 1 << 20 };

size_t builder_find_column(const struct table_schema *table, struct text name)
{
    size_t found = NO_COLUMN;
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].generated)
            continue;
        struct text declared = text_of(table->columns[i].name);
        if (text_equal(declared, name))
            return i;
        if (found == NO_COLUMN && text_equal_nocase(declared, name))
            found = i;
    }
    for (size_t i = 0; found == NO_COLUMN && i < table->column_count; i++) {
        if (!table->columns[i].generated && name_likeness(text_of(table->columns[i].name), name))
            found = i;
    }
    return found;
}

static uint64_t direct_limit(struct type type)
{
    switch (type.id) {
    case TYPE_TINYINT:
        return UINT64_C(1) << 7;
    case TYPE_SMALLINT:
        return UINT64_C(1) << 15;
    case TYPE_INTEGER:
        return UINT64_C(1) << 31;
    case TYPE_BIGINT:
        return UINT64_C(1) << 63;
    default:
        return 0;
    }
}

static struct slot make_slot(struct column_builder *builder, struct text name)
{
    struct slot slot = {
        .name = {arena_string(&builder->names, name), name.length},
        .column = builder_find_column(builder->table, name),
        .has_plain_name = true,
        .may_wrap_row = envelope_may_wrap_in(name),
    };
    for (size_t i = 0; i < name.length; i++)
        slot.has_plain_name &= is_unescaped(name.bytes[i]);
    slot.named_column = slot.column;
    if (slot.column != NO_COLUMN) {
        const struct column *column = &builder->table->columns[slot.column];
        slot.vector = &builder->columns[slot.column];
        slot.direct_limit = direct_limit(column->type);
        slot.is_loose = !text_equal_nocase(name, text_of(column->name));
    }
    return slot;
}

static const struct slot *recall_slot(struct column_builder *builder, struct text name)
{
    struct slot *known = &builder->known_slots[hash_text(name, 0) % KNOWN_SLOT_COUNT];
    if (!known->name.bytes || !slot_is_named(known, name))
        *known = make_slot(builder, name);
    return known;
}

void builder_rebind(struct column_builder *builder, size_t position, struct text name)
{
    if (position == builder->slot_capacity)
        builder->slots = memory_grow(builder->slots, &builder->slot_capacity, position + 1,
                                     sizeof *builder->slots);
    builder->slots[position] = *recall_slot(builder, name);
    builder->slot_count = position + 1;
    builder->is_settled = false;
}

void builder_trim_names(struct column_builder *builder)
{
    if (builder->names.size <= NAME_BYTES_MAX)
        return;
    arena_free(&builder->names);
    memset(builder->known_slots, 0, sizeof builder->known_slots);
    builder->slot_count = 0;
    builder->is_settled = false;
}

/* As in a file's header, "id" fills the column id, and "_id" is then skipped. */
static bool settle_rivals(struct column_builder *builder, size_t column, struct error *error)
{
    size_t close_count = 0;
    for (size_t i = 0; i < builder->slot_count; i++) {
        struct slot *slot = &builder->slots[i];
        if (slot->named_column != column)
            continue;
        close_count += !slot->is_loose;
        if (slot->is_loose) {
            slot->column = NO_COLUMN;
            slot->direct_limit = 0;
        }
    }
    return close_count == 1 ||
           error_set(error, "column %s is given twice", builder->table->columns[column].name);
}

static bool match_columns(struct column_builder *builder, struct error *error)
{
    const struct table_schema *table = builder->table;
    bool is_good = true;
    bool fills_any = false;
    bool may_wrap_row = false;
    memset(builder->filled, 0, table->column_count * sizeof *builder->filled);
    for (size_t i = 0; i < builder->slot_count; i++) {
        struct slot *slot = &builder->slots[i];
        may_wrap_row |= slot->may_wrap_row;
        if (slot->column != slot->named_column) /* its rival in the last record may be gone */
            *slot = *recall_slot(builder, slot->name);
        size_t column = slot->column;
        if (column == NO_COLUMN)
            continue;
        if (builder->filled[column])
            is_good &= settle_rivals(builder, column, error);
        builder->filled[column] = fills_any = true;
    }

    builder->absent.count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!builder->filled[i] && !table->columns[i].generated)
            builder->absent.indexes[builder->absent.count++] = i;
    }
    builder->may_be_envelope = may_wrap_row && envelope_is_possible(builder);
    if (!fills_any)
        return error_set(error, "the record names none of the columns of table %s", table->name);
    return is_good;
}

static bool check_absent_columns(const struct column_builder *builder, struct error *error)
{
    for (size_t i = 0; i < builder->absent.count; i++) {
        const struct column *column = &builder->table->columns[builder->absent.indexes[i]];
        if (column->not_null)
            return error_set(error, "column %s is missing, and cannot be NULL", column->name);
    }
    return true;
}

bool builder_match_slots(struct column_builder *builder, size_t field_count, struct error *error)
{
    builder->slot_count = field_count;
    builder->is_settled = match_columns(builder, error) && check_absent_columns(builder, error);
    return builder->is_settled;
}

void builder_fill_absent(struct column_builder *builder, size_t first_row)
{
    for (size_t i = 0; i < builder->absent.count; i++) {
        for (size_t row = first_row; row < builder->row_count; row++)
            vector_set_missing(&builder->columns[builder->absent.indexes[i]], row, MISSING_NULL);
    }
}
