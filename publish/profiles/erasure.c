#include "publish/profiles/erasure.h"

#include "core/clock.h"
#include "core/digest.h"
#include "core/format.h"
#include "core/parse.h"
#include "publish/profiles/forgotten.h"
#include "publish/profiles/reader.h"
#include "publish/redis/owner.h"

static const double POLL_SECONDS = 0.05;

struct erasure {
    struct published *published;
    bool has_numeric_users, has_masked_users;
    struct digest_key *mask_key; /* NULL unless users are masked and the key is set */
    struct dictionary pending;   /* the ids that are not known to be durable */
    bool has_dropped_tags;
    struct buffer id;
    struct arena scratch;
};

static bool read_user_type(struct erasure *erasure, struct error *error)
{
    struct tag_views views;
    if (!profiles_read_views(erasure->published, &erasure->scratch, &views, error))
        return false;
    erasure->has_numeric_users = true;
    for (size_t i = 0; i < views.count; i++)
        erasure->has_numeric_users &= views.views[i].has_numeric_users;
    return true;
}

/* The first release did not say whether it masks users. */
static bool look_for_digests(struct erasure *erasure, struct error *error)
{
    struct text *users;
    size_t count;
    if (!profiles_read_users(erasure->published, &erasure->scratch, &users, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        erasure->has_masked_users |= digest_looks_keyed(users[i]);
    return true;
}

static bool read_mask(struct erasure *erasure, struct error *error)
{
    struct published *published = erasure->published;
    struct owner_facts owner;
    if (!owner_look_up(published->redis, &published->keys, &erasure->scratch, &owner, error))
        return false;
    erasure->has_masked_users = owner.mask_witness && *owner.mask_witness;
    if (!owner.mask_witness && !erasure->has_numeric_users && !look_for_digests(erasure, error))
        return false;

    struct error ignored; /* digests can be forgotten without the key */
    erasure->mask_key = erasure->has_masked_users ? digest_key_from_environment(&ignored) : NULL;
    if (!erasure->mask_key || !owner.mask_witness)
        return true;
    digest_witness(&erasure->id, erasure->mask_key);
    return text_equal(buffer_text(&erasure->id), text_of(owner.mask_witness)) ||
           error_set(error,
                     "pipeline '%s' masks its users with another TALLY_MASK_KEY; set that one",
                     published->keys.name);
}

struct erasure *erasure_begin(struct published *published, struct error *error)
{
    struct erasure *erasure = memory_alloc(sizeof *erasure);
    *erasure = (struct erasure){.published = published, .pending = dictionary_create(0)};
    if (read_user_type(erasure, error) && read_mask(erasure, error))
        return erasure;
    erasure_destroy(erasure);
    return NULL;
}

void erasure_destroy(struct erasure *erasure)
{
    if (!erasure)
        return;
    digest_key_destroy(erasure->mask_key);
    dictionary_free(&erasure->pending);
    buffer_free(&erasure->id);
    arena_free(&erasure->scratch);
    memory_free(erasure);
}

struct request {
    struct text id;     /* as a profile's key would spell it */
    struct text digest; /* of that; empty without the mask key */
    bool stores_id, stores_digest;
};

static bool spell_number(struct erasure *erasure, struct text *id, struct error *error)
{
    struct value number;
    if (parse_value(*id, type_of(TYPE_HUGEINT), NULL, &number) != PARSE_OK ||
        memchr(id->bytes, '.', id->length))
        return error_set(error, "'%.*s' is no user's id: those of pipeline '%s' are integers",
                         (int)id->length, id->bytes, erasure->published->keys.name);
    erasure->id.length = 0;
    format_text(&erasure->id, type_of(TYPE_HUGEINT), number);
    *id = arena_text(&erasure->scratch, buffer_text(&erasure->id));
    return true;
}

static bool prepare(struct erasure *erasure, struct text given, struct request *request,
                    struct error *error)
{
    bool is_raw = erasure->has_masked_users && !digest_looks_keyed(given);
    *request = (struct request){.id = given, .stores_id = !is_raw};
    if (erasure->has_numeric_users)
        return spell_number(erasure, &request->id, error);
    if (!erasure->mask_key)
        return !is_raw || error_set(error,
                                    "pipeline '%s' masks its users: set its TALLY_MASK_KEY, or "
                                    "give each id as its digest",
                                    erasure->published->keys.name);
    erasure->id.length = 0;
    digest_keyed(&erasure->id, erasure->mask_key, given);
    request->digest = arena_text(&erasure->scratch, buffer_text(&erasure->id));
    request->stores_digest = true;
    return true;
}

static struct text profile_key(struct published *published, struct text user)
{
    return key_of_profile(&published->key, &published->keys, user);
}

static void ask_if_known(struct published *published, struct text user)
{
    commands_on(&published->commands, "EXISTS", profile_key(published, user));
    commands_on(&published->commands, "SISMEMBER", published->keys.forgotten);
    commands_text(&published->commands, user);
}

static bool take_is_known(redisReply ***replies)
{
    bool is_known = reply_integer((*replies)[0]) || reply_integer((*replies)[1]);
    *replies += 2;
    return is_known;
}

static bool is_ambiguous(const struct request *request)
{
    return request->stores_id && request->stores_digest;
}

/* An id that looks like a digest may be a masked value, such as a token. It is taken for both
 * unless Redis knows just one of the two. */
static bool disambiguate(struct published *published, struct request *requests, size_t count,
                         struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_ambiguous(&requests[i]))
            continue;
        ask_if_known(published, requests[i].id);
        ask_if_known(published, requests[i].digest);
    }
    if (published->commands.count == 0)
        return true;
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    for (size_t i = 0; replies && i < count; i++) {
        if (!is_ambiguous(&requests[i]))
            continue;
        bool knows_id = take_is_known(&replies), knows_digest = take_is_known(&replies);
        requests[i].stores_id = knows_id || !knows_digest;
        requests[i].stores_digest = knows_digest || !knows_id;
    }
    return replies != NULL;
}

static void bar(struct erasure *erasure, struct text id)
{
    struct published *published = erasure->published;
    commands_extend(&published->commands, "SADD", published->keys.forgotten);
    commands_text(&published->commands, id);
    dictionary_add(&erasure->pending, id);
}

bool erasure_request(struct erasure *erasure, const struct text *users, size_t count,
                     size_t *deleted, struct error *error)
{
    struct published *published = erasure->published;
    arena_reset(&erasure->scratch);
    struct request *requests = arena_array(&erasure->scratch, count, sizeof *requests);
    for (size_t i = 0; i < count; i++) {
        if (!prepare(erasure, users[i], &requests[i], error))
            return false;
    }
    if (!disambiguate(published, requests, count, error))
        return false;

    /* One view may have the user masked, and another not. */
    for (size_t i = 0; i < count; i++) {
        commands_on(&published->commands, "UNLINK", profile_key(published, requests[i].id));
        if (requests[i].stores_digest)
            commands_text(&published->commands, profile_key(published, requests[i].digest));
    }
    for (size_t i = 0; i < count; i++) {
        if (requests[i].stores_id)
            bar(erasure, requests[i].id);
        if (requests[i].stores_digest)
            bar(erasure, requests[i].digest);
    }
    redisReply **replies = redis_run_atomically(published->redis, &published->commands, error);
    for (size_t i = 0; replies && i < count; i++)
        *deleted += reply_integer(replies[i]) > 0;
    return replies != NULL;
}

/* Also repeats the requests that are left, in case Redis has lost them. */
static bool drop_confirmed(struct erasure *erasure, struct error *error)
{
    struct published *published = erasure->published;
    size_t count = erasure->pending.count;
    struct text *ids = dictionary_sorted_keys(&erasure->pending, &erasure->scratch);
    for (size_t i = 0; i < count; i++) {
        commands_on(&published->commands, "SISMEMBER", published->keys.erased);
        commands_text(&published->commands, ids[i]);
    }
    for (size_t i = 0; i < count; i++)
        bar(erasure, ids[i]);
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    for (size_t i = 0; replies && i < count; i++) {
        if (reply_integer(replies[i]))
            dictionary_remove(&erasure->pending, dictionary_find(&erasure->pending, ids[i]));
    }
    return replies != NULL;
}

/* Takes out of `fields` those that some profile has. */
static bool strike_held_tags(struct erasure *erasure, struct dictionary *fields,
                             struct error *error)
{
    struct published *published = erasure->published;
    struct text *users;
    size_t count;
    if (!profiles_read_users(published, &erasure->scratch, &users, &count, error))
        return false;
    for (size_t next = 0; next < count && fields->count > 0;) {
        size_t asked = 0;
        for (; asked < PROFILES_PER_READ && next < count; asked++)
            commands_on(&published->commands, "HKEYS", profile_key(published, users[next++]));
        redisReply **replies = redis_run(published->redis, &published->commands, error);
        if (!replies)
            return false;
        for (size_t i = 0; i < asked; i++) {
            for (size_t j = 0; j < replies[i]->elements; j++) {
                void *held = dictionary_find(fields, reply_text(replies[i]->element[j]));
                if (held)
                    dictionary_remove(fields, held);
            }
        }
    }
    return true;
}

/* Makes the next transaction give way to a publisher that starts or writes from now on. */
static bool watch_publisher(struct published *published, struct error *error)
{
    commands_begin(&published->commands, "UNWATCH");
    commands_on(&published->commands, "WATCH", published->keys.owner);
    commands_text(&published->commands, published->keys.tag_views);
    commands_text(&published->commands, published->keys.status);
    return redis_run(published->redis, &published->commands, error) != NULL;
}

static bool drop_unheld_tags(struct erasure *erasure, struct error *error)
{
    struct published *published = erasure->published;
    struct commands *commands = &published->commands;
    commands_on(commands, "HKEYS", published->keys.tags);
    redisReply **replies = redis_run(published->redis, commands, error);
    if (!replies)
        return false;
    struct dictionary fields = dictionary_create(0);
    for (size_t i = 0; i < replies[0]->elements; i++)
        dictionary_add(&fields, reply_text(replies[0]->element[i]));

    enum transaction_result result = TRANSACTION_FAILED;
    if (strike_held_tags(erasure, &fields, error)) {
        size_t cursor = 0;
        for (const void *field; (field = dictionary_next(&fields, &cursor));) {
            commands_extend(commands, "HDEL", published->keys.tags);
            commands_text(commands, dictionary_key(field));
        }
        result = redis_commit(published->redis, commands, NULL, error);
    }
    commands_clear(commands);
    dictionary_free(&fields);
    erasure->has_dropped_tags = result == TRANSACTION_DONE;
    return result != TRANSACTION_FAILED;
}

static bool write_down(struct erasure *erasure, const char *path, struct error *error)
{
    struct state_directory directory;
    struct retention *retention = retention_create((struct text){0});
    if (erasure->mask_key)
        retention_mask(retention, erasure->mask_key);
    size_t cursor = 0;
    for (const void *id; (id = dictionary_next(&erasure->pending, &cursor));)
        retention_forget(retention, dictionary_key(id));
    bool ok = state_directory_open(&directory, path, error) &&
              forgotten_load(&directory, retention, error) &&
              forgotten_store(&directory, retention, error);
    state_directory_close(&directory);
    retention_destroy(retention);
    return ok;
}

/* Does the work of a publisher that is not running, or says what stands in the way. */
static bool stand_in(struct erasure *erasure, const struct owner_facts *owner, const char *state,
                     struct error *obstacle)
{
    if (owner->is_connected)
        return error_set(obstacle, "%s has not confirmed it; see its log", owner->process);
    if (owner->kind == OWNER_NONE || !erasure->has_dropped_tags)
        return error_set(obstacle, "the pipeline is not being published; start it");
    if (owner->kind == OWNER_CLUSTER)
        return error_set(obstacle, "no instance of the cluster is publishing; start one");
    if (owner->kind == OWNER_RUN)
        return true;
    const char *const paths[] = {state, owner->directory};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] && state_directory_has_identity(paths[i], owner->identity))
            return write_down(erasure, paths[i], obstacle);
    }
    return error_set(obstacle, "`tally serve` is not running, and its state directory is out of "
                               "reach; start it, or give --state as a user who may write there");
}

bool erasure_await(struct erasure *erasure, const char *state, double seconds, struct error *error)
{
    struct published *published = erasure->published;
    double deadline = clock_seconds() + seconds;
    while (erasure->pending.count > 0) {
        arena_reset(&erasure->scratch);
        struct owner_facts owner;
        if (!drop_confirmed(erasure, error) || !watch_publisher(published, error) ||
            !owner_look_up(published->redis, &published->keys, &erasure->scratch, &owner, error))
            return false;
        if (!owner.is_connected && !erasure->has_dropped_tags && !drop_unheld_tags(erasure, error))
            return false;

        struct error obstacle;
        if (erasure->pending.count == 0 || stand_in(erasure, &owner, state, &obstacle))
            break;
        if (clock_seconds() >= deadline)
            return error_set(error,
                             "the erasure would be undone if Redis lost its data: %s. Then repeat "
                             "this command",
                             obstacle.message);
        clock_sleep(POLL_SECONDS);
    }
    return true;
}
