/* Allocation. No function here returns NULL: when memory runs out, tally says so and exits with
 * status 1. Stored state is only ever replaced atomically, so stopping loses nothing. */
#ifndef CORE_MEMORY_H
#define CORE_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Uninitialised bytes. Release with memory_free(), as for the next three. */
void *memory_alloc(size_t size);

/* A zeroed array. */
void *memory_zeroed(size_t count, size_t size);

void *memory_resize(void *block, size_t size);
void *memory_copy(const void *source, size_t size);

/* Accepts NULL. */
void memory_free(void *block);

/* Returns `array`, moved if need be, with room for `needed` items. Capacity doubles. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t item_size);

/* Zeroed memory for hash tables, on huge pages when large. Release with the same size. */
void *memory_map(size_t size);
void memory_unmap(void *block, size_t size);

/* Bytes that this thread took, less those that it gave back, since it last asked. */
int64_t memory_take_balance(void);

#endif
