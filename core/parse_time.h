/* The temporal cases of parse_value(). */
#ifndef CORE_PARSE_TIME_H
#define CORE_PARSE_TIME_H

#include "core/parse.h"

enum parse_result parse_date(struct text text, int64_t *out);
enum parse_result parse_time(struct text text, int64_t *out);
enum parse_result parse_timestamp(struct text text, enum type_id type, const struct timezone *zone,
                                  int64_t *out);
enum parse_result parse_interval(struct text text, int128 *out);

/* Takes Z, UTC, GMT or an offset such as +08, -0330 or +05:45 from the front of `*in`. */
bool scan_utc_offset(struct text *in, int64_t *micros);

#endif
