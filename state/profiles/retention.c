/* Saved, it is a record per user in the encoding of core/ordered.h: the id, and then either NULL
 * for one who was forgotten, or a time and a digest. */
#include "state/profiles/retention.h"

#include "core/ordered.h"

struct idle_clock {
    int64_t since; /* microseconds since 1970 UTC */
    uint64_t digest;
};

struct retention *retention_create(struct text saved)
{
    struct retention *retention = memory_alloc(sizeof *retention);
    pthread_mutex_init(&retention->lock, NULL);
    retention->forgotten = dictionary_create(0);
    retention->clocks = dictionary_create(sizeof(struct idle_clock));

    struct arena arena = {0};
    while (saved.length > 0) {
        struct text user = ordered_read(&saved, STORAGE_TEXT, ASCENDING, &arena).text;
        struct value since = ordered_read(&saved, STORAGE_INTEGER, ASCENDING, &arena);
        if (since.is_null) {
            dictionary_add(&retention->forgotten, user);
            continue;
        }
        struct idle_clock *clock = dictionary_add(&retention->clocks, user);
        clock->since = since.integer;
        clock->digest = (uint64_t)ordered_read(&saved, STORAGE_INTEGER, ASCENDING, &arena).integer;
    }
    arena_free(&arena);
    return retention;
}

void retention_destroy(struct retention *retention)
{
    dictionary_free(&retention->forgotten);
    dictionary_free(&retention->clocks);
    pthread_mutex_destroy(&retention->lock);
    memory_free(retention);
}

static void write_record(struct buffer *out, const void *entry, struct value since)
{
    ordered_write(out, STORAGE_TEXT, ASCENDING, (struct value){.text = dictionary_key(entry)});
    ordered_write(out, STORAGE_INTEGER, ASCENDING, since);
}

void retention_save(struct retention *retention, struct buffer *out)
{
    pthread_mutex_lock(&retention->lock);
    size_t cursor = 0;
    for (const void *entry; (entry = dictionary_next(&retention->forgotten, &cursor));)
        write_record(out, entry, (struct value){.is_null = true});
    cursor = 0;
    for (const struct idle_clock *clock; (clock = dictionary_next(&retention->clocks, &cursor));) {
        write_record(out, clock, (struct value){.integer = clock->since});
        ordered_write(out, STORAGE_INTEGER, ASCENDING,
                      (struct value){.integer = (int64_t)clock->digest});
    }
    pthread_mutex_unlock(&retention->lock);
}

bool retention_forget(struct retention *retention, struct text user)
{
    if (dictionary_find(&retention->forgotten, user))
        return false;
    pthread_mutex_lock(&retention->lock);
    dictionary_add(&retention->forgotten, user);
    pthread_mutex_unlock(&retention->lock);
    return true;
}

int64_t retention_unchanged_since(struct retention *retention, struct text user, uint64_t digest,
                                  int64_t now)
{
    pthread_mutex_lock(&retention->lock);
    struct idle_clock *clock = dictionary_add(&retention->clocks, user);
    if (clock->since == 0 || clock->digest != digest)
        *clock = (struct idle_clock){now, digest};
    pthread_mutex_unlock(&retention->lock);
    return clock->since;
}

void retention_stop_clock(struct retention *retention, struct text user)
{
    struct idle_clock *clock = dictionary_find(&retention->clocks, user);
    if (!clock)
        return;
    pthread_mutex_lock(&retention->lock);
    dictionary_remove(&retention->clocks, clock);
    pthread_mutex_unlock(&retention->lock);
}

void retention_keep_clocks(struct retention *retention, const struct dictionary *users)
{
    struct dictionary old = retention->clocks, kept = dictionary_create(sizeof(struct idle_clock));
    size_t cursor = 0;
    for (const struct idle_clock *clock; (clock = dictionary_next(&old, &cursor));) {
        if (dictionary_find(users, dictionary_key(clock)))
            *(struct idle_clock *)dictionary_add(&kept, dictionary_key(clock)) = *clock;
    }
    pthread_mutex_lock(&retention->lock);
    retention->clocks = kept;
    pthread_mutex_unlock(&retention->lock);
    dictionary_free(&old);
}
