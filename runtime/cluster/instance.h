/* The inside of an instance, shared by its parts:
 *
 *     cluster.c   the loop, and what follows a failure
 *     assignment.c    claiming shards, and bringing their state into memory
 *     round.c     one tick, in one transaction
 *     doubt.c     resyncing keyed tables, over many rounds
 *     leader.c    publishing, for the owner of VIEW_SHARD
 *
 * Between rounds, the state in memory is exactly what the committed progress describes. If a round
 * fails that is no longer known, so all of it is dropped and loaded again. */
#ifndef RUNTIME_CLUSTER_INSTANCE_H
#define RUNTIME_CLUSTER_INSTANCE_H

#include "runtime/cluster/membership.h"
#include "runtime/cluster/metadata.h"
#include "runtime/cluster/shuffle.h"
#include "runtime/resync.h"

/* How many bytes of messages one tick takes. */
enum { TICK_MESSAGE_BYTES = 32 << 20 };

/* Kafka has answered a claim before each, so that many failures in a row are not an outage. */
enum { FAILURES_MAX = 3 };

enum outcome {
    OUTCOME_DONE,
    OUTCOME_RETRY, /* trouble with Kafka, or the shards have gone to another instance */
    OUTCOME_FATAL,
};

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
    struct consumer *consumer;
    struct doubt doubt;

    bool has_input_ended;
    bool has_message_backlog, is_input_behind;
    bool is_cluster_congested; /* some instance has a backlog of messages */
    double congestion_check_due, watermarks_due;
    uint64_t committed_digest; /* of the positions */
    double committed_at;
};

/* What an instance knows of a shard that it holds, beyond its progress. */
struct holding {
    bool has_changed; /* since its checkpoint */
    double checkpoint_due;
    double rested_at; /* no checkpoint is hurried to before this */
    size_t checkpoint_bytes;
};

struct instance {
    const struct cluster_options *options;
    struct pipeline *pipeline;
    struct metadata metadata;
    struct membership membership;
    struct outage_watch *outage_watch;
    char name[OWNER_NAME_BYTES];
    struct assignment assignment;

    /* These last from one assignment to the next. */
    struct driver *driver;
    struct remote_exchange *remote;
    uint64_t held; /* the shards in memory */
    struct holding holdings[CLUSTER_SHARDS];
    struct cluster_progress progress; /* of those */
    struct leader *leader;            /* while it holds VIEW_SHARD */
    struct buffer publisher_state;    /* as in that shard's checkpoint */

    int failure_count; /* since the last round, of assignments that got as far as a claim */
    int checkpoint_failures[CLUSTER_SHARDS]; /* in a row */
    bool has_cluster_ended;
    int64_t sent_bytes;
    struct checkpoint_stats checkpoint;
    double clock_due;
};

/* Takes up the membership's grant, which has some shards. After a failure, call assignment_end().
 */
bool assignment_begin(struct instance *instance, struct error *error);
void assignment_end(struct instance *instance);

/* Commits the assignment's progress, and all that its producer has sent. */
bool assignment_commit(struct instance *instance, struct error *error);

/* Hands the engine all that is in the bag, and empties it. */
bool deliver_messages(struct instance *instance, struct shuffle_batch *bag, struct error *error);

/* Tells every shard of the tables that the consumer doubts, if any, and then sets `has_sent`. */
bool doubt_send_notices(struct instance *instance, bool *has_sent, struct error *error);

/* The tables that a message tells of; 0 if it is no such notice. */
uint64_t doubt_read_notice(struct text message);

static inline uint64_t doubt_tables(const struct doubt *doubt)
{
    return doubt->waiting | doubt->resyncing;
}

/* While there are any, takes the place of a round's input. */
bool doubt_advance(struct instance *instance, double seconds, struct error *error);

enum outcome round_run(struct instance *instance, struct error *error);

/* Between rounds: checkpoints every shard that has changed. */
bool round_checkpoint_all(struct instance *instance, struct error *error);

/* Borrows the instance. `term` is that of its claim on VIEW_SHARD. */
struct leader *leader_create(struct instance *instance, int64_t term);

/* Accepts NULL. */
void leader_destroy(struct leader *leader);

/* Between rounds. The first publishes if that is due and Redis is ready; the second insists. */
void leader_publish(struct leader *leader);
bool leader_publish_last(struct leader *leader, struct error *error);

/* Brings the instance's `publisher_state` up to date, and returns whether it changed. */
bool leader_save(struct leader *leader);

/* Says that a checkpoint with that state is committed. */
void leader_note_checkpoint(struct leader *leader);

#endif
