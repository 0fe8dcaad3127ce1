#include "publish/profiles/writer.h"

#include "core/clock.h"
#include "core/hash.h"
#include "publish/profiles/tag_table.h"

/* A few milliseconds of Redis's time. */
enum { TRANSACTION_BYTES = 256 << 10 };

/* The search for expired profiles takes at most a hundredth of the time. */
static const double REVIEW_SECONDS_MIN = 1, REVIEW_REST_FACTOR = 100;

/* Where changes are written with no copy of the profiles to go by, Redis's replies tell whether
 * each field came or went as expected. These are one user's commands, and their due sum. */
struct check {
    const struct tagged_user *user;
    size_t start, end;
    int64_t expected_sum;
};

struct profile_writer {
    const struct schema *schema;
    const struct pipeline_keys *keys;
    struct owner *owner;
    struct retention *retention;
    struct tag_table *table;
    bool keeps_users;
    bool has_read_forgotten; /* since the last full snapshot began */
    struct commands commands, question;
    struct buffer key, value;
    size_t erased_count;
    double review_due;

    struct check *checks; /* of the transaction in hand */
    size_t check_count, check_capacity;
    bool was_surprised;
};

struct profile_writer *profile_writer_create(const struct schema *schema, struct owner *owner,
                                             struct retention *retention)
{
    struct profile_writer *writer = memory_alloc(sizeof *writer);
    *writer = (struct profile_writer){
        .schema = schema, .keys = owner->keys, .owner = owner, .retention = retention};
    return writer;
}

void profile_writer_destroy(struct profile_writer *writer)
{
    tag_table_destroy(writer->table);
    commands_free(&writer->commands);
    commands_free(&writer->question);
    buffer_free(&writer->key);
    buffer_free(&writer->value);
    memory_free(writer->checks);
    memory_free(writer);
}

static struct text profile_key(struct profile_writer *writer, struct text user)
{
    return key_of_profile(&writer->key, writer->keys, user);
}

static bool is_forgotten(const struct profile_writer *writer, const struct tagged_user *user)
{
    return retention_is_forgotten(writer->retention, dictionary_key(user));
}

/* Redis's set and ours both become their union, with each masked id as its digest. The transaction
 * in hand may write a profile that was forgotten a moment ago, so it ends by deleting those. */
static bool merge_forgotten(struct profile_writer *writer, struct error *error)
{
    commands_on(&writer->question, "SMEMBERS", writer->keys->forgotten);
    redisReply **replies = redis_run(writer->owner->redis, &writer->question, error);
    if (!replies)
        return false;
    size_t shared_count = 0;
    for (size_t i = 0; i < replies[0]->elements; i++) {
        struct text user = reply_text(replies[0]->element[i]);
        bool is_news = retention_forget(writer->retention, user);
        struct text kept = retention_kept_id(writer->retention, user);
        if (is_news)
            commands_unlink(&writer->commands, profile_key(writer, kept));
        if (text_equal(kept, user)) {
            shared_count++;
            continue;
        }
        commands_extend(&writer->commands, "SREM", writer->keys->forgotten);
        commands_text(&writer->commands, user);
    }

    const struct dictionary *ours = &writer->retention->forgotten;
    size_t cursor = 0;
    for (const void *user; ours->count > shared_count && (user = dictionary_next(ours, &cursor));) {
        commands_extend(&writer->commands, "SADD", writer->keys->forgotten);
        commands_text(&writer->commands, dictionary_key(user));
    }
    writer->has_read_forgotten = true;
    return true;
}

static bool watch_forgotten(struct profile_writer *writer, struct error *error)
{
    commands_on(&writer->question, "WATCH", writer->keys->forgotten);
    commands_on(&writer->question, "SCARD", writer->keys->forgotten);
    redisReply **replies = redis_run(writer->owner->redis, &writer->question, error);
    if (!replies)
        return false;
    bool is_same = (size_t)reply_integer(replies[1]) == writer->retention->forgotten.count;
    return (is_same && writer->has_read_forgotten) || merge_forgotten(writer, error);
}

/* A user who was forgotten meanwhile had no profile left to amend. */
static void check_replies(struct profile_writer *writer, redisReply *const *replies)
{
    for (size_t i = 0; i < writer->check_count; i++) {
        struct check check = writer->checks[i];
        int64_t sum = 0;
        for (size_t reply = check.start; reply < check.end; reply++)
            sum += reply_integer(replies[reply]);
        writer->was_surprised |= sum != check.expected_sum && !is_forgotten(writer, check.user);
    }
    writer->check_count = 0;
}

static bool commit(struct profile_writer *writer, struct error *error)
{
    redisReply **replies = NULL;
    while (watch_forgotten(writer, error) && owner_watch(writer->owner, error) &&
           redis_commit(writer->owner->redis, &writer->commands, &replies, error) ==
               TRANSACTION_INTERRUPTED)
        continue;
    if (replies)
        check_replies(writer, replies);
    return replies != NULL;
}

static bool commit_if_full(struct profile_writer *writer, struct error *error)
{
    return writer->commands.bytes.length < TRANSACTION_BYTES || commit(writer, error);
}

/* Sets a field to what `value` holds, and empties that. */
static void set_field(struct profile_writer *writer, struct text key, struct text field)
{
    commands_extend(&writer->commands, "HSET", key);
    commands_text(&writer->commands, field);
    commands_text(&writer->commands, buffer_text(&writer->value));
    writer->value.length = 0;
}

static void delete_field(struct profile_writer *writer, struct text key, struct text field)
{
    commands_extend(&writer->commands, "HDEL", key);
    commands_text(&writer->commands, field);
}

static void set_tag(struct profile_writer *writer, struct text key, const struct holding *run,
                    size_t count)
{
    measure_write(&writer->value, tag_table_measure(writer->table, run, count),
                  &writer->table->views.views[run->tag->view]);
    set_field(writer, key, run->tag->field);
}

/* If the user has the tag already, from another row, the field keeps its value until a full
 * snapshot brings the sum. */
static void add_tag(struct profile_writer *writer, struct text key, const struct holding *holding)
{
    measure_write(&writer->value, tag_table_measure(writer->table, holding, 1),
                  &writer->table->views.views[holding->tag->view]);
    commands_on(&writer->commands, "HSETNX", key);
    commands_text(&writer->commands, holding->tag->field);
    commands_text(&writer->commands, buffer_text(&writer->value));
    writer->value.length = 0;
}

static uint64_t digest_of(const struct tagged_user *user)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < user->count; i++) {
        const struct holding *holding = &user->holdings[i];
        uint64_t hash = hash_text(dictionary_key(holding->tag), (uint64_t)holding->copies);
        hash = hash_combine(hash, (uint64_t)real_to_ordered(holding->count));
        hash = hash_combine(hash, (uint64_t)holding->weight);
        digest += hash_combine(hash, (uint64_t)(holding->weight >> 64));
    }
    return digest;
}

static int64_t millis_left(struct profile_writer *writer, const struct tagged_user *user)
{
    int64_t now = clock_utc_micros();
    int64_t since =
        retention_unchanged_since(writer->retention, dictionary_key(user), digest_of(user), now);
    return (writer->schema->profile_idle_micros - (now - since)) / 1000;
}

static void hide_if_gone(struct profile_writer *writer, struct tagged_user *user)
{
    bool expires = writer->schema->profile_idle_micros > 0;
    bool is_gone = is_forgotten(writer, user) || (expires && millis_left(writer, user) <= 0);
    tag_table_set_hidden(writer->table, user, is_gone);
}

/* Looks at the users whose rows changed, or at all when others may have gone too. */
static void hide_gone_users(struct profile_writer *writer, bool has_new_erasures)
{
    struct tag_table *table = writer->table;
    double started = clock_seconds();
    bool may_have_expired =
        writer->schema->profile_idle_micros > 0 && started >= writer->review_due;
    if (has_new_erasures || may_have_expired) {
        size_t cursor = 0;
        for (struct tagged_user *user; (user = dictionary_next(&table->users, &cursor));)
            hide_if_gone(writer, user);
        writer->review_due =
            started + REVIEW_SECONDS_MIN + REVIEW_REST_FACTOR * (clock_seconds() - started);
    } else {
        for (size_t i = 0; i < table->touched_users.count; i++)
            hide_if_gone(writer, table->touched_users.values[i]);
    }
}

static void replace_profile(struct profile_writer *writer, const struct tagged_user *user)
{
    struct text id = dictionary_key(user), key = profile_key(writer, id);
    commands_unlink(&writer->commands, key);
    if (user->count == 0 || is_forgotten(writer, user)) {
        retention_stop_clock(writer->retention, id);
        return;
    }
    bool expires = writer->schema->profile_idle_micros > 0;
    int64_t millis = expires ? millis_left(writer, user) : 0;
    if (expires && millis <= 0)
        return;

    for (size_t i = 0, run; i < user->count; i += run) {
        run = tagged_user_run(user, i);
        set_tag(writer, key, &user->holdings[i], run);
    }
    if (expires) {
        commands_on(&writer->commands, "PEXPIRE", key);
        commands_integer(&writer->commands, millis);
    }
}

/* Each run is a row added, a row retracted, or one of each. */
static void amend_profile(struct profile_writer *writer, const struct tagged_user *user)
{
    if (is_forgotten(writer, user))
        return;
    struct text key = profile_key(writer, dictionary_key(user));
    struct check check = {.user = user, .start = writer->commands.count};
    for (size_t i = 0, run; i < user->count; i += run) {
        run = tagged_user_run(user, i);
        if (run == 2)
            set_tag(writer, key, &user->holdings[i], run);
        else if (user->holdings[i].copies > 0)
            add_tag(writer, key, &user->holdings[i]);
        else
            delete_field(writer, key, user->holdings[i].tag->field);
        check.expected_sum += run == 1;
    }
    check.end = writer->commands.count;
    writer->checks =
        memory_grow(writer->checks, &writer->check_capacity, writer->check_count + 1, sizeof check);
    writer->checks[writer->check_count++] = check;
}

static bool has_repeated_tag(const struct tag_table *table)
{
    for (size_t i = 0; i < table->touched_users.count; i++) {
        const struct tagged_user *user = table->touched_users.values[i];
        for (size_t start = 0, run; start < user->count; start += run) {
            run = tagged_user_run(user, start);
            const struct holding *first = &user->holdings[start];
            if (run > 2 || (first->copies != 1 && first->copies != -1) ||
                (run == 2 && first[1].copies != -first->copies))
                return true;
        }
    }
    return false;
}

/* Before the profiles, so that a reader finds every tag that a profile names. */
static bool write_totals(struct profile_writer *writer, struct error *error)
{
    const struct tag_table *table = writer->table;
    commands_unlink(&writer->commands, writer->keys->tag_views);
    for (size_t i = 0; i < table->views.count; i++) {
        tag_view_write(&writer->value, &table->views.views[i]);
        set_field(writer, writer->keys->tag_views, table->views.views[i].name);
    }
    for (size_t i = 0; i < table->touched_tags.count; i++) {
        const struct tag *tag = table->touched_tags.values[i];
        if (!tag_is_shown(tag))
            continue;
        tag_write(&writer->value, tag->total, dictionary_key(tag));
        set_field(writer, writer->keys->tags, tag->field);
        if (!commit_if_full(writer, error))
            return false;
    }
    return true;
}

static bool write_profiles(struct profile_writer *writer, bool whole, struct error *error)
{
    const struct touched *users = &writer->table->touched_users;
    for (size_t i = 0; i < users->count; i++) {
        if (whole)
            replace_profile(writer, users->values[i]);
        else
            amend_profile(writer, users->values[i]);
        if (!commit_if_full(writer, error))
            return false;
    }
    return true;
}

static bool delete_unused_tags(struct profile_writer *writer, struct error *error)
{
    const struct touched *tags = &writer->table->touched_tags;
    for (size_t i = 0; i < tags->count; i++) {
        const struct tag *tag = tags->values[i];
        if (!tag_is_shown(tag))
            delete_field(writer, writer->keys->tags, tag->field);
        if (!commit_if_full(writer, error))
            return false;
    }
    return true;
}

/* Deletes the profiles and tags that Redis has and a full snapshot does not. */
static bool delete_strays(struct profile_writer *writer, struct error *error)
{
    struct redis *redis = writer->owner->redis;
    struct dictionary users = dictionary_create(0);
    bool done = redis_scan(redis, writer->keys->profile_prefix, &users, error);
    size_t cursor = 0;
    for (const void *user; done && (user = dictionary_next(&users, &cursor));) {
        if (!dictionary_find(&writer->table->users, dictionary_key(user)))
            commands_unlink(&writer->commands, profile_key(writer, dictionary_key(user)));
        done = commit_if_full(writer, error);
    }

    commands_on(&writer->question, "HKEYS", writer->keys->tags);
    redisReply **replies = done ? redis_run(redis, &writer->question, error) : NULL;
    for (size_t i = 0; replies && i < replies[0]->elements; i++) {
        if (!dictionary_find(&writer->table->fields, reply_text(replies[0]->element[i])))
            delete_field(writer, writer->keys->tags, reply_text(replies[0]->element[i]));
    }
    dictionary_free(&users);
    return replies != NULL;
}

static void start_afresh(struct profile_writer *writer)
{
    tag_table_destroy(writer->table);
    writer->table = tag_table_create(writer->schema);
    commands_clear(&writer->commands);
    commands_clear(&writer->question);
    writer->check_count = 0;
    writer->was_surprised = writer->has_read_forgotten = false;
}

enum sink_result profile_writer_update(struct profile_writer *writer,
                                       const struct snapshot *snapshot, struct error *error)
{
    if (snapshot->full)
        start_afresh(writer);
    struct tag_table *table = writer->table;
    bool has_new_erasures = writer->retention->forgotten.count != writer->erased_count;
    writer->erased_count = writer->retention->forgotten.count;
    if (table->views.count == 0 && !snapshot->full)
        return SINK_WRITTEN;
    for (size_t i = 0; i < table->views.count; i++) {
        const struct rowset *rows =
            &snapshot->views[table->schemas[i] - writer->schema->views].rows;
        tag_table_add(table, i, rows, snapshot->stream_times);
    }
    tag_table_consolidate(table);

    if (snapshot->full) {
        writer->keeps_users = writer->schema->profile_idle_micros > 0 || has_repeated_tag(table);
        retention_keep_clocks(writer->retention, &table->users);
    } else if (!writer->keeps_users && (has_new_erasures || has_repeated_tag(table))) {
        return SINK_WANTS_FULL;
    }
    hide_gone_users(writer, has_new_erasures);

    bool written = write_totals(writer, error) &&
                   write_profiles(writer, snapshot->full || writer->keeps_users, error) &&
                   delete_unused_tags(writer, error) &&
                   (!snapshot->full || delete_strays(writer, error)) && commit(writer, error);
    tag_table_settle(table, writer->keeps_users);
    if (!written)
        return SINK_FAILED;
    return writer->was_surprised ? SINK_WANTS_FULL : SINK_WRITTEN;
}

size_t profile_writer_erased_count(const struct profile_writer *writer)
{
    return writer->erased_count;
}
