#include "core/fold.h"

#include "core/cpu.h"

static bool repeats(struct zone_change change, int64_t local)
{
    return change.after < change.before && local >= change.at + change.after;
}

int64_t fold_of_instant(const struct timezone *zone, int64_t utc)
{
    int64_t local = timezone_to_local(zone, utc);
    if (!timezone_shifts(zone))
        return local;
    struct zone_change change = timezone_next_change(zone, local);
    return utc >= change.at && repeats(change, local) ? FOLD_ORIGIN + local : local;
}

int64_t fold_instant(const struct timezone *zone, int64_t folded)
{
    int64_t local = fold_local(folded);
    struct zone_change change = timezone_next_change(zone, local);
    if (change.before == change.after || (fold_is_second(folded) && repeats(change, local)))
        return timezone_to_utc(zone, local);
    return local - change.before < change.at ? local - change.before : change.at;
}

bool fold_is_repeated(const struct timezone *zone, int64_t folded)
{
    int64_t local = fold_local(folded);
    return timezone_shifts(zone) && repeats(timezone_next_change(zone, local), local);
}

int64_t fold_like(const struct timezone *zone, int64_t local, int64_t model)
{
    if (!fold_is_second(model))
        return local;
    struct zone_change change = timezone_next_change(zone, local);
    bool is_same_hour = change.at == timezone_next_change(zone, fold_local(model)).at;
    return is_same_hour && repeats(change, local) ? FOLD_ORIGIN + local : local;
}

/* A second pass comes after the last microsecond of the first. */
int128 fold_order(const struct timezone *zone, int64_t folded)
{
    const int128 high = (int128)1 << 64;
    if (!fold_is_second(folded))
        return folded * high;
    int64_t local = fold_local(folded);
    struct zone_change change = timezone_next_change(zone, local);
    int64_t after = repeats(change, local) ? change.at + change.before - 1 : local;
    return after * high + (uint64_t)folded;
}

int64_t fold_of_order(int128 order)
{
    return (uint64_t)order ? (int64_t)order : (int64_t)(order >> 64);
}

VECTORISED static void find_range(const int64_t *values, const uint8_t *missing, size_t count,
                                  int64_t *least, int64_t *greatest)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        low = value < low ? value : low;
        value = missing[i] ? INT64_MIN : value;
        high = value > high ? value : high;
    }
    *least = low;
    *greatest = high;
}

int64_t fold_latest(const struct timezone *zone, const struct vector *times, size_t count)
{
    int64_t least, latest;
    find_range(times->integers, times->missing, count, &least, &latest);
    for (size_t i = 0; least < TIMESTAMP_MIN && i < count; i++) {
        if (!times->missing[i] && fold_compare(zone, times->integers[i], latest) > 0)
            latest = times->integers[i];
    }
    return latest;
}
