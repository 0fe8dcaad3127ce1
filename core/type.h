/* SQL types, and the four ways in which their values are stored. */
#ifndef CORE_TYPE_H
#define CORE_TYPE_H

#include <stddef.h>
#include <stdint.h>

#include "core/arena.h"
#include "core/buffer.h"

/* These numbers are stored, so a new type goes last. */
enum type_id {
    TYPE_NULL, /* of a bare NULL */
    TYPE_BOOLEAN,
    TYPE_TINYINT,
    TYPE_SMALLINT,
    TYPE_INTEGER,
    TYPE_BIGINT,
    TYPE_HUGEINT,
    TYPE_DECIMAL, /* an integer scaled by 10^scale */
    TYPE_FLOAT,   /* a double that a float holds exactly */
    TYPE_DOUBLE,
    TYPE_DATE,        /* days since 1970-01-01 */
    TYPE_TIME,        /* microseconds since midnight */
    TYPE_TIMESTAMP,   /* microseconds since 1970-01-01 00:00 on the pipeline's wall clock */
    TYPE_INTERVAL,    /* see core/calendar.h */
    TYPE_TEXT,        /* valid UTF-8 */
    TYPE_JSON,        /* valid JSON text */
    TYPE_LIST,        /* the elements, each encoded as in core/ordered.h, ascending */
    TYPE_MAP,         /* the same, keys and values in turn */
    TYPE_BYTES,       /* for the planner's own use */
    TYPE_DECAYED,     /* see core/decay.h */
    TYPE_TIMESTAMPTZ, /* microseconds since 1970-01-01 00:00 in UTC */
};

enum storage {
    STORAGE_INTEGER, /* int64_t: everything not named below */
    STORAGE_REAL,    /* double: FLOAT and DOUBLE */
    STORAGE_WIDE,    /* int128: HUGEINT, DECIMAL above 18 digits, INTERVAL and DECAYED */
    STORAGE_TEXT,    /* struct text: TEXT, JSON, LIST, MAP and BYTES */
};

enum { DECIMAL_NARROW_DIGITS = 18, DECIMAL_DIGITS_MAX = 38 };

/* Passed by value. What it points to lives in the pipeline's arena. */
struct type {
    enum type_id id;
    uint8_t precision, scale;   /* DECIMAL */
    const struct type *key;     /* MAP */
    const struct type *element; /* LIST, and a MAP's values */
    union {
        const struct decay *decay;   /* DECAYED */
        const struct timezone *zone; /* TIMESTAMPTZ: the pipeline's, in which it is shown */
    };
};

static inline struct type type_of(enum type_id id)
{
    return (struct type){.id = id};
}

/* The same for any type with no parameters of its own, TIMESTAMPTZ included. */
static inline struct type type_in_zone(enum type_id id, const struct timezone *zone)
{
    return (struct type){.id = id, .zone = id == TYPE_TIMESTAMPTZ ? zone : NULL};
}

static inline struct type type_instant(const struct timezone *zone)
{
    return type_in_zone(TYPE_TIMESTAMPTZ, zone);
}

struct type type_decimal(unsigned precision, unsigned scale);
struct type type_list(struct arena *arena, struct type element);
struct type type_map(struct arena *arena, struct type key, struct type value);

static inline enum storage type_storage(struct type type)
{
    switch (type.id) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return STORAGE_REAL;
    case TYPE_DECIMAL:
        return type.precision > DECIMAL_NARROW_DIGITS ? STORAGE_WIDE : STORAGE_INTEGER;
    case TYPE_HUGEINT:
    case TYPE_INTERVAL:
    case TYPE_DECAYED:
        return STORAGE_WIDE;
    case TYPE_TEXT:
    case TYPE_JSON:
    case TYPE_LIST:
    case TYPE_MAP:
    case TYPE_BYTES:
        return STORAGE_TEXT;
    default:
        return STORAGE_INTEGER;
    }
}

/* Bytes per value in a vector. */
static inline size_t storage_size(enum storage storage)
{
    return storage == STORAGE_INTEGER || storage == STORAGE_REAL ? 8 : 16;
}

static inline bool type_is_integer(struct type type)
{
    return type.id >= TYPE_TINYINT && type.id <= TYPE_HUGEINT;
}

/* The integers that fit an int64_t. */
static inline bool type_is_narrow_integer(struct type type)
{
    return type.id >= TYPE_TINYINT && type.id <= TYPE_BIGINT;
}

static inline bool type_is_number(struct type type)
{
    return type.id >= TYPE_TINYINT && type.id <= TYPE_DOUBLE;
}

static inline bool type_is_timestamp(struct type type)
{
    return type.id == TYPE_TIMESTAMP || type.id == TYPE_TIMESTAMPTZ;
}

/* Whether it has a day of the calendar. */
static inline bool type_is_dated(struct type type)
{
    return type.id == TYPE_DATE || type_is_timestamp(type);
}

bool type_equal(struct type a, struct type b);

/* Appends the type as SQL spells it. */
void type_write(struct buffer *out, struct type type);

/* The same, returned by value for messages: printf("%s", type_name(type).text). */
struct type_name {
    char text[96];
};
struct type_name type_name(struct type type);

#endif
