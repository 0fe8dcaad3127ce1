/* From a pipeline file to its schema and plan. */
#ifndef SQL_PIPELINE_H
#define SQL_PIPELINE_H

#include "aggregators/plan.h"
#include "core/arena.h"
#include "core/error.h"
#include "core/schema.h"

struct pipeline {
    struct text sql;
    const char *warning; /* or NULL; pipeline_load() logs it */
    struct schema schema;
    struct plan plan;   /* as written: see sql/optimiser/optimise.h */
    struct arena arena; /* owns all of it */
};

/* `name` overrides the pipeline's name, and may be NULL. The caller releases the result with
 * pipeline_destroy(). A message names the file and line, and shows the line with a caret. */
struct pipeline *pipeline_load(const char *path, const char *name, struct error *error);

/* The same for SQL in memory, said to come from `path`. */
struct pipeline *pipeline_parse(struct text sql, const char *path, const char *name,
                                struct error *error);

/* The same for the text in a checkpoint of format 1: see sql/upgrade.h. */
struct pipeline *pipeline_parse_format_1(struct text sql, const char *name, struct error *error);

/* Accepts NULL. */
void pipeline_destroy(struct pipeline *pipeline);

#endif
