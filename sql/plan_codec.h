/* A physical plan as bytes. Read back, it has the same operators with the same layouts of state,
 * whatever the binder and the optimiser would by then make of its SQL. */
#ifndef SQL_PLAN_CODEC_H
#define SQL_PLAN_CODEC_H

#include "aggregators/plan.h"

/* Appends the NODE_VIEWs, and all that they depend on. The plan has been through plan_finish(). */
void plan_encode(struct buffer *out, struct node *const *views, size_t count);

/* Fills `views` with the nodes that were encoded, in the arena. They read the tables of `schema`,
 * which may have been edited: columns are found by name and type, and one that is gone reads as
 * NULL. Fails on bytes that are malformed, or name what this release lacks. */
bool plan_decode(struct arena *arena, const struct schema *schema, struct text in,
                 struct node **views, size_t count, struct error *error);

/* Both in turn: replaces the views by copies that read the tables of `schema`. */
bool plan_transplant(struct arena *arena, const struct schema *schema, struct node **views,
                     size_t count, struct error *error);

#endif
