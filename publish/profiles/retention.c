/* Saved, it is a record per user: the id, whether it has a clock, and if so the clock.
 * A record of the kind HOLDS_DIGESTS is no user's. */
#include "publish/profiles/retention.h"

#include "core/wire.h"

enum { HOLDS_DIGESTS = 2 };

struct idle_clock {
    int64_t since; /* microseconds since 1970 UTC */
    uint64_t digest;
};

static bool load_record(struct retention *retention, struct text *in)
{
    struct text user;
    uint64_t has_clock;
    if (!wire_get_text(in, &user) || !wire_get_word(in, &has_clock))
        return false;
    if (has_clock == HOLDS_DIGESTS)
        return retention->holds_digests = true;
    if (has_clock)
        return text_take_copy(in, dictionary_add(&retention->clocks, user),
                              sizeof(struct idle_clock));
    retention_forget(retention, user);
    return true;
}

struct retention *retention_create(struct text saved)
{
    struct retention *retention = memory_zeroed(1, sizeof *retention);
    pthread_mutex_init(&retention->lock, NULL);
    retention->forgotten = dictionary_create(sizeof(size_t));
    retention->clocks = dictionary_create(sizeof(struct idle_clock));
    while (saved.length > 0) {
        if (!load_record(retention, &saved)) {
            retention_destroy(retention);
            return NULL;
        }
    }
    return retention;
}

void retention_destroy(struct retention *retention)
{
    dictionary_free(&retention->forgotten);
    dictionary_free(&retention->clocks);
    buffer_free(&retention->digest);
    pthread_mutex_destroy(&retention->lock);
    memory_free(retention);
}

static void save_records(const struct dictionary *users, bool has_clock, struct buffer *out)
{
    size_t cursor = 0;
    for (const void *entry; (entry = dictionary_next(users, &cursor));) {
        wire_put_text(out, dictionary_key(entry));
        wire_put_word(out, has_clock);
        if (has_clock)
            buffer_append(out, entry, sizeof(struct idle_clock));
    }
}

size_t retention_save(struct retention *retention, struct buffer *out)
{
    pthread_mutex_lock(&retention->lock);
    save_records(&retention->forgotten, false, out);
    save_records(&retention->clocks, true, out);
    size_t count = retention->forgotten.count;
    if (retention->holds_digests || (retention->mask_key && count > 0)) {
        wire_put_text(out, (struct text){});
        wire_put_word(out, HOLDS_DIGESTS);
    }
    pthread_mutex_unlock(&retention->lock);
    return count;
}

void retention_mask(struct retention *retention, const struct digest_key *key)
{
    struct dictionary before = retention->forgotten;
    retention->forgotten = dictionary_create(sizeof(size_t));
    retention->mask_key = key;
    size_t cursor = 0;
    for (const void *user; (user = dictionary_next(&before, &cursor));)
        retention_forget(retention, dictionary_key(user));
    dictionary_free(&before);
}

static struct text digest_of(struct retention *retention, const struct digest_key *key,
                             struct text user)
{
    if (!key || digest_looks_keyed(user))
        return user;
    retention->digest.length = 0;
    digest_keyed(&retention->digest, key, user);
    return buffer_text(&retention->digest);
}

struct text retention_kept_id(struct retention *retention, struct text user)
{
    return digest_of(retention, retention->mask_key, user);
}

bool retention_is_forgotten(struct retention *retention, struct text user)
{
    const struct dictionary *forgotten = &retention->forgotten;
    return forgotten->count > 0 &&
           (dictionary_find(forgotten, retention_kept_id(retention, user)) ||
            (retention->former_key &&
             dictionary_find(forgotten, digest_of(retention, retention->former_key, user))));
}

bool retention_forget(struct retention *retention, struct text user)
{
    if (retention_is_forgotten(retention, user))
        return false;
    pthread_mutex_lock(&retention->lock);
    size_t earlier = retention->forgotten.count;
    *(size_t *)dictionary_add(&retention->forgotten, retention_kept_id(retention, user)) = earlier;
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
