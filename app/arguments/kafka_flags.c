#include "app/arguments/kafka_flags.h"

struct kafka_settings kafka_settings_from_flags(const struct arguments *arguments,
                                                struct arena *arena)
{
    struct kafka_settings settings = {
        .brokers = flag_text(arguments, "brokers"),
        .properties_file = flag_text(arguments, "kafka-properties"),
        .properties = arena_array(arena, arguments->given_count, sizeof(const char *)),
    };
    const char *property;
    while ((property = flag_nth(arguments, "X", settings.property_count)))
        settings.properties[settings.property_count++] = property;
    return settings;
}
