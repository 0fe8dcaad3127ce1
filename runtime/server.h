/* The inside of runtime/standalone.h, shared by its two parts:
 *
 *     standalone.c   starting, checkpoints and stopping
 *     reload.c       edits while it runs */
#ifndef RUNTIME_SERVER_H
#define RUNTIME_SERVER_H

#include "runtime/checkpointer.h"
#include "runtime/loop.h"
#include "runtime/schedule.h"

enum { WHOLE_STATE = 0 }; /* the one unit of its schedule */

struct server {
    struct runtime runtime;
    struct pipeline *pipeline;
    struct lineage *lineage; /* of that pipeline */

    struct lineage *edit;      /* that is being backfilled, with its own pipeline; or NULL */
    struct error edit_failure; /* of the last one; or empty */

    struct checkpointer checkpointer;
    struct checkpoint_schedule schedule;
    double commit_due;
    bool has_caught_up; /* with what an earlier run left in Redis */
    bool is_in_doubt;   /* a stop has cut short the resync of a keyed table */
};

/* These are for straight after a tick. Whatever goes wrong, the running pipeline is as it was. */

/* Loads the file again, in place of any edit under way. */
void reload_begin(struct server *server);

/* Moves the edit under way along, and switches to it when it is ready. */
void reload_advance(struct server *server);

void reload_abandon(struct server *server);

#endif
