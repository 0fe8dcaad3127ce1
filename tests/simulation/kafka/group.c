#include "tests/simulation/kafka/group.h"

#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/log.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static const double HEARTBEAT_SECONDS = 0.3;

static struct member *members;
static int64_t generation, last_id;
static bool is_rebalancing;

struct member *member_create(const char *name, const char *topic, double session_seconds)
{
    struct member **link = &members;
    while (*link && strcmp((*link)->name, name) < 0)
        link = &(*link)->next;
    struct member member = {
        .next = *link,
        .process = process_current(),
        .name = arena_string(&lasting, text_of(name)),
        .topic = arena_string(&lasting, text_of(topic)),
        .session_seconds = session_seconds,
    };
    return *link = arena_copy(&lasting, &member, sizeof member);
}

bool member_take_news(struct member *member)
{
    bool had_news = member->has_news;
    member->has_news = false;
    return had_news;
}

void member_answer(struct member *member)
{
    if (member->phase == GRANTED)
        member->phase = STEADY;
    else if (member->phase == RECALLED)
        member->phase = JOINING;
}

void member_close(struct member *member)
{
    member->is_closed = true;
}

void member_abandon(struct member *member)
{
    member->phase = LEFT;
}

static void expel(struct member *member, const char *why)
{
    if (!member->id)
        return;
    trace("%s %s the group", member->process->name, why);
    member->id = 0;
    is_rebalancing = true;
}

static void heartbeat(struct member *member)
{
    member->heard_at = scheduler_now();
    if (member->is_closed && (member->phase == JOINING || member->phase == JOINED)) {
        expel(member, "leaves");
        member->phase = LEFT;
    } else if (member->phase == JOINING || (member->phase == JOINED && !member->id)) {
        if (!member->id)
            member->id = ++last_id;
        member->phase = JOINED;
        is_rebalancing = true;
    }
}

static void advance_member(struct member *member)
{
    double silence = scheduler_now() - member->heard_at;
    if (silence > member->session_seconds)
        expel(member, "times out of");
    if (member->phase == LEFT || process_is_paused(member->process))
        return;

    bool is_due = silence >= HEARTBEAT_SECONDS || member->phase == JOINING || member->is_closed;
    bool is_heard = is_due && !process_is_cut_off(member->process) && chance_of(0.5);
    if (is_heard)
        heartbeat(member);

    /* librdkafka notices by itself that its session has run out. */
    bool must_let_go = (is_heard && is_rebalancing) || !member->id || member->is_closed;
    if (member->phase == STEADY && must_let_go) {
        member->phase = RECALLED;
        member->has_news = true;
    }
}

/* As the range assignor does. */
static void deal(void)
{
    int count = (int)group_size(), rank = 0, next = 0;
    generation++;
    is_rebalancing = false;
    for (struct member *member = members; member; member = member->next) {
        if (!member->id)
            continue;
        int partitions = topic_named(member->topic)->partition_count;
        member->first_partition = next;
        member->end_partition = next += partitions / count + (rank++ < partitions % count);
        member->known_id = member->id;
        member->generation = generation;
        member->phase = GRANTED;
        member->has_news = true;
        trace("%s is granted shards %d to %d", member->process->name, member->first_partition,
              next - 1);
    }
}

void group_advance(void)
{
    bool have_all_joined = true;
    for (struct member *member = members; member; member = member->next) {
        advance_member(member);
        have_all_joined &= !member->id || member->phase == JOINED;
    }
    if (is_rebalancing && have_all_joined)
        deal();
}

size_t group_size(void)
{
    size_t count = 0;
    for (const struct member *member = members; member; member = member->next)
        count += member->id != 0;
    return count;
}

rd_kafka_resp_err_t group_admit(int64_t id, int64_t claimed_generation)
{
    for (const struct member *member = members; member; member = member->next) {
        if (member->id && member->id == id)
            return claimed_generation == generation ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                    : RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION;
    }
    return RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
}
