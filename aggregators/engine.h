/* Keeps the views of a plan current.
 *
 * Time alternates between two phases. First workers push batches, each at its own pace. Then, while
 * nobody pushes, a tick carries those changes through to every view, so that all views stand at the
 * same point of the input. Only engine_push() and engine_is_full() may be called concurrently. */
#ifndef AGGREGATORS_ENGINE_H
#define AGGREGATORS_ENGINE_H

#include "aggregators/faults.h"
#include "aggregators/plan.h"
#include "aggregators/shard_codec.h"
#include "core/pool.h"
#include "core/rowset.h"
#include "core/watermark.h"

struct engine;

/* Where batches come from. History is for the new nodes of an edit alone, which read again what the
 * others have already had. */
enum engine_input { INPUT_LIVE, INPUT_HISTORY };

struct engine_table {
    size_t index; /* in the schema of that input's plan */
    enum engine_input input;
};

/* Borrows the pool and the plans, which have been optimised. `pending` may be NULL, or `plan`
 * itself. Its nodes that are `is_new` run on history. */
struct engine *engine_create(const struct plan *plan, const struct plan *pending,
                             struct pool *pool);

/* Straight after a tick of `old`, moves into a new engine the state of every node that both have.
 * It takes no longer for a large state. `old` can then only be destroyed. */
void engine_inherit(struct engine *engine, struct engine *old);

/* Accepts NULL. */
void engine_destroy(struct engine *engine);

/* Takes in a batch of a table, generated columns filled. No two threads use one `worker`.
 *
 * If any row fails one of the plan's screens, takes in nothing, notes the causes in `faults`, which
 * had none, and returns false. With NULL `faults` no row is screened. */
bool engine_push(struct engine *engine, size_t worker, struct engine_table table,
                 const struct batch *batch, struct faults *faults);

/* Says how far the batches of a table have come, which is all that lets it forget the ids of its
 * `dedupe` option. It acts at the next tick. In a cluster, any one process may say so, once the
 * messages of those batches have been sent. */
void engine_add_watermark(struct engine *engine, struct engine_table table,
                          struct watermark watermark);

/* Whether so much waits that pushing should pause, for a tick or for engine_relieve(). */
bool engine_is_full(const struct engine *engine);

/* Does just enough of a tick that the engine is no longer full. Views mean nothing until the next
 * whole one. */
void engine_relieve(struct engine *engine);

/* Says that the next tick is the last. It then frees state as it goes, so that later shards reuse
 * the memory of earlier ones, and leaves only the views. */
void engine_end_input(struct engine *engine);

/* `now` is the instant that now() stands at, or NO_TIME to leave it. */
void engine_tick(struct engine *engine, int64_t now);

/* The table's newest event time at the last tick, as a folded TIMESTAMP, or NO_TIME. */
int64_t engine_stream_time(const struct engine *engine, size_t table);

/* Appends the view's rows, in no order. */
void engine_read_view(struct engine *engine, size_t view, struct rowset *out);

/* Appends how the view differs from when this was last called, or at first from an empty view.
 * Each distinct row comes at most once. With a NULL `out`, the changes are dropped. */
void engine_take_changes(struct engine *engine, size_t view, struct rowset *out);

/* The same for a view that is to be shown as empty: appends the retraction of all that was taken.
 * The next changes are again from an empty view. */
void engine_withdraw_view(struct engine *engine, size_t view, struct rowset *out);

/* On how many rows an expression fails on their way to the view, which is wrong unless that is 0.
 * If `example` is not NULL, describes one there. A view that is not in the plan has none. */
int64_t engine_failed_rows(const struct engine *engine, size_t view, struct error *example);

/* The memory of all the state that the view depends on, some of which other views may share.
 * Any thread may ask at any time. */
int64_t engine_view_bytes(const struct engine *engine, size_t view);

/* The memory that all the operators hold. */
int64_t engine_state_bytes(const struct engine *engine);

/* For saving and loading its shards. */
struct op_set engine_ops(const struct engine *engine);

/* For aggregators/remote_exchange.h: from now on, VIEW_SHARD holds all of every view. */
void engine_distribute(struct engine *engine);

#endif
