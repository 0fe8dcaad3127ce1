#include "aggregators/functions/compiled.h"

#include "core/hash.h"

enum {
    CACHE_SLOTS = 2048,
    CACHE_ENTRIES_MAX = CACHE_SLOTS / 2,
    CACHE_BYTES_MAX = 16 << 20,
};

struct entry {
    bool is_used;
    struct text source;
    const void *compiled;
};

struct scratch {
    void *workspace;
    struct arena cache; /* holds the slots and all that they point to */
    struct entry *slots;
    size_t entry_count;
};

const struct compiled_argument *bind_compiled(struct bind *bind, struct compiled_argument argument,
                                              struct error *error)
{
    struct arena *arena = bind->context->arena;
    const struct expr *source = bind->args[argument.index];
    if (source->kind != EXPR_CONSTANT) {
        bind->binding.flags |= FUNCTION_CAN_FAIL;
    } else if (!source->constant.is_null) {
        argument.constant = argument.compile(arena, source->constant.text, argument.options, error);
        if (!argument.constant)
            return NULL;
    }
    bind->binding.prepared = arena_copy(arena, &argument, sizeof argument);
    return bind->binding.prepared;
}

static void release_scratch(void *object)
{
    struct scratch *scratch = object;
    arena_free(&scratch->cache);
}

static struct scratch *scratch_of(struct call *call)
{
    if (!call->scratch)
        call_keep_scratch(call, arena_array(call->program_arena, 1, sizeof(struct scratch)),
                          release_scratch);
    return call->scratch;
}

const void *call_compile(struct call *call, struct text source)
{
    struct scratch *scratch = scratch_of(call);
    if (!scratch->slots || scratch->entry_count == CACHE_ENTRIES_MAX ||
        scratch->cache.size > CACHE_BYTES_MAX) {
        arena_free(&scratch->cache);
        scratch->cache = (struct arena){0};
        scratch->slots = arena_array(&scratch->cache, CACHE_SLOTS, sizeof(struct entry));
        scratch->entry_count = 0;
    }

    size_t slot = hash_text(source, (uintptr_t)scratch) % CACHE_SLOTS;
    for (; scratch->slots[slot].is_used; slot = (slot + 1) % CACHE_SLOTS)
        if (text_equal(scratch->slots[slot].source, source))
            return scratch->slots[slot].compiled;

    const struct compiled_argument *argument = call->prepared;
    struct error ignored;
    scratch->slots[slot] = (struct entry){
        .is_used = true,
        .source = arena_text(&scratch->cache, source),
        .compiled = argument->compile(&scratch->cache, source, argument->options, &ignored),
    };
    scratch->entry_count++;
    return scratch->slots[slot].compiled;
}

void *call_workspace(struct call *call, size_t size, void (*release)(void *workspace))
{
    struct scratch *scratch = scratch_of(call);
    if (!scratch->workspace) {
        scratch->workspace = arena_array(call->program_arena, 1, size);
        if (release)
            arena_defer(call->program_arena, release, scratch->workspace);
    }
    return scratch->workspace;
}
