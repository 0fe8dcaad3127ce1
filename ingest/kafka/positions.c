#include "ingest/kafka/positions.h"

#include "ingest/formats/pack.h"
#include "ingest/formats/unpack.h"

enum { POSITIONS_VERSION = 1, TABLE_FIELDS = 6 };

struct partition_position position_at(int64_t offset)
{
    return (struct partition_position){
        .first = offset,
        .next = offset,
        .last = NO_ANCHOR,
        .oldest = NO_ANCHOR,
        .newest_time = -1,
        .event_time = NO_TIME,
        .sent_time = NO_TIME,
    };
}

struct partition_position *positions_at_zero(size_t count, struct arena *arena)
{
    struct partition_position *positions = arena_array(arena, count, sizeof *positions);
    for (size_t i = 0; i < count; i++)
        positions[i] = position_at(0);
    return positions;
}

struct partition_position position_from_numbers(const int64_t *numbers, size_t count)
{
    struct partition_position position = position_at(0);
    position.newest_time = NEWEST_TIME_UNKNOWN;
    memcpy(&position, numbers, count * sizeof *numbers);
    position.last_mark = (uint32_t)position.last_mark; /* the first release kept 64 bits */
    return position;
}

void positions_add(struct positions *positions, struct arena *arena, struct table_position table)
{
    struct table_position *tables = arena_array(arena, positions->table_count + 1, sizeof table);
    for (size_t i = 0; i < positions->table_count; i++)
        tables[i] = positions->tables[i];
    tables[positions->table_count++] = table;
    positions->tables = tables;
}

static void write_table(msgpack_packer *packer, const struct table_position *table)
{
    msgpack_pack_array(packer, TABLE_FIELDS + table->partition_count);
    msgpack_pack_str_with_body(packer, table->table.bytes, table->table.length);
    msgpack_pack_str_with_body(packer, table->topic.bytes, table->topic.length);
    msgpack_pack_int64(packer, table->records);
    msgpack_pack_int64(packer, table->rows);
    msgpack_pack_int64(packer, table->dead_letters);
    msgpack_pack_int64(packer, table->has_gaps);
    for (size_t i = 0; i < table->partition_count; i++) {
        int64_t numbers[POSITION_FIELDS];
        memcpy(numbers, &table->partitions[i], sizeof numbers);
        msgpack_pack_array(packer, POSITION_FIELDS);
        for (size_t j = 0; j < POSITION_FIELDS; j++)
            msgpack_pack_int64(packer, numbers[j]);
    }
}

void positions_write(struct buffer *out, struct positions positions)
{
    msgpack_packer packer = packer_into(out);
    msgpack_pack_array(&packer, 1 + positions.table_count);
    msgpack_pack_int64(&packer, POSITIONS_VERSION);
    for (size_t i = 0; i < positions.table_count; i++)
        write_table(&packer, &positions.tables[i]);
}

struct text positions_text(struct arena *arena, struct positions positions)
{
    struct buffer bytes = {};
    positions_write(&bytes, positions);
    struct text text = arena_text(arena, buffer_text(&bytes));
    buffer_free(&bytes);
    return text;
}

/* Gives how many elements follow the first `fixed_count`. */
static bool read_array(struct unpacker *in, size_t fixed_count, size_t *rest)
{
    struct item item;
    if (!unpack_item(in, &item) || item.kind != ITEM_ARRAY || item.count < fixed_count)
        return false;
    *rest = item.count - fixed_count;
    return true;
}

static bool read_partition(struct unpacker *in, struct partition_position *out)
{
    size_t count;
    if (!read_array(in, 0, &count) || count < POSITION_FIELDS_MIN || count > POSITION_FIELDS)
        return false;
    int64_t numbers[POSITION_FIELDS];
    for (size_t i = 0; i < count; i++) {
        if (!unpack_int64(in, &numbers[i]))
            return false;
    }
    *out = position_from_numbers(numbers, count);
    return out->first >= 0 && out->first <= out->next;
}

static bool read_table(struct unpacker *in, struct arena *arena, struct table_position *out)
{
    int64_t has_gaps;
    if (!read_array(in, TABLE_FIELDS, &out->partition_count) || !unpack_string(in, &out->table) ||
        !unpack_string(in, &out->topic) || !unpack_int64(in, &out->records) ||
        !unpack_int64(in, &out->rows) || !unpack_int64(in, &out->dead_letters) ||
        !unpack_int64(in, &has_gaps))
        return false;
    out->has_gaps = has_gaps != 0;
    out->partitions = arena_array(arena, out->partition_count, sizeof *out->partitions);
    for (size_t i = 0; i < out->partition_count; i++) {
        if (!read_partition(in, &out->partitions[i]))
            return false;
    }
    return true;
}

bool positions_read(struct text saved, struct arena *arena, struct positions *out,
                    struct error *error)
{
    *out = (struct positions){0};
    if (saved.length == 0)
        return true;
    struct unpacker in = unpacker_of(saved);
    int64_t version;
    bool is_good = read_array(&in, 1, &out->table_count) && unpack_int64(&in, &version) &&
                   version == POSITIONS_VERSION;
    out->tables = arena_array(arena, out->table_count, sizeof *out->tables);
    for (size_t i = 0; is_good && i < out->table_count; i++)
        is_good = read_table(&in, arena, &out->tables[i]);
    return (is_good && in.at == in.end) ||
           error_set(error, "the saved Kafka offsets are damaged, or from a newer tally");
}

const struct table_position *positions_find(struct positions positions,
                                            const struct table_schema *table)
{
    for (size_t i = 0; i < positions.table_count; i++) {
        const struct table_position *entry = &positions.tables[i];
        if (text_equal(entry->table, text_of(table->name)) &&
            text_equal(entry->topic, text_of(table->topic)))
            return entry;
    }
    return NULL;
}
