/* Change capture wraps each row in an envelope, some of whose own fields (id, type, ts) are likely
 * names of columns too. Read as a row, it would fill those wrongly and leave the others NULL. */
#include "core/memory.h"
#include "ingest/formats/column_builder.h"

/* Debezium's CloudEvents converter adds this field, and puts its usual envelope in "data". */
#define CLOUD_EVENT_OPERATION "iodebeziumop"

struct envelope {
    const char *maker;
    const char *field;           /* that holds the row */
    const struct json_node *row; /* NULL if this envelope holds none */
};

bool envelope_may_wrap_in(struct text field)
{
    return text_equal(field, text_of("after")) || text_equal(field, text_of("before")) ||
           text_equal(field, text_of("data")) || text_equal(field, text_of("payload"));
}

static bool has_name(const struct column_builder *builder, const char *name)
{
    for (size_t i = 0; i < builder->slot_count; i++) {
        if (text_equal(builder->slots[i].name, text_of(name)))
            return true;
    }
    return false;
}

/* The field that would hold the row, going by names alone; or NULL. */
static const char *suspect_field(const struct column_builder *builder)
{
    bool is_pair = builder->slot_count == 2;
    if (has_name(builder, "op") || has_name(builder, "op_type")) {
        if (has_name(builder, "after"))
            return "after";
        if (has_name(builder, "before"))
            return "before";
    }
    if (has_name(builder, "data") && has_name(builder, "type") &&
        (is_pair || has_name(builder, "table") || has_name(builder, "database") ||
         has_name(builder, "isDdl") || has_name(builder, "old") ||
         has_name(builder, CLOUD_EVENT_OPERATION)))
        return "data";
    return is_pair && has_name(builder, "schema") && has_name(builder, "payload") ? "payload"
                                                                                  : NULL;
}

static bool is_stored(const struct column_builder *builder, const char *field)
{
    return builder_find_column(builder->table, text_of(field)) != NO_COLUMN;
}

bool envelope_is_possible(const struct column_builder *builder)
{
    const char *field = suspect_field(builder);
    return field && (builder->absent.count > 0 || !is_stored(builder, field));
}

static const struct json_node *member(const struct json_node *object, const char *name)
{
    return json_member(object, text_of(name));
}

static bool is_kind(const struct json_node *node, enum json_kind kind)
{
    return node && node->kind == kind;
}

static bool is_letter_code(const struct json_node *node)
{
    return is_kind(node, JSON_STRING) && node->text.length == 1;
}

static bool is_change_verb(const struct json_node *node)
{
    static const char *const VERBS[] = {"insert", "update", "delete"};
    if (!is_kind(node, JSON_STRING))
        return false;
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        if (text_equal_nocase(node->text, text_of(VERBS[i])))
            return true;
    }
    return text_starts_with_string(node->text, "bootstrap-");
}

static const struct json_node *changed_row(const struct json_node *change)
{
    const struct json_node *after = member(change, "after");
    return is_kind(after, JSON_OBJECT) ? after : member(change, "before");
}

static struct envelope recognise_before_and_after(const struct json_node *record)
{
    bool is_debezium = is_letter_code(member(record, "op"));
    if (!is_debezium && !is_letter_code(member(record, "op_type")))
        return (struct envelope){0};
    const struct json_node *after = member(record, "after");
    const struct json_node *before = member(record, "before");
    struct envelope envelope = {
        .maker = is_debezium ? "Debezium" : "GoldenGate",
        .field = after ? "after" : "before",
        .row = changed_row(record),
    };
    if (is_kind(envelope.row, JSON_OBJECT))
        return envelope;
    envelope.row = NULL; /* a truncation, or MongoDB's rows in strings */
    bool has_source = (after || before) && is_kind(member(record, "source"), JSON_OBJECT);
    return has_source ? envelope : (struct envelope){0};
}

/* The maker is NULL if it is no envelope. */
static struct envelope recognise(const struct json_node *record)
{
    const struct json_node *data = member(record, "data");
    bool is_change = is_change_verb(member(record, "type"));
    if (data && (member(record, "isDdl") || (is_change && data->kind == JSON_ARRAY)))
        return (struct envelope){"Canal", "data", json_element(data, 0)};
    if (is_change && is_kind(data, JSON_OBJECT) && member(record, "table"))
        return (struct envelope){"Maxwell", "data", data};
    if (is_kind(data, JSON_OBJECT) && member(record, CLOUD_EVENT_OPERATION)) {
        const struct json_node *change = member(data, "payload") ? member(data, "payload") : data;
        return (struct envelope){"Debezium", "data", changed_row(change)};
    }

    const struct json_node *schema = member(record, "schema");
    const struct json_node *payload = member(record, "payload");
    if (!is_kind(payload, JSON_OBJECT) ||
        !(is_kind(schema, JSON_OBJECT) || is_kind(schema, JSON_NULL)))
        return recognise_before_and_after(record);
    struct envelope inner = recognise_before_and_after(payload);
    if (!inner.maker)
        return (struct envelope){"Kafka Connect", "payload", payload};
    inner.field = "payload";
    return inner;
}

static bool names_a_column(const struct column_builder *builder, const struct json_node *row,
                           bool counts_filled)
{
    const struct json_node *key = json_first(row);
    for (size_t i = 0; i < row->count; i++, key = json_next(key + 1)) {
        size_t column = builder_find_column(builder->table, key->text);
        if (column != NO_COLUMN && (counts_filled || !builder->filled[column]))
            return true;
    }
    return false;
}

/* A table may be meant for the envelopes themselves: it stores the wrapped row whole, or asks for
 * nothing but what they have. */
static bool is_meant_for_row(const struct column_builder *builder, struct envelope envelope)
{
    bool lacks_columns = builder->absent.count > 0;
    if (!is_kind(envelope.row, JSON_OBJECT))
        return lacks_columns;
    if (is_stored(builder, envelope.field))
        return names_a_column(builder, envelope.row, false);
    return lacks_columns || names_a_column(builder, envelope.row, true);
}

bool envelope_check(const struct column_builder *builder, const struct json_node *record,
                    struct error *error)
{
    struct envelope envelope = recognise(record);
    if (!envelope.maker || !is_meant_for_row(builder, envelope))
        return true;
    return error_set(error,
                     "the record is a %s envelope, not a row of table %s: send the row that it "
                     "wraps, or declare only the envelope's fields, with \"%s\" as JSON",
                     envelope.maker, builder->table->name, envelope.field);
}
