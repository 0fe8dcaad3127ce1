#include "runtime/cluster/slots.h"

#include "core/invariant.h"

size_t slots_used_count(struct positions slots)
{
    size_t count = 0;
    for (size_t i = 0; i < slots.table_count; i++)
        count += slot_is_used(&slots.tables[i]);
    return count;
}

struct table_position *slot_named(struct positions slots, struct text table, struct text topic)
{
    for (size_t i = 0;; i++) {
        assert(i < slots.table_count);
        if (text_equal(slots.tables[i].table, table) && text_equal(slots.tables[i].topic, topic))
            return &slots.tables[i];
    }
}

size_t slot_of(struct positions slots, const struct table_schema *table)
{
    return (size_t)(slot_named(slots, text_of(table->name), text_of(table->topic)) - slots.tables);
}

struct positions slots_keep(struct positions slots, const struct schema *schema,
                            struct arena *arena)
{
    struct table_position *kept = arena_array(arena, slots.table_count, sizeof *kept);
    for (size_t table = 0; table < schema->table_count; table++) {
        const struct table_position *slot = positions_find(slots, &schema->tables[table]);
        if (slot)
            kept[slot - slots.tables] = *slot;
    }
    return (struct positions){kept, slots.table_count};
}
