/* For the planner's keyed tables: see aggregators/accumulators/latest.h. */
#include "aggregators/accumulators/latest.h"
#include "aggregators/functions/tables.h"

static bool is_sent_after(struct stamp a, struct stamp b)
{
    if (a.partition == b.partition)
        return a.offset > b.offset;
    return a.timestamp != b.timestamp ? a.timestamp > b.timestamp : a.partition > b.partition;
}

/* $outlives(a row's packed stamp, the last tombstone of each partition) */
static uint8_t outlives(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct stamp row = latest_stamp(args[0].text, false);
    struct latest_entries tombstones = latest_entries(args[1].text);
    out->integer = true;
    for (struct text tombstone; latest_next(&tombstones, &tombstone);)
        out->integer &= is_sent_after(row, latest_stamp(tombstone, false));
    return 0;
}

const struct function keyed_functions[] = {
    {"$outlives", "BYTES, BYTES -> BOOLEAN", .row = outlives},
    {0},
};
