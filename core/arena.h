/* Many allocations with one lifetime. A zeroed arena is empty and ready. Not thread-safe. */
#ifndef CORE_ARENA_H
#define CORE_ARENA_H

#include <stddef.h>

#include "core/text.h"

struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t left;
    size_t size; /* bytes held */
};

/* A zeroed array, aligned for any type. */
void *arena_array(struct arena *arena, size_t count, size_t size);

/* Uninitialised and unaligned: for text. */
char *arena_bytes(struct arena *arena, size_t size);

/* An aligned copy. */
void *arena_copy(struct arena *arena, const void *source, size_t size);

struct text arena_text(struct arena *arena, struct text text);

/* NUL-terminated. */
char *arena_string(struct arena *arena, struct text text);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns `array`, which holds `count` items and came from this function or is NULL, with room
 * for one more. */
void *arena_extend(struct arena *arena, void *array, size_t count, size_t item_size);

/* Calls release(object) at the next reset or free, newest first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *object);

/* Forgets every allocation and keeps a block for reuse. */
void arena_reset(struct arena *arena);

void arena_free(struct arena *arena);

#endif
