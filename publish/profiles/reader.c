#include "publish/profiles/reader.h"

/* A profile's tags, in the order of its fields. Lua cannot pass on a much longer list. */
static const char TAGS_OF_PROFILE[] = "local fields = redis.call('HKEYS', KEYS[1]) "
                                      "if #fields == 0 or #fields > 4000 then return {} end "
                                      "return redis.call('HMGET', KEYS[2], unpack(fields))";

static bool read_views(struct published *published, const redisReply *pairs, struct arena *arena,
                       struct tag_views *views, struct error *error)
{
    views->count = pairs->elements / 2;
    views->views = arena_array(arena, views->count, sizeof *views->views);
    for (size_t i = 0; i < views->count; i++)
        views->views[i] = tag_view_read(arena_text(arena, reply_text(pairs->element[2 * i])),
                                        reply_text(pairs->element[2 * i + 1]).bytes);
    return views->count > 0 ||
           error_set(error,
                     "pipeline '%s' has no profiles: they come from views created WITH (profile = "
                     "'user_id')",
                     published->keys.name);
}

bool profiles_read_views(struct published *published, struct arena *arena, struct tag_views *views,
                         struct error *error)
{
    commands_on(&published->commands, "HGETALL", published->keys.tag_views);
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    return replies && read_views(published, replies[0], arena, views, error);
}

/* Leaves `view` NULL for a tag that is no longer published. */
static void read_tag(struct profile_tag *tag, const redisReply *stored, struct tag_views views,
                     struct arena *arena)
{
    struct text label = arena_text(arena, tag_read(reply_text(stored), &tag->total));
    if (!profile_tag_label(tag, label, views, arena))
        tag->view = NULL;
}

static struct profile read_measures(struct text user, const redisReply *pairs, struct arena *arena)
{
    struct profile profile = {.user = user, .tag_count = pairs->elements / 2};
    profile.tags = arena_array(arena, profile.tag_count, sizeof *profile.tags);
    for (size_t i = 0; i < profile.tag_count; i++)
        profile.tags[i].measure = measure_read(reply_text(pairs->element[2 * i + 1]).bytes);
    return profile;
}

/* Looks up, once each, the tags that these hashes name. The profiles have their measures. */
static bool fetch_tags(struct published *published, redisReply *const *hashes, size_t count,
                       struct tag_views views, struct arena *arena, struct profile *profiles,
                       struct error *error)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += profiles[i].tag_count;
    struct profile_tag **first = arena_array(arena, total, sizeof(struct profile_tag *));
    struct profile_tag **distinct = arena_array(arena, total, sizeof(struct profile_tag *));
    struct dictionary seen = dictionary_create(sizeof(struct profile_tag *));
    for (size_t i = 0, at = 0; i < count; i++) {
        for (size_t j = 0; j < profiles[i].tag_count; j++) {
            struct text field = reply_text(hashes[i]->element[2 * j]);
            struct profile_tag **known = dictionary_add(&seen, field);
            if (!*known) {
                *known = distinct[seen.count - 1] = &profiles[i].tags[j];
                commands_extend(&published->commands, "HMGET", published->keys.tags);
                commands_text(&published->commands, field);
            }
            first[at++] = *known;
        }
    }
    dictionary_free(&seen);

    size_t reply_count = published->commands.count;
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    if (!replies)
        return false;
    for (size_t i = 0; i < reply_count; i++) {
        for (size_t j = 0; j < replies[i]->elements; j++)
            read_tag(*distinct++, replies[i]->element[j], views, arena);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < profiles[i].tag_count; j++) {
            struct measure measure = profiles[i].tags[j].measure;
            profiles[i].tags[j] = **first++;
            profiles[i].tags[j].measure = measure;
        }
    }
    return true;
}

static void drop_unpublished_tags(struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->tag_count; i++) {
        if (profile->tags[i].view)
            profile->tags[kept++] = profile->tags[i];
    }
    profile->tag_count = kept;
}

bool profiles_read(struct published *published, const struct text *users, size_t count,
                   struct arena *arena, struct profile *profiles, struct error *error)
{
    struct commands *commands = &published->commands;
    commands_on(commands, "HGETALL", published->keys.tag_views);
    for (size_t i = 0; i < count; i++)
        commands_on(commands, "HGETALL",
                    key_of_profile(&published->key, &published->keys, users[i]));
    if (count == 1) {
        commands_on(commands, "EVAL", text_of(TAGS_OF_PROFILE));
        commands_integer(commands, 2);
        commands_text(commands, buffer_text(&published->key));
        commands_text(commands, published->keys.tags);
    }
    redisReply **replies = redis_run_atomically(published->redis, commands, error);
    struct tag_views views;
    if (!replies || !read_views(published, replies[0], arena, &views, error))
        return false;

    for (size_t i = 0; i < count; i++)
        profiles[i] = read_measures(users[i], replies[1 + i], arena);
    if (count == 1 && replies[2]->elements == profiles->tag_count) {
        for (size_t i = 0; i < profiles->tag_count; i++)
            read_tag(&profiles->tags[i], replies[2]->element[i], views, arena);
    } else if (!fetch_tags(published, replies + 1, count, views, arena, profiles, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        drop_unpublished_tags(&profiles[i]);
        profile_finish(&profiles[i]);
    }
    return true;
}

bool profiles_read_all_tags(struct published *published, struct arena *arena, struct profile *all,
                            struct text **fields, struct error *error)
{
    commands_on(&published->commands, "HGETALL", published->keys.tag_views);
    commands_on(&published->commands, "HGETALL", published->keys.tags);
    redisReply **replies = redis_run_atomically(published->redis, &published->commands, error);
    struct tag_views views;
    if (!replies || !read_views(published, replies[0], arena, &views, error))
        return false;

    const redisReply *pairs = replies[1];
    *all = (struct profile){.tags = arena_array(arena, pairs->elements / 2, sizeof *all->tags)};
    *fields = arena_array(arena, pairs->elements / 2, sizeof **fields);
    for (size_t i = 0; i + 1 < pairs->elements; i += 2) {
        read_tag(&all->tags[all->tag_count], pairs->element[i + 1], views, arena);
        if (all->tags[all->tag_count].view)
            (*fields)[all->tag_count++] = arena_text(arena, reply_text(pairs->element[i]));
    }
    return true;
}

bool profiles_read_users(struct published *published, struct arena *arena, struct text **users,
                         size_t *count, struct error *error)
{
    struct dictionary found = dictionary_create(0);
    bool scanned = redis_scan(published->redis, published->keys.profile_prefix, &found, error);
    *users = dictionary_sorted_keys(&found, arena);
    *count = found.count;
    for (size_t i = 0; i < found.count; i++)
        (*users)[i] = arena_text(arena, (*users)[i]);
    dictionary_free(&found);
    return scanned;
}
