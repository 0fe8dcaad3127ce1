/* Finishes the rows that a reader gives: computes their generated columns, and rejects those whose
 * generated columns fail or whose time is too far in the future. One per reader. */
#ifndef RUNTIME_INTAKE_H
#define RUNTIME_INTAKE_H

#include "aggregators/faults.h"
#include "aggregators/plan.h"
#include "ingest/reader.h"
#include "runtime/strays.h"

struct intake;

/* Borrows all three. Only generated columns marked `needed` are computed. With NULL for `strays`,
 * no time is too far ahead. */
struct intake *intake_create(const struct plan *plan, struct reader *reader, struct strays *strays);

/* Accepts NULL. */
void intake_destroy(struct intake *intake);

/* As the reader's next(). The batch is read-only, and may be empty. */
enum read_result intake_next(struct intake *intake, size_t *table, const struct batch **batch,
                             struct error *error);

/* Rejects rows of the batch that intake_next() last gave, which then holds the others. Leaves
 * `faults` empty. Fails as the reader's reject() does. */
bool intake_reject(struct intake *intake, struct faults *faults, struct error *error);

#endif
