#include "publish/profiles/audience.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/utf8.h"

enum { FIELDS_PER_BATCH = 4096 };

static bool is_text(struct value value, struct text text)
{
    return !value.is_null && text_equal(value.text, text);
}

static bool is_named(const struct profile_tag *tag, struct text term)
{
    struct text view = tag->view->name;
    return is_text(tag->id, term) || is_text(tag->name, term) ||
           (term.length > view.length && text_starts_with(term, view) &&
            term.bytes[view.length] == ':' && is_text(tag->id, text_after(term, view.length + 1)));
}

static bool unknown_tag(struct text term, struct error *error)
{
    return error_set(error, "no user has a tag with the id or name '%.*s'", (int)term.length,
                     term.bytes);
}

/* A field to ask each profile for, and the term that it stands for. */
struct probe {
    struct text field;
    size_t term;
};

struct search {
    const struct condition *condition;
    struct probe *probes;
    size_t probe_count;
    bool *held; /* per term */
};

static bool plan_search(struct search *search, const struct audience *audience, struct arena *arena,
                        struct error *error)
{
    const struct condition *condition = search->condition;
    search->held = arena_array(arena, condition->term_count, sizeof *search->held);
    for (size_t term = 0; term < condition->term_count; term++) {
        size_t before = search->probe_count;
        for (size_t i = 0; i < audience->tags.tag_count; i++) {
            if (!is_named(&audience->tags.tags[i], condition->terms[term]))
                continue;
            search->probes =
                arena_extend(arena, search->probes, search->probe_count, sizeof *search->probes);
            search->probes[search->probe_count++] = (struct probe){audience->fields[i], term};
        }
        if (search->probe_count == before)
            return unknown_tag(condition->terms[term], error);
    }
    return true;
}

static bool matches(const struct search *search, const redisReply *values)
{
    memset(search->held, 0, search->condition->term_count * sizeof *search->held);
    for (size_t i = 0; i < search->probe_count; i++)
        search->held[search->probes[i].term] |= values->element[i]->type != REDIS_REPLY_NIL;
    return condition_holds(search->condition, search->held);
}

bool audience_find(struct published *published, const struct condition *condition,
                   struct arena *arena, struct audience *audience, struct error *error)
{
    *audience = (struct audience){0};
    struct search search = {.condition = condition};
    size_t count;
    if (!published_check_tags(published, error) ||
        !profiles_read_all_tags(published, arena, &audience->tags, &audience->fields, error) ||
        !plan_search(&search, audience, arena, error) ||
        !profiles_read_users(published, arena, &audience->users, &count, error))
        return false;
    audience->has_numeric_users = profile_has_numeric_user(&audience->tags);

    struct commands *commands = &published->commands;
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && (end - start) * search.probe_count < FIELDS_PER_BATCH; end++) {
            commands_on(commands, "HMGET",
                        key_of_profile(&published->key, &published->keys, audience->users[end]));
            for (size_t i = 0; i < search.probe_count; i++)
                commands_text(commands, search.probes[i].field);
        }
        redisReply **replies = redis_run(published->redis, commands, error);
        if (!replies)
            return false;
        for (size_t i = start; i < end; i++) {
            if (matches(&search, replies[i - start]))
                audience->users[audience->count++] = audience->users[i];
        }
    }
    return true;
}

struct ranked {
    struct text user;
    double weight;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->weight != b->weight ? (a->weight > b->weight ? -1 : 1)
                                  : compare_ids(a->user, b->user);
}

/* NaN if the user does not have the tag. */
static double weight_for(const struct profile *profile, struct text term)
{
    double sum = NAN;
    for (size_t i = 0; i < profile->tag_count; i++) {
        struct measure measure = profile->tags[i].measure;
        if (is_named(&profile->tags[i], term))
            measure_accumulate(&sum, isnan(measure.weight) ? measure.count : measure.weight);
    }
    return sum;
}

static bool check_rankable(const struct profile *all, struct text term, struct error *error)
{
    unknown_tag(term, error);
    for (size_t i = 0; i < all->tag_count; i++) {
        if (!is_named(&all->tags[i], term))
            continue;
        if (all->tags[i].view->is_measured)
            return true;
        error_set(error, "tag '%.*s' has no weight or count to rank by", (int)term.length,
                  term.bytes);
    }
    return false;
}

bool audience_rank(struct published *published, struct text term, size_t limit, struct arena *arena,
                   struct audience *audience, struct error *error)
{
    struct ranked *ranked = arena_array(arena, audience->count, sizeof *ranked);
    size_t count = 0;
    struct arena scratch = {0};
    bool read = check_rankable(&audience->tags, term, error);
    for (size_t start = 0; read && start < audience->count; start += PROFILES_PER_READ) {
        struct profile profiles[PROFILES_PER_READ];
        size_t left = audience->count - start;
        size_t size = MIN(left, PROFILES_PER_READ);
        read = profiles_read(published, audience->users + start, size, &scratch, profiles, error);
        for (size_t i = 0; read && i < size; i++) {
            ranked[count] = (struct ranked){profiles[i].user, weight_for(&profiles[i], term)};
            count += !isnan(ranked[count].weight);
        }
        arena_reset(&scratch);
    }
    arena_free(&scratch);

    if (count > 1)
        qsort(ranked, count, sizeof *ranked, compare_ranked);
    audience->count = MIN(count, limit);
    audience->weights = arena_array(arena, audience->count, sizeof *audience->weights);
    for (size_t i = 0; i < audience->count; i++) {
        audience->users[i] = ranked[i].user;
        audience->weights[i] = ranked[i].weight;
    }
    return read;
}
