/* Prints finished profiles, wherever they were read from. */
#ifndef APP_TERMINAL_PROFILE_OUTPUT_H
#define APP_TERMINAL_PROFILE_OUTPUT_H

#include "app/terminal/output.h"
#include "publish/profiles/audience.h"

/* Appends {"user_id": ..., "tags": [...]}. An unknown user's tags are null. */
void profile_write_json(struct buffer *out, const struct profile *profile);

/* The type under which ids, held as text, print as numbers if they are. */
struct type user_id_type(bool is_numeric);

struct profile_output;

/* A row per user and tag; in JSON, a line per user. Both borrow the output until the end. */
struct profile_output *profile_output_begin(struct output *output);

/* The wide table: a row per user and tag that has a count or weight, with a column for each type of
 * the other tags. With no such tags in the pipeline, a row per user. */
struct profile_output *profile_output_begin_wide(struct output *output,
                                                 const struct profile *all_tags);

void profile_output_add(struct profile_output *printer, const struct profile *profile);

/* Frees the printer. */
void profile_output_end(struct profile_output *printer);

/* A row per user, with the weight if the audience was ranked. */
void audience_output(struct output *output, const struct audience *audience, bool is_ranked);

#endif
