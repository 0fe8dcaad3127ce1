/* Allocation. No function here returns NULL: when memory runs out, tally says so and exits with
 * status 1. Stored state is only ever replaced atomically, so stopping loses nothing.
 *
 * Except under sanitizers, malloc() is mimalloc's, for the libraries too. */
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

/* Zeroed, for hash tables. Release with the same size: a large one goes back to the system. */
void *memory_map(size_t size);
void memory_unmap(void *block, size_t size);

/* Makes the heap grow by huge pages from now on. Looking up a large state is otherwise mostly a
 * wait for page tables. Call it before starting threads. */
void memory_use_huge_pages(void);

/* Bytes that this thread took, less those that it gave back, since it last asked. */
int64_t memory_take_balance(void);

#endif
