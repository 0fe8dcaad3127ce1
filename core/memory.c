#include "core/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef HAVE_MIMALLOC
#include <mimalloc.h>
#endif

#include "core/log.h"

enum { HUGE_PAGE = 2 << 20 };

static thread_local int64_t balance;

[[noreturn]] static void out_of_memory(size_t size)
{
    log_fatal("out of memory: the system refused %zu bytes", size);
}

static void *taken(void *block, size_t size)
{
    if (!block)
        out_of_memory(size);
    balance += (int64_t)malloc_usable_size(block);
    return block;
}

void *memory_alloc(size_t size)
{
    return taken(malloc(size ? size : 1), size);
}

void *memory_zeroed(size_t count, size_t size)
{
    return taken(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *memory_resize(void *block, size_t size)
{
    balance -= (int64_t)malloc_usable_size(block);
    return taken(realloc(block, size ? size : 1), size);
}

void *memory_copy(const void *source, size_t size)
{
    void *copy = memory_alloc(size);
    return size ? memcpy(copy, source, size) : copy;
}

void memory_free(void *block)
{
    balance -= (int64_t)malloc_usable_size(block);
    free(block);
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return array;
    size_t items = *capacity * 2 > needed ? *capacity * 2 : needed;
    size_t size;
    if (__builtin_mul_overflow(items, item_size, &size))
        out_of_memory(SIZE_MAX);
    *capacity = items;
    return memory_resize(array, size);
}

static size_t whole_pages(size_t size)
{
    return (size + HUGE_PAGE - 1) & ~(size_t)(HUGE_PAGE - 1);
}

void *memory_map(size_t size)
{
    if (size < HUGE_PAGE)
        return memory_zeroed(1, size);

    /* Only aligned ranges get huge pages, so map one page more and trim both ends. */
    size = whole_pages(size);
    char *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        out_of_memory(size);
    size_t lead = whole_pages((uintptr_t)mapped) - (uintptr_t)mapped;
    if (lead > 0)
        munmap(mapped, lead);
    munmap(mapped + lead + size, HUGE_PAGE - lead);
    madvise(mapped + lead, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        mapped[lead + at] = 0;
    balance += (int64_t)size;
    return mapped + lead;
}

void memory_unmap(void *block, size_t size)
{
    if (size < HUGE_PAGE) {
        memory_free(block);
        return;
    }
    munmap(block, whole_pages(size));
    balance -= (int64_t)whole_pages(size);
}

void memory_use_huge_pages(void)
{
#ifdef HAVE_MIMALLOC
    mi_option_enable(mi_option_large_os_pages);
    mi_option_set(mi_option_eager_commit_delay, 0);
#endif
}

int64_t memory_take_balance(void)
{
    int64_t bytes = balance;
    balance = 0;
    return bytes;
}
