#include "core/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/log.h"
#include "core/memory.h"

/* Blocks double between these sizes. */
enum { BLOCK_MIN = 1 << 10, BLOCK_MAX = 1 << 20 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*release)(void *);
    void *object;
};

static void add_block(struct arena *arena, size_t needed)
{
    size_t size = MAX(arena->size, BLOCK_MIN);
    size = MIN(size, BLOCK_MAX);
    size = MAX(size, needed);

    struct arena_block *block = memory_alloc(sizeof *block + size);
    block->older = arena->blocks;
    block->size = size;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->left = size;
    arena->size += size;
}

char *arena_bytes(struct arena *arena, size_t size)
{
    if (size > arena->left || !arena->blocks)
        add_block(arena, size);
    char *bytes = arena->next;
    arena->next += size;
    arena->left -= size;
    return bytes;
}

static void *aligned_bytes(struct arena *arena, size_t size)
{
    size_t padding = -(uintptr_t)arena->next % alignof(max_align_t);
    if (size + padding > arena->left || !arena->blocks) {
        add_block(arena, size);
        padding = 0;
    }
    return arena_bytes(arena, size + padding) + padding;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    ptrdiff_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        log_fatal("out of memory: %zu items of %zu bytes", count, size);
    return memset(aligned_bytes(arena, (size_t)bytes), 0, (size_t)bytes);
}

void *arena_copy(struct arena *arena, const void *source, size_t size)
{
    void *copy = aligned_bytes(arena, size);
    return size ? memcpy(copy, source, size) : copy;
}

struct text arena_text(struct arena *arena, struct text text)
{
    if (text.length == 0)
        return (struct text){"", 0};
    text.bytes = memcpy(arena_bytes(arena, text.length), text.bytes, text.length);
    return text;
}

char *arena_string(struct arena *arena, struct text text)
{
    char *string = arena_bytes(arena, text.length + 1);
    string[text.length] = '\0';
    return text.length ? memcpy(string, text.bytes, text.length) : string;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *string = arena_bytes(arena, size);
    va_start(args, format);
    vsnprintf(string, size, format, args);
    va_end(args);
    return string;
}

void *arena_extend(struct arena *arena, void *array, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (count & (count - 1))
        return array;
    void *larger = arena_array(arena, count ? 2 * count : 1, item_size);
    return count ? memcpy(larger, array, count * item_size) : larger;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *object)
{
    struct arena_cleanup cleanup = {arena->cleanups, release, object};
    arena->cleanups = arena_copy(arena, &cleanup, sizeof cleanup);
}

/* Runs the cleanups, and frees the blocks from `block` on. */
static void release_from(struct arena *arena, struct arena_block *block)
{
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->older)
        cleanup->release(cleanup->object);
    while (block) {
        struct arena_block *older = block->older;
        memory_free(block);
        block = older;
    }
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept)
        return;
    release_from(arena, kept->older);
    kept->older = NULL;
    *arena =
        (struct arena){.blocks = kept, .next = kept->bytes, .left = kept->size, .size = kept->size};
}

void arena_free(struct arena *arena)
{
    /* The arena may itself be in one of its blocks. */
    struct arena doomed = *arena;
    *arena = (struct arena){0};
    release_from(&doomed, doomed.blocks);
}
