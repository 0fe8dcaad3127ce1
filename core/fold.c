#include "core/fold.h"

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

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

int fold_compare(const struct timezone *zone, int64_t a, int64_t b)
{
    if (fold_is_second(a) == fold_is_second(b))
        return compare(a, b);
    int order = compare(fold_instant(zone, a), fold_instant(zone, b));
    return order ? order : compare(a, b);
}
