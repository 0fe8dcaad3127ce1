/* The inside of an instance, shared by its parts:
 *
 *     cluster.c      its mode of the loop: following the group, and what follows a failure
 *     assignment.c   claiming shards
 *     restore.c      bringing their state into memory
 *     round.c        one cycle, in one transaction
 *     checkpoints.c  saving shards
 *     doubt.c        resyncing keyed tables, over many rounds
 *     leader.c       the clock and the watermarks, for the owner of VIEW_SHARD
 *     overview.c     its report on the whole cluster
 *     rollout.h      edits
 *
 * Between rounds, the state in memory is exactly what the committed progress describes. If a round
 * fails that is no longer known, so all of it is dropped and loaded again. */
#ifndef RUNTIME_CLUSTER_INSTANCE_H
#define RUNTIME_CLUSTER_INSTANCE_H

#include "aggregators/remote_exchange.h"
#include "runtime/cluster/membership.h"
#include "runtime/cluster/metadata.h"
#include "runtime/cluster/rollout.h"
#include "runtime/cluster/shuffle.h"
#include "runtime/loop.h"
#include "runtime/resync.h"
#include "runtime/schedule.h"

/* How many bytes of messages one tick takes. */
enum { TICK_MESSAGE_BYTES = 32 << 20 };

/* Kafka has answered a claim before each, so that many failures in a row are not an outage. */
enum { FAILURES_MAX = 3 };

/* The keyed tables that an assignment's shards must resync. */
struct doubt {
    uint64_t waiting, resyncing;
    enum {
        DOUBT_IDLE,
        DOUBT_READING,
        DOUBT_SENT,     /* all that was read is committed as messages */
        DOUBT_AWAITING, /* those messages, up to `shuffle_ends` */
        DOUBT_DELETING,
    } phase;
    struct resync *resync;
    int64_t shuffle_ends[CLUSTER_SHARDS];
};

/* The time from a grant to its recall. Zeroed outside one. */
struct assignment {
    uint64_t shards;
    struct producer *producer;
    struct shuffle_reader *shuffle;
    struct doubt doubt;

    /* Received, but not yet counted as that: their sender knew of a later edit. */
    struct shuffle_batch early_messages;

    bool has_message_backlog;
    bool is_cluster_congested; /* some instance has a backlog of messages */
    double congestion_check_due, watermarks_due;
    uint64_t committed_digest; /* of the positions */
    double committed_at;
};

struct instance {
    struct runtime runtime; /* has `publishing` while it holds VIEW_SHARD, which makes it leader */
    struct pipeline *pipeline; /* the rollout's running one */
    struct rollout rollout;
    struct metadata metadata;
    struct membership membership;
    char name[OWNER_NAME_BYTES];
    struct assignment assignment;

    /* These last from one assignment to the next, as the driver does. */
    struct remote_exchange *remote;
    uint64_t held;    /* the shards in memory */
    uint64_t unsaved; /* those that have changed since their checkpoints */
    struct checkpoint_schedule schedule;
    size_t checkpoint_bytes[CLUSTER_SHARDS];
    struct cluster_progress progress; /* of the held shards */
    struct cluster_progress overview; /* of all, as the leader last heard */

    int failure_count; /* since the last round, of assignments that got as far as a claim */
    int checkpoint_failures[CLUSTER_SHARDS]; /* in a row */
    int64_t sent_bytes;
    struct checkpoint_stats checkpoint;
    double clock_due;
};

static inline struct instance *instance_of(struct runtime *runtime)
{
    return (struct instance *)runtime;
}

static inline bool is_leader(const struct instance *instance)
{
    return instance->runtime.publishing;
}

/* After trouble with Kafka, or when the shards have gone to another instance: drops all state.
 * Gives STEP_AGAIN, or STEP_FAILED if that has happened too often. */
enum step instance_retry(struct instance *instance, const struct error *error);

/* Takes up the membership's grant, which has some shards. After a failure, call assignment_end().
 */
bool assignment_begin(struct instance *instance, struct error *error);
void assignment_end(struct instance *instance);

/* Starts on the running pipeline's topics, where the shards' progress leaves them. */
bool assignment_read_topics(struct instance *instance, struct error *error);

/* Commits the assignment's progress, and all that its producer has sent. */
bool assignment_commit(struct instance *instance, struct error *error);

/* Sends buffers[shard] to each shard, and frees them all. Adds their sizes to `byte_count`. */
bool assignment_send(struct instance *instance, const char *topic, struct buffer *buffers,
                     size_t *byte_count, struct error *error);

/* Loads claimed shards that are not in memory, as their progress describes them. */
bool restore_shards(struct instance *instance, uint64_t shards, struct error *error);

/* Hands the engine all that is in the batch, and empties it. */
bool deliver_messages(struct instance *instance, struct shuffle_batch *batch, struct error *error);

/* The parts of a round: before the loop reads input, before its tick, and after that. */
step_hook round_begin, round_receive, round_commit;

/* Commits the assignment with the checkpoints that are due, if there are any, and then sets
 * `has_committed`. */
enum step checkpoints_commit_due(struct instance *instance, bool *has_committed,
                                 struct error *error);

/* Between rounds: checkpoints every shard that has changed. */
bool checkpoints_commit_all(struct instance *instance, struct error *error);

/* Tells every shard of the tables that the consumer doubts, if any, and then sets `has_sent`. */
bool doubt_send_notices(struct instance *instance, bool *has_sent, struct error *error);

/* The tables that a message tells of; 0 if it is no such notice. */
uint64_t doubt_read_notice(struct text message);

static inline uint64_t doubt_tables(const struct doubt *doubt)
{
    return doubt->waiting | doubt->resyncing;
}

/* Puts off the resync under way, if any. It begins again later. */
void doubt_interrupt(struct doubt *doubt);

/* While there are any, takes the place of a round's input. */
bool doubt_advance(struct instance *instance, double seconds, struct error *error);

/* Before a tick: moves the watermarks, and returns the time for it, or NO_TIME. */
int64_t leader_keep_time(struct instance *instance);

/* For struct mode. */
void overview_describe(struct runtime *runtime, struct report *report, struct arena *arena);

#endif
