/* Warns of bad records, and stops when nearly all of a topic's are. */
#include <inttypes.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/consumer_parts.h"

/* "Nearly every record" is BAD_PERCENT of a run of RUN_RECORDS, or of a whole topic that has at
 * least TOPIC_RECORDS_MIN. */
enum { BAD_PERCENT = 95, RUN_RECORDS = 1000, TOPIC_RECORDS_MIN = 20 };

enum { WARNING_SECONDS = 10 };

static bool is_nearly_all(int64_t bad, int64_t good)
{
    return bad * 100 >= (bad + good) * BAD_PERCENT;
}

static bool is_caught_up(const struct consumer *consumer, const struct table_feed *feed)
{
    return !consumer_has_pending(consumer) && consumer_table(consumer, feed->table_index).lag == 0;
}

static bool check_share(struct consumer *consumer, struct table_feed *feed, struct error *error)
{
    int64_t bad = feed->dead_letters - feed->judged_dead_letters;
    int64_t good = feed->rows - feed->judged_rows;
    if (bad + good >= RUN_RECORDS) {
        feed->judged_dead_letters = feed->dead_letters;
        feed->judged_rows = feed->rows;
    } else if (bad == 0 || feed->dead_letters < TOPIC_RECORDS_MIN ||
               !is_nearly_all(feed->dead_letters, feed->rows) || !is_caught_up(consumer, feed)) {
        return true;
    }
    if (!is_nearly_all(bad, good) || consumer->options.accept_bad_records)
        return true;
    return error_set(error,
                     "topic %s: nearly every record fails (%" PRId64 " of the last %" PRId64
                     "), as at %s. Correct table %s, or give --accept-bad-records to set them "
                     "aside and go on",
                     feed->table->topic, bad, bad + good, feed->last_cause.message,
                     feed->table->name);
}

static void warn_of_dead_letters(struct consumer *consumer, struct table_feed *feed, bool is_urgent)
{
    int64_t count = feed->dead_letters - feed->logged_dead_letters;
    if (count == 0 || (!is_urgent && clock_seconds() < feed->next_warning))
        return;
    log_warning("topic %s: %" PRId64 " bad record%s %s, the last at %s", feed->table->topic, count,
                plural(count), consumer->is_rebuilding ? "left out" : "set aside as dead letters",
                feed->last_cause.message);
    feed->logged_dead_letters = feed->dead_letters;
    feed->next_warning = clock_seconds() + WARNING_SECONDS;
}

bool consumer_check_bad_records(struct consumer *consumer, bool is_urgent, struct error *error)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (!check_share(consumer, &consumer->feeds[i], error))
            return false;
        warn_of_dead_letters(consumer, &consumer->feeds[i], is_urgent);
    }
    return true;
}
