#include "runtime/manifest.h"

#include "core/digest.h"
#include "core/wire.h"

static struct text move_to_arena(struct arena *arena, struct buffer *bytes)
{
    struct text text = arena_text(arena, buffer_text(bytes));
    buffer_free(bytes);
    return text;
}

struct text mask_witness_of(const struct schema *schema, struct arena *arena)
{
    bool has_mask = false;
    for (size_t table = 0; table < schema->table_count; table++)
        has_mask |= table_has_mask(&schema->tables[table]);
    struct error ignored; /* whoever needs the key will say that it is missing */
    struct digest_key *key = has_mask ? digest_key_from_environment(&ignored) : NULL;
    if (!key)
        return (struct text){0};
    struct buffer digest = {0};
    digest_witness(&digest, key);
    digest_key_destroy(key);
    return move_to_arena(arena, &digest);
}

struct manifest manifest_of(const struct lineage *lineage, struct arena *arena)
{
    const struct schema *schema = &lineage->pipeline->schema;
    struct buffer saved = {0};
    lineage_save(lineage, &saved);
    return (struct manifest){
        .pipeline_name = arena_text(arena, text_of(schema->name)),
        .mask_witness = mask_witness_of(schema, arena),
        .lineage = move_to_arena(arena, &saved),
    };
}

void manifest_write(struct buffer *out, struct manifest manifest)
{
    wire_put_text(out, manifest.pipeline_name);
    wire_put_text(out, manifest.mask_witness);
    wire_put_text(out, manifest.lineage);
    wire_put_text(out, manifest.positions);
    wire_put_text(out, manifest.publisher);
}

bool manifest_read(struct text *in, struct manifest *manifest)
{
    return wire_get_text(in, &manifest->pipeline_name) &&
           wire_get_text(in, &manifest->mask_witness) && wire_get_text(in, &manifest->lineage) &&
           wire_get_text(in, &manifest->positions) && wire_get_text(in, &manifest->publisher);
}
