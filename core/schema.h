/* What a pipeline file declares, as readers and publishers need it. Immutable once loaded, and
 * owned by the pipeline. */
#ifndef CORE_SCHEMA_H
#define CORE_SCHEMA_H

#include <stddef.h>
#include <stdint.h>

#include "core/batch.h"
#include "core/ordered.h"
#include "core/type.h"

#define NO_COLUMN SIZE_MAX
#define NO_TIME INT64_MIN

struct column_list {
    size_t *indexes;
    size_t count;
};

/* The columns 0 to count - 1. */
struct column_list column_list_first(struct arena *arena, size_t count);

bool column_list_has(struct column_list list, size_t column);

struct column {
    const char *name;
    struct type type;
    bool not_null;  /* declared so, or part of the primary key */
    bool generated; /* computed from the others; has no place in a file or record */
    bool masked;    /* replaced by a keyed digest as it is read; its type is TEXT */
    bool needed;    /* something reads it, so readers must produce it */
};

enum record_format { RECORD_MSGPACK, RECORD_JSON };

/* What a row of totals in a file is taken for. */
enum totals { TOTALS_REFUSE, TOTALS_SKIP, TOTALS_KEEP };

/* What becomes of 00501 in a column of numbers. */
enum leading_zeros { LEADING_ZEROS_DROP, LEADING_ZEROS_REFUSE };

enum { SKIP_LINES_MAX = 10000 };

/* Table options as the user wrote them, or NULL when not given. */
struct text_options {
    const char *delimiter;
    const char *quote;
    const char *escape;
    const char *encoding;
    const char *date_format;
    const char *decimal;
    const char *epoch;
    const char *null;
    size_t skip; /* lines at the top of a file */
    bool header;
    enum totals totals;
    enum leading_zeros leading_zeros;
};

struct table_schema {
    const char *name;
    struct column *columns;
    size_t column_count;
    struct column_list primary_key; /* empty for a table of events */
    struct column_list record_key;
    size_t time_column;           /* or NO_COLUMN; a timestamp or a DATE */
    size_t version_column;        /* or NO_COLUMN */
    int64_t future_margin_micros; /* how far past the wall clock an event may be dated */
    bool has_future_margin;       /* as an option; else that is only the outer limit */
    size_t dedupe_column;         /* or NO_COLUMN; the id by which each event counts once */
    int64_t dedupe_horizon_micros;

    /* Its place, from 1, if tables are read whole and in turn, with a tick between. Else 0. */
    size_t turn;

    const char *topic;
    enum record_format format;
    size_t batch_rows;
    const char *file; /* a path or glob, resolved against the pipeline file; or NULL */
    struct text_options text;
    const struct timezone *timezone;
};

/* A table's batches have its declared columns, with each TIMESTAMP folded: see core/fold.h. A keyed
 * table's go on with these, never NULL. */
enum keyed_column {
    KEYED_TIMESTAMP, /* BIGINT: a record's timestamp; 0 in files */
    KEYED_PARTITION, /* BIGINT: a record's partition; 0 in files */
    KEYED_OFFSET,    /* BIGINT: a record's offset, or anything that grows through a table's files */
    KEYED_DELETED,   /* BOOLEAN: a tombstone, NULL in all but its primary key */
    KEYED_COLUMN_COUNT,
};

size_t table_batch_width(const struct table_schema *table);
struct type table_batch_type(const struct table_schema *table, size_t column);
const char *table_batch_name(const struct table_schema *table, size_t column);

bool table_has_mask(const struct table_schema *table);

/* A value of the table's time column as an instant: microseconds since 1970 in UTC. */
int64_t table_time(const struct table_schema *table, int64_t value);

/* The latest time in a batch of the table, or NO_TIME: as an instant, and as a folded TIMESTAMP. */
int64_t table_newest_time(const struct table_schema *table, const struct batch *batch);
int64_t table_stream_time(const struct table_schema *table, const struct batch *batch);

struct sort_column {
    size_t column;
    struct direction direction;
};

/* The columns of a tag view. The last two may be NO_COLUMN. */
struct tag_columns {
    size_t user, id, name, type, count, weight;
    bool tfidf;
};

struct view_schema {
    const char *name;
    const char *sql; /* its statement, as written */
    bool publish;

    /* Those from `visible_count` on are there only to order or identify rows. */
    struct column *columns;
    size_t column_count;
    size_t visible_count;

    struct sort_column *order; /* ties break on all the columns, ascending */
    size_t order_count;

    bool single_row;                /* never has more than one */
    struct column_list key;         /* identifies a row; empty when nothing is known to */
    struct column_list group;       /* the PARTITION BY of a top-N per group; else empty */
    const struct tag_columns *tags; /* NULL unless it is a tag view */
    bool key_may_repeat;            /* it is from the `key` option, and could not be proved */
};

struct schema {
    const char *name; /* of the pipeline */
    bool is_format_1; /* is to be planned exactly as for a checkpoint of format 1 */
    const struct timezone *timezone;
    int64_t profile_idle_micros; /* profiles expire after this long unchanged; 0 for never */
    bool has_masked_users;       /* some tag view's user ids are made from keyed digests */
    struct table_schema *tables;
    size_t table_count;
    struct view_schema *views;
    size_t view_count;
};

/* The index of the table with exactly this name, or `table_count`. */
size_t schema_find_table(const struct schema *schema, const char *name);

/* The index of the view with this name in any letter case, or `view_count`. */
size_t schema_find_view(const struct schema *schema, const char *name);

#endif
