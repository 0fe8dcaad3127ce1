/* What the two record formats share: columns that grow as records fill them, and the match
 * between a record's field names and those columns. Private to the record decoder.
 *
 * A format writes rows from `row_count` on, and advances it over each row that it has begun. */
#ifndef INGEST_FORMATS_COLUMN_BUILDER_H
#define INGEST_FORMATS_COLUMN_BUILDER_H

#include "core/digest.h"
#include "core/json.h"
#include "ingest/formats/record.h"
#include "ingest/values/field.h"

/* Where the field at one position of a row goes. */
struct slot {
    struct vector *vector;
    uint64_t direct_limit; /* whole numbers from 0 to below this need no conversion */
    size_t column;         /* NO_COLUMN for a field that the table does not store */
    size_t named_column;   /* the same, even if another field names that column more exactly */
    struct text name;
    bool has_plain_name; /* JSON can spell it with no escapes */
    bool is_loose;       /* it differs from the column's in more than letter case */
    bool may_wrap_row;   /* an envelope has such a field */
};

enum { KNOWN_SLOT_COUNT = 512 };

struct column_builder {
    const struct table_schema *table;
    struct vector *columns; /* as wide as the table's batches; flags are 0 from row_count on */
    size_t width;
    size_t row_count, row_capacity;
    struct arena text;

    /* The fields of the last row, which the next one most likely repeats. */
    struct slot *slots;
    size_t slot_count, slot_capacity;
    struct column_list absent; /* stored columns that no slot fills */
    bool *filled;              /* per column: the others */
    bool is_settled;           /* the slots were checked, and all else about them is right */
    bool may_be_envelope;      /* only the values can tell */

    struct field_parser *fields; /* for the current record: one of the next two */
    struct field_parser *loose_fields, *sealed_fields;
    struct table_schema sealed_table; /* no text options */
    struct buffer seal;

    /* Per column: whether a string that looks like a digest is taken for one. It is one of the
     * next three. */
    const bool *takes_digest;
    bool *none, *sealed, *masked;

    struct slot known_slots[KNOWN_SLOT_COUNT]; /* a cache, by the hash of their names */
    struct arena names;

    struct json_parser *json;
    bool was_nested;      /* the last JSON object held another, or an array */
    struct buffer nested; /* scratch for a nested value as JSON */
};

/* On failure, builder_free() is still due. */
bool builder_init(struct column_builder *builder, const struct table_schema *table,
                  struct error *error);
void builder_free(struct column_builder *builder);

/* Forgets the rows from `row_count` on. With none left, also their text, and perhaps the slots. */
void builder_truncate(struct column_builder *builder, size_t row_count);

/* Picks the field parser for a record with this seal, or none. */
void builder_choose_fields(struct column_builder *builder, struct text seal);

void builder_grow(struct column_builder *builder, size_t needed);

/* Adds rows to be filled, and returns the first. */
static inline size_t builder_add_rows(struct column_builder *builder, size_t count)
{
    size_t first = builder->row_count;
    if (first + count > builder->row_capacity)
        builder_grow(builder, first + count);
    builder->row_count += count;
    return first;
}

static inline bool is_unescaped(char byte)
{
    return (unsigned char)byte >= ' ' && byte != '"' && byte != '\\';
}

/* As memcmp() == 0. Most names fit two overlapping words, which is quicker than the call. */
static inline bool bytes_match(const char *bytes, struct text text)
{
    size_t length = text.length;
    if (length >= 8 && length <= 16)
        return memcmp(bytes, text.bytes, 8) == 0 &&
               memcmp(bytes + length - 8, text.bytes + length - 8, 8) == 0;
    if (length >= 4 && length < 8)
        return memcmp(bytes, text.bytes, 4) == 0 &&
               memcmp(bytes + length - 4, text.bytes + length - 4, 4) == 0;
    return length == 0 || memcmp(bytes, text.bytes, length) == 0;
}

static inline bool slot_is_named(const struct slot *slot, struct text name)
{
    return name.length == slot->name.length && bytes_match(name.bytes, slot->name);
}

/* The stored column that the name fits best, or NO_COLUMN. */
size_t builder_find_column(const struct table_schema *table, struct text name);

void builder_rebind(struct column_builder *builder, size_t position, struct text name);

/* Forgets the slots if their names have come to take much memory. */
void builder_trim_names(struct column_builder *builder);

/* Names the field of a row at a position. Positions must come in turn from 0. */
static inline void builder_bind(struct column_builder *builder, size_t position, struct text name)
{
    if (position >= builder->slot_count || !slot_is_named(&builder->slots[position], name))
        builder_rebind(builder, position, name);
}

bool builder_match_slots(struct column_builder *builder, size_t field_count, struct error *error);
void builder_fill_absent(struct column_builder *builder, size_t first_row);

/* Once `field_count` names are bound: checks them, points their slots at columns, and makes the
 * columns that they leave out NULL in the rows from `first_row` on. */
static inline bool builder_settle(struct column_builder *builder, size_t field_count,
                                  size_t first_row, struct error *error)
{
    if ((!builder->is_settled || field_count != builder->slot_count) &&
        !builder_match_slots(builder, field_count, error))
        return false;
    if (builder->absent.count > 0)
        builder_fill_absent(builder, first_row);
    return true;
}

/* Whether a record with the last one's names needs no more than its values read. */
static inline bool builder_is_routine(const struct column_builder *builder)
{
    return builder->is_settled && !builder->may_be_envelope;
}

/* A record's string, to a value of a stored column. */
static inline bool builder_convert_string(struct column_builder *builder, size_t column,
                                          struct text text, struct value *out, struct error *error)
{
    if (!builder->takes_digest[column] || !digest_looks_keyed(text))
        return field_from_text(builder->fields, column, text, true, out, error);
    *out = (struct value){.text = text};
    return true;
}

/* Stores a value, and keeps a copy of its text. */
void builder_store(struct column_builder *builder, size_t column, size_t row, struct value value);

/* These fail, with a message, past the limits in ingest/formats/record.h. */
bool builder_check_fields(size_t field_count, struct error *error);
bool builder_check_rows(size_t row_count, struct error *error);

/* Messages that both formats need. They return false. */
bool builder_fail_shape(struct error *error);
bool builder_fail_row(size_t field_count, struct error *error);
bool builder_fail_depth(struct error *error);

/* The formats. On failure, the caller truncates. */
bool builder_msgpack(struct column_builder *builder, struct text record, struct error *error);
bool builder_json(struct column_builder *builder, struct text record, struct error *error);
bool builder_tombstone(struct column_builder *builder, struct text key, struct error *error);

/* Fails unless the record's key is the primary key of the last row. */
bool builder_check_key(struct column_builder *builder, struct text key, size_t row,
                       struct error *error);

/* The first goes by one name, and the second by all those just bound. The third then fails, naming
 * the envelope, if the record is one and the table was meant for the row inside. */
bool envelope_may_wrap_in(struct text field);
bool envelope_is_possible(const struct column_builder *builder);
bool envelope_check(const struct column_builder *builder, const struct json_node *record,
                    struct error *error);

/* One whole MessagePack value as JSON nodes of the builder's parser, or NULL. */
const struct json_node *builder_parse_msgpack(struct column_builder *builder, struct text bytes);

/* Reads a record of the simplest kind, or returns false having changed nothing. */
bool builder_flat_json(struct column_builder *builder, struct text record);

/* One parsed value, to a stored column. */
bool builder_json_value(struct column_builder *builder, size_t column, size_t row,
                        const struct json_node *node, struct error *error);

struct text *split_msgpack(struct text batch, struct arena *arena, size_t *count);
struct text *split_json(struct text batch, struct arena *arena, size_t *count);

#endif
