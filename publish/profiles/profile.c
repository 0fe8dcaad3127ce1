#include "publish/profiles/profile.h"

#include <math.h>
#include <stdlib.h>

#include "core/calendar.h"
#include "core/format_number.h"
#include "core/utf8.h"
#include "publish/redis/keys.h"
#include "state/tables/dictionary.h"

/* A decayed weight never has a short spelling, and profiles are many. */
enum { DECAYED_DIGITS = 12 };

void measure_accumulate(double *sum, double term)
{
    if (!isnan(term))
        *sum = isnan(*sum) ? term : *sum + term;
}

static double finished_weight(const struct profile_tag *tag, double user_total)
{
    const struct tag_view *view = tag->view;
    double weight = tag->measure.weight;
    if (view->rate_per_day > 0) {
        double micros = (double)(view->now - tag->measure.at_seconds * MICROS_PER_SECOND);
        weight *= exp(-view->rate_per_day * micros / (double)MICROS_PER_DAY);
    }
    if (view->tfidf) {
        double tf = tag->measure.count / user_total, idf = view->total / tag->total;
        weight *= tf * idf;
    }
    return weight;
}

static int compare_values(struct value a, struct value b)
{
    return a.is_null || b.is_null ? a.is_null - b.is_null : compare_ids(a.text, b.text);
}

static int compare_tags(const void *left, const void *right)
{
    const struct profile_tag *a = left, *b = right;
    int order = compare_values(a->id, b->id);
    order = order ? order : compare_values(a->name, b->name);
    order = order ? order : compare_values(a->type, b->type);
    return order ? order : text_compare(a->view->name, b->view->name);
}

static int compare_views(const void *left, const void *right)
{
    const struct profile_tag *a = left, *b = right;
    return a->view != b->view ? (a->view < b->view ? -1 : 1) : 0;
}

void profile_finish(struct profile *profile)
{
    struct profile_tag *tags = profile->tags;
    if (profile->tag_count == 0)
        return;
    qsort(tags, profile->tag_count, sizeof *tags, compare_views);
    for (size_t start = 0, end = 0; start < profile->tag_count; start = end) {
        double user_total = 0;
        for (; end < profile->tag_count && tags[end].view == tags[start].view; end++)
            measure_accumulate(&user_total, tags[end].measure.count);
        for (size_t i = start; i < end; i++)
            tags[i].measure.weight = finished_weight(&tags[i], user_total);
    }
    qsort(tags, profile->tag_count, sizeof *tags, compare_tags);
}

bool profile_has_numeric_user(const struct profile *profile)
{
    for (size_t i = 0; i < profile->tag_count; i++) {
        if (!profile->tags[i].view->has_numeric_users)
            return false;
    }
    return profile->tag_count > 0;
}

bool profile_tag_label(struct profile_tag *tag, struct text label, struct tag_views views,
                       struct arena *arena)
{
    struct text view = key_take_part(&label, arena).text;
    tag->id = key_take_part(&label, arena);
    tag->name = key_take_part(&label, arena);
    tag->type = key_take_part(&label, arena);
    for (size_t i = 0; i < views.count; i++) {
        tag->view = &views.views[i];
        if (text_equal(tag->view->name, view))
            return true;
    }
    return false;
}

void count_write(struct buffer *out, double count)
{
    if (fabs(count) < 0x1p53 && count == trunc(count))
        format_integer(out, (int64_t)count);
    else
        format_real(out, count, false);
}

static void write_decayed(struct buffer *out, double weight)
{
    int exponent = isnormal(weight) ? (int)floor(log10(fabs(weight))) - (DECAYED_DIGITS - 1) : 0;
    double unit = pow(10, exponent);
    if (!isnormal(weight) || !isnormal(unit)) {
        count_write(out, weight);
        return;
    }
    format_integer(out, llround(weight / unit));
    buffer_append_byte(out, 'e');
    format_integer(out, exponent);
}

void measure_write(struct buffer *out, struct measure measure, const struct tag_view *view)
{
    if (!isnan(measure.count))
        count_write(out, measure.count);
    if (isnan(measure.weight))
        return;
    buffer_append_byte(out, ':');
    if (view->rate_per_day > 0) {
        write_decayed(out, measure.weight);
        buffer_append_byte(out, ':');
        format_integer(out, measure.at_seconds);
    } else {
        count_write(out, measure.weight);
    }
}

/* Each takes a number and the colon after it. */
static double take_real(const char **at)
{
    char *end;
    double real = strtod(*at, &end);
    bool is_empty = end == *at;
    *at = end + (*end == ':');
    return is_empty ? NAN : real;
}

static int64_t take_integer(const char **at)
{
    char *end;
    int64_t integer = strtoll(*at, &end, 10);
    *at = end + (*end == ':');
    return integer;
}

struct measure measure_read(const char *stored)
{
    struct measure measure;
    measure.count = take_real(&stored);
    measure.weight = take_real(&stored);
    measure.at_seconds = take_integer(&stored);
    return measure;
}

void tag_view_write(struct buffer *out, const struct tag_view *view)
{
    count_write(out, view->total);
    buffer_printf(out, ":%d:", view->tfidf);
    count_write(out, view->rate_per_day);
    buffer_append_byte(out, ':');
    format_integer(out, view->now);
    buffer_printf(out, ":%d:%d", view->is_measured, view->has_numeric_users);
}

struct tag_view tag_view_read(struct text name, const char *stored)
{
    struct tag_view view = {.name = name};
    view.total = take_real(&stored);
    view.tfidf = take_integer(&stored);
    view.rate_per_day = take_real(&stored);
    view.now = take_integer(&stored);
    view.is_measured = take_integer(&stored);
    view.has_numeric_users = take_integer(&stored);
    return view;
}

void tag_write(struct buffer *out, double total, struct text label)
{
    count_write(out, total);
    buffer_append_byte(out, ':');
    buffer_append_text(out, label);
}

struct text tag_read(struct text stored, double *total)
{
    const char *at = stored.bytes;
    *total = take_real(&at);
    return text_after(stored, (size_t)(at - stored.bytes));
}
