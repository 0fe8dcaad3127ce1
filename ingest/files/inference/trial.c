#include "ingest/files/inference/trial.h"

#include <sys/param.h>

#include "core/calendar.h"
#include "ingest/values/field.h"

struct trial trial_run(const struct sample_column *sample, struct type type,
                       struct text_options options)
{
    struct column column = {.name = "", .type = type};
    const struct table_schema table = {.columns = &column, .column_count = 1, .text = options};
    struct error error;
    struct field_parser *parser = field_parser_create(&table, &error);
    struct trial trial = {.fits = parser, .latest = NO_TIME};
    for (size_t i = 0; trial.fits && i < sample->value_count; i++) {
        struct value value;
        trial.fits = field_from_text(parser, 0, sample->values[i], false, &value, &error);
        field_parser_reset(parser);
        if (!trial.fits || value.is_null)
            continue;
        trial.count++;
        if (type.id == TYPE_DATE || type.id == TYPE_TIMESTAMP)
            trial.latest =
                MAX(trial.latest, value.integer * (type.id == TYPE_DATE ? MICROS_PER_DAY : 1));
    }
    field_parser_destroy(parser);
    trial.fits &= trial.count > 0;
    return trial;
}
