/* The files that `run` and `replay` read. */
#ifndef APP_ARGUMENTS_INPUTS_H
#define APP_ARGUMENTS_INPUTS_H

#include "core/arena.h"
#include "core/error.h"
#include "core/schema.h"
#include "ingest/files/files.h"

/* Each operand is TABLE=FILE, or a bare FILE if the pipeline has one table. FILE may be a glob, or
 * "-" for standard input. With `use_defaults`, a table that no operand names reads its `file`
 * option. The list lives in the arena, is never empty, and has keyed tables first.
 *
 * A wrong operand is ERROR_USAGE, and a glob that matches nothing is not. */
bool inputs_resolve(const struct schema *schema, const char *const *operands, size_t operand_count,
                    bool use_defaults, struct arena *arena, struct file_list *out,
                    struct error *error);

/* Gives each table its `turn`, keyed ones first and then small before large, and sorts the files to
 * match. A join then stores only its smaller side. */
void inputs_take_turns(struct schema *schema, struct file_list files);

#endif
