#include "publish/redis/owner.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/hash.h"

/* What Redis says of the claim. */
struct claim {
    bool exists, is_mine, has_my_identity;
    int64_t epoch, term;
    struct buffer token, process;
};

struct owner owner_create(struct arena *arena, const struct pipeline_keys *keys, const char *url,
                          const char *identity)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    const char *process = arena_printf(arena, "process %ld on %s", (long)getpid(), host);
    const char *token = arena_printf(arena, "tally-%016" PRIx64,
                                     hash_text(text_of(process), (uint64_t)clock_utc_micros()));
    return (struct owner){
        .keys = keys,
        .url = arena_string(arena, text_of(url)),
        .identity = identity ? arena_string(arena, text_of(identity)) : token,
        .token = token,
        .process = process,
        .directory = "",
        .mask_witness = "",
    };
}

static void claim_free(struct claim *claim)
{
    buffer_free(&claim->token);
    buffer_free(&claim->process);
}

static bool read_claim(struct owner *owner, struct claim *claim, struct error *error)
{
    commands_on(&owner->check, "WATCH", owner->keys->owner);
    commands_on(&owner->check, "HMGET", owner->keys->owner);
    commands_string(&owner->check, "token");
    commands_string(&owner->check, "identity");
    commands_string(&owner->check, "epoch");
    commands_string(&owner->check, "process");
    commands_string(&owner->check, "term");
    redisReply **replies = redis_run(owner->redis, &owner->check, error);
    if (!replies)
        return false;

    redisReply **fields = replies[1]->element;
    claim->exists = fields[0]->type != REDIS_REPLY_NIL;
    claim->is_mine = text_equal(reply_text(fields[0]), text_of(owner->token));
    claim->has_my_identity = text_equal(reply_text(fields[1]), text_of(owner->identity));
    claim->epoch = reply_integer(fields[2]);
    claim->term = reply_integer(fields[4]);
    buffer_append_text(&claim->token, reply_text(fields[0]));
    buffer_append_text(&claim->process, reply_text(fields[3]));
    return true;
}

static bool is_connected(struct redis *redis, const char *token)
{
    struct error ignored;
    struct commands commands = {0};
    struct buffer needle = {0};
    commands_on(&commands, "CLIENT", text_of("LIST"));
    buffer_printf(&needle, " name=%s ", token);
    redisReply **replies = redis_run(redis, &commands, &ignored);
    bool is_listed = replies && strstr(reply_text(replies[0]).bytes, buffer_string(&needle));
    buffer_free(&needle);
    commands_free(&commands);
    return is_listed;
}

/* Where CLIENT is forbidden nobody seems alive, so the newer process wins and fences the older. */
static bool is_alive(struct owner *owner, struct claim *claim)
{
    return is_connected(owner->redis, buffer_string(&claim->token));
}

static bool fence(struct owner *owner, struct claim *claim, struct error *error)
{
    redis_fail(owner->redis, error,
               "pipeline '%s' %s %s: stop one of the two, or give one another name with "
               "--pipeline",
               owner->keys->name,
               owner->epoch == 0 ? "is already published by" : "was taken over by",
               buffer_string(&claim->process));
    return error_mark(error, ERROR_FENCED);
}

static bool may_take(struct owner *owner, struct claim *claim)
{
    if (!claim->exists || claim->is_mine)
        return true;
    if (owner->term > 0 && claim->has_my_identity)
        return claim->term <= owner->term;
    if (owner->epoch == 0)
        return claim->has_my_identity || !is_alive(owner, claim);

    /* An earlier epoch is what Redis restored from disk, or a newcomer's after a flush. */
    return claim->epoch < owner->epoch && !is_alive(owner, claim);
}

static enum transaction_result write_claim(struct owner *owner, const struct claim *claim,
                                           struct error *error)
{
    int64_t epoch = claim->epoch > owner->epoch ? claim->epoch : owner->epoch;
    epoch += claim->is_mine ? 0 : 1;
    struct commands *out = &owner->check;
    commands_on(out, "HSET", owner->keys->owner);
    commands_string(out, "token");
    commands_string(out, owner->token);
    commands_string(out, "identity");
    commands_string(out, owner->identity);
    commands_string(out, "process");
    commands_string(out, owner->process);
    commands_string(out, "epoch");
    commands_integer(out, epoch);
    commands_string(out, "term");
    commands_integer(out, owner->term);
    commands_string(out, "state");
    commands_string(out, owner->directory);
    commands_string(out, "mask");
    commands_string(out, owner->mask_witness);
    enum transaction_result result = redis_commit(owner->redis, out, NULL, error);
    commands_clear(out);
    if (result == TRANSACTION_DONE)
        owner->epoch = epoch;
    return result;
}

bool owner_connect(struct owner *owner, struct error *error)
{
    owner->redis = redis_connect(owner->url, error);
    if (!owner->redis)
        return false;
    commands_on(&owner->check, "CLIENT", text_of("SETNAME"));
    commands_string(&owner->check, owner->token);
    if (!redis_run(owner->redis, &owner->check, error) && error->kind == ERROR_UNAVAILABLE)
        return false;

    enum transaction_result result;
    do {
        struct claim claim = {0};
        bool allowed = read_claim(owner, &claim, error) &&
                       (may_take(owner, &claim) || fence(owner, &claim, error));
        result = allowed ? write_claim(owner, &claim, error) : TRANSACTION_FAILED;
        claim_free(&claim);
    } while (result == TRANSACTION_INTERRUPTED);
    return result == TRANSACTION_DONE;
}

void owner_disconnect(struct owner *owner)
{
    redis_close(owner->redis);
    owner->redis = NULL;
    commands_free(&owner->check);
}

bool owner_watch(struct owner *owner, struct error *error)
{
    struct claim claim = {0};
    bool stands = read_claim(owner, &claim, error);
    if (stands && !claim.exists)
        stands = redis_fail(owner->redis, error, "the pipeline's keys were flushed or evicted");
    else if (stands && !claim.is_mine)
        stands = fence(owner, &claim, error);
    claim_free(&claim);
    return stands;
}

redisReply **owner_commit(struct owner *owner, struct commands *commands, struct error *error)
{
    redisReply **replies = NULL;
    while (owner_watch(owner, error) &&
           redis_commit(owner->redis, commands, &replies, error) == TRANSACTION_INTERRUPTED)
        continue;
    return replies;
}

bool owner_look_up(struct redis *redis, const struct pipeline_keys *keys, struct arena *arena,
                   struct owner_facts *facts, struct error *error)
{
    const char *token, *term;
    const struct {
        const char *name, **value;
    } fields[] = {
        {"token", &token},
        {"term", &term},
        {"identity", &facts->identity},
        {"process", &facts->process},
        {"state", &facts->directory},
        {"mask", &facts->mask_witness},
    };
    struct commands commands = {0};
    commands_on(&commands, "HMGET", keys->owner);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        commands_string(&commands, fields[i].name);
    redisReply **replies = redis_run(redis, &commands, error);
    commands_free(&commands);
    if (!replies)
        return false;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const redisReply *field = replies[0]->element[i];
        *fields[i].value = field->str ? arena_string(arena, reply_text(field)) : NULL;
    }

    if (!token || !term || !facts->identity || !facts->process)
        facts->kind = OWNER_NONE;
    else if (strcmp(term, "0") != 0)
        facts->kind = OWNER_CLUSTER;
    else
        facts->kind = strcmp(facts->identity, token) == 0 ? OWNER_RUN : OWNER_SERVE;
    facts->is_connected = facts->kind != OWNER_NONE && is_connected(redis, token);
    return true;
}
