/* Paths into JSON: '$.a."b c"[0][-1][*].*', the pointer '/a/0' (RFC 6901), or one bare key. */
#ifndef AGGREGATORS_FUNCTIONS_JSON_PATH_H
#define AGGREGATORS_FUNCTIONS_JSON_PATH_H

#include "aggregators/functions/json_cursor.h"
#include "core/error.h"

/* A step enters objects, arrays or both. */
struct json_step {
    bool enters_objects, enters_arrays;
    bool is_wildcard;
    struct text key;
    int64_t index; /* negative from the end */
};

struct json_path {
    struct json_step *steps;
    size_t step_count;
    bool has_wildcard;
};

/* The path lives in the arena. */
const struct json_path *json_path_compile(struct arena *arena, struct text source,
                                          struct error *error);

/* Moves a cursor along a step that is no wildcard. Fails if there is nothing there. */
bool json_step_follow(struct call *call, const struct json_step *step, struct text *cursor);

static inline bool json_step_enters(const struct json_step *step, struct text cursor)
{
    int first = scan_peek(&cursor);
    return first == '{' ? step->enters_objects : first == '[' && step->enters_arrays;
}

#endif
