/* Brings the folds of TIMESTAMPs from the tables down to where a plan needs them. Private to
 * sql/optimiser/instants.c.
 *
 * Where a node gives a column folded, each of its readers says $local(column). So a reader that
 * wants the fold has only to take that off, and one that does not is never affected. */
#ifndef SQL_OPTIMISER_CARRY_FOLDS_H
#define SQL_OPTIMISER_CARRY_FOLDS_H

#include "aggregators/functions/folded.h"
#include "sql/algebra.h"

/* A plan, or a view's part of one, while it is rewritten in place. */
struct folding {
    const struct expr_context *context;
    struct node *const *nodes;
    size_t node_count;
    bool has_state; /* so its nodes must keep their columns, and its stored rows their values */
};

/* How far an expression on an input may change. */
enum fold_reach folding_reach(const struct folding *folding, const struct relation *input,
                              enum fold_reach wanted);

/* Says that the node now gives `folded`, one of its columns or a field packed in one, folded. */
void folding_unfold(struct folding *folding, const struct node *node, const struct expr *folded);

/* Has the node fold what it can of the TIMESTAMPs that an expression over it reads. That rewrites
 * its readers, so afterwards the caller must fetch the expression again. */
void folding_demand(struct folding *folding, struct node *node, const struct expr *expr);

/* Folds a column of an input, and returns whether that changed it. */
bool folding_fold_input(struct folding *folding, struct relation *input, size_t column);

/* Folds a field of a column that is a pack, likewise. */
bool folding_fold_field(struct folding *folding, struct relation *input, size_t column,
                        size_t field);

/* Replaces `from` by `to` in all that reads the node. */
void folding_replace(struct folding *folding, const struct node *node, const struct expr *from,
                     const struct expr *to);

/* Whether anything reads that column of the node. */
bool folding_is_read(const struct folding *folding, const struct node *node, size_t column);

/* Adds a column to a gate's or a rank's first input. Returns it as the node gives it. */
const struct expr *folding_widen(struct folding *folding, struct node *node,
                                 const struct expr *column);

/* Sets a column of a relation, whose array may be shared. */
void relation_set_column(struct arena *arena, struct relation *relation, size_t column,
                         const struct expr *expr);

/* The column of a group's input that is an aggregate's argument. */
size_t group_argument(const struct node *group, size_t aggregate);

#endif
