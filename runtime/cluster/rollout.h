/* Edits to a running cluster. The record says which phase an edit is in, and each shard's progress
 * how far that shard has come with it.
 *
 *     EDIT_PROPOSED    An instance has had SIGHUP. All backfill the new nodes from their own
 *                      partitions, beside the old pipeline, which is still the one published.
 *                      Any that fails ends the edit.
 *     EDIT_COMMITTED   The leader has seen every shard near. The edited pipeline is published.
 *                      Each instance converges, and then its new nodes read the live input.
 *     EDIT_NONE        The leader has seen every shard joined.
 *
 * A backfill's offsets are committed with its messages, as the live ones are. So a shard can change
 * hands at any point, and each record reaches the new nodes once.
 *
 *     rollout.c    what every instance does about the record
 *     proposal.c   writing it */
#ifndef RUNTIME_CLUSTER_ROLLOUT_H
#define RUNTIME_CLUSTER_ROLLOUT_H

#include "runtime/cluster/metadata_record.h"
#include "runtime/cluster/progress.h"

/* Starts zeroed. */
struct rollout {
    /* What the engine runs, and as of which state of the record. It owns both pipelines. */
    struct lineage *running, *proposal;
    uint64_t number, running_number, generation_count;
    enum edit_phase phase;
    double poll_due;

    bool has_request; /* SIGHUP, which is yet to be answered */
    double request_due;
    uint64_t file_hash, file_number; /* as it was last accepted, and the last edit by then */

    /* The leader waits for the messages of a backfill to pass through every operator. */
    size_t flush_count;
    int64_t flush_ends[CLUSTER_SHARDS];
    double steer_due;
};

struct instance;

/* Between rounds, with the record fetched and no backfill: gives the driver an engine of the
 * record's plans, with the state that it had. */
bool rollout_plan(struct instance *instance, struct error *error);

/* Once the live input is read: takes up the backfill where the shards' progress leaves it. */
void rollout_start_backfill(struct instance *instance);

/* Between rounds: looks for a later record now and then, and does what it says. */
bool rollout_follow(struct instance *instance, struct error *error);

/* Whether a message is for nodes that the engine has yet to hear of. */
bool rollout_is_behind(const struct rollout *rollout, struct text message);

/* After a round's reading. If it fails, what was read must not be committed. */
bool rollout_check_backfill(struct instance *instance, struct error *error);

/* For the shards' progress. */
struct shard_edit rollout_stage(const struct instance *instance);

void rollout_close(struct rollout *rollout);

/* Says that the cluster has accepted this text of the instance's file. */
void proposal_note_file(struct instance *instance, struct text sql);

/* Answers SIGHUP, if there has been one and the cluster is ready for it. */
void proposal_submit(struct instance *instance);

/* For the leader: moves the edit to its next phase once the shards are ready. */
void proposal_steer(struct instance *instance);

/* These two succeed once the record is such that the instance may go on. */
bool proposal_refuse(struct instance *instance, const char *cause, struct error *error);
bool proposal_mark_partial(struct instance *instance, struct error *error);

#endif
