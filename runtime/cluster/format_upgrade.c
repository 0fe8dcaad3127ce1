#include "core/clock.h"
#include "core/log.h"
#include "runtime/cluster/opening.h"
#include "runtime/cluster/settings.h"
#include "runtime/signals.h"
#include "state/checkpoint/checkpoint.h"

/* Longer than Kafka takes to notice that an instance was killed. */
static const double UPGRADE_SECONDS = 20, UPGRADE_POLL_SECONDS = 0.5;

static bool try_to_upgrade(struct opening *opening, struct kafka_client *client,
                           struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    size_t member_count;
    if (!membership_count(client, metadata->group, &member_count, error))
        return false;
    if (member_count > 0)
        return error_set(error,
                         "the cluster \"%s\" still runs on an earlier release of tally; stop all "
                         "of its instances before you start one of this release",
                         opening->metadata->name);

    struct producer *writer = metadata_record_open_writer(&opening->metadata->options->source.kafka,
                                                          metadata->record_topic, false, error);
    bool ok = writer && opening_fetch_record(opening->metadata, false, error);
    if (ok && opening->metadata->record.version < CHECKPOINT_VERSION) {
        struct metadata_record record = opening->metadata->record;
        record.settings = settings_digest(&opening->lineage->pipeline->schema);
        record.manifest.lineage =
            manifest_of(opening->lineage, &opening->lineage->pipeline->arena).lineage;
        record.founding_table_count = metadata->origin.founding_table_count;
        record.edit.generation_count = opening->lineage->generation_count;
        if ((ok = metadata_record_commit(writer, metadata->record_topic, &record, error)))
            log_info("upgraded the cluster to format %d", CHECKPOINT_VERSION);
    }
    producer_close(writer);
    return ok;
}

/* Two releases would run different operators on one state, so the cluster changes over at rest. An
 * attempt also fails when another instance makes its own. */
bool format_upgrade(struct opening *opening, struct error *error)
{
    if (opening->metadata->record.version == CHECKPOINT_VERSION &&
        !opening->metadata->record.follows_older_format)
        return true;
    struct kafka_client *client =
        kafka_connect(&opening->metadata->options->source.kafka, RD_KAFKA_PRODUCER,
                      &(struct kafka_property){}, error);
    double deadline = clock_seconds() + UPGRADE_SECONDS;
    bool ok = client, has_waited = false;
    while (ok && opening->metadata->record.version < CHECKPOINT_VERSION) {
        if (!try_to_upgrade(opening, client, error)) {
            if (!has_waited)
                log_info("waiting to upgrade: %s", error->message);
            has_waited = true;
            ok = clock_seconds() < deadline && !stop_requested();
            clock_sleep(UPGRADE_POLL_SECONDS);
        }
        ok = ok && opening_fetch_record(opening->metadata, false, error);
    }
    ok = ok && metadata_record_trim(client, opening->metadata->record_topic,
                                    &opening->metadata->record, error);
    kafka_disconnect(client);
    return ok;
}
