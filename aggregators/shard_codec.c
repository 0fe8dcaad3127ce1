#include "aggregators/shard_codec.h"

#include <sys/param.h>

#include "core/wire.h"

static size_t begin(struct buffer *out, uint64_t state_key, size_t exchange, size_t shard)
{
    wire_put_word(out, state_key);
    wire_put_word(out, exchange);
    wire_put_word(out, shard);
    return wire_begin_text(out);
}

size_t section_begin(struct buffer *out, const struct op *op, size_t exchange, size_t shard)
{
    return begin(out, op->node->state_key, exchange, shard);
}

bool section_take(struct text *in, struct section *section)
{
    return wire_get_word(in, &section->state_key) &&
           wire_get_below(in, EXCHANGES_MAX, &section->exchange) &&
           wire_get_below(in, SHARD_COUNT, &section->shard) && wire_get_text(in, &section->body);
}

size_t op_set_find(struct op_set set, uint64_t state_key, size_t near)
{
    for (size_t tried = 0; tried < set.count; tried++) {
        size_t index = (near + tried) % set.count;
        if (set.ops[index]->class->save && set.ops[index]->node->state_key == state_key)
            return index;
    }
    return set.count;
}

uint64_t sections_greatest_key(struct text sections)
{
    uint64_t greatest = 0;
    for (struct section section; section_take(&sections, &section);)
        greatest = MAX(greatest, section.state_key);
    return greatest;
}

void shard_save(struct op_set set, size_t shard, struct buffer *out)
{
    for (size_t i = 0; i < set.count; i++) {
        const struct op *op = set.ops[i];
        if (op->node->is_new && !set.is_distributed) /* one process builds it again after a stop */
            continue;
        for (size_t e = 0; e < EXCHANGES_MAX && op->exchanges[e]; e++)
            assert(exchange_is_empty(op->exchanges[e])); /* or its rows would be lost */
        for (size_t own = 0; op->class->save && own < SHARD_COUNT; own++) {
            if (shard_holding(set, op, own) != shard)
                continue;
            size_t start = section_begin(out, op, 0, own);
            op->class->save(op, own, out);
            wire_end_text(out, start);
        }
    }
}

static bool load_section(struct op *op, struct section section)
{
    struct worker meter = {0};
    op_charge(&meter, op);
    bool intact = op->class->load(op, section.shard, &section.body) && section.body.length == 0;
    op_charge(&meter, NULL);
    return intact;
}

/* In a cluster, an edit can have added operators since the shard was saved. */
static bool lacks_state(struct op_set set, const uint64_t *loaded)
{
    bool lacks = false;
    for (size_t i = 0; i < set.count; i++)
        lacks |= set.ops[i]->class->load && !set.ops[i]->node->is_new && !loaded[i];
    return lacks && !set.is_distributed;
}

bool shard_load(struct op_set set, size_t shard, struct text bytes)
{
    uint64_t *loaded = memory_zeroed(set.count, sizeof *loaded); /* a bit for each own shard */
    bool intact = true;
    for (size_t index = 0; intact && bytes.length > 0;) {
        struct section section;
        intact = section_take(&bytes, &section);
        if (!intact || (index = op_set_find(set, section.state_key, index)) == set.count)
            continue;
        uint64_t bit = UINT64_C(1) << section.shard;
        intact = shard_holding(set, set.ops[index], section.shard) == shard &&
                 !(loaded[index] & bit) && load_section(set.ops[index], section);
        loaded[index] |= bit;
    }
    intact = intact && !lacks_state(set, loaded);
    memory_free(loaded);
    return intact;
}

bool shard_upgrade(size_t shard, struct text bytes, struct buffer *out)
{
    while (bytes.length > 0) {
        uint64_t state_key;
        struct text state;
        if (!wire_get_word(&bytes, &state_key) || !wire_get_text(&bytes, &state))
            return false;
        size_t start = begin(out, state_key, 0, shard);
        buffer_append_text(out, state);
        wire_end_text(out, start);
    }
    return true;
}

void shard_clear(struct op_set set, size_t shard)
{
    struct worker meter = {0};
    for (size_t i = 0; i < set.count; i++) {
        struct op *op = set.ops[i];
        op_charge(&meter, op);
        for (size_t own = 0; op->class->clear && own < SHARD_COUNT; own++) {
            if (shard_holding(set, op, own) == shard)
                op->class->clear(op, own);
        }
    }
    op_charge(&meter, NULL);
}
