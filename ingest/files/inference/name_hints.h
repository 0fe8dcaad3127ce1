/* What a column's name suggests about its values. */
#ifndef INGEST_FILES_INFERENCE_NAME_HINTS_H
#define INGEST_FILES_INFERENCE_NAME_HINTS_H

#include "core/text.h"

bool names_an_id(struct text name);
bool names_a_time(struct text name);
bool names_a_birthday(struct text name);
bool names_a_quantity(struct text name);
bool names_a_version(struct text name);

/* A postcode or phone number. */
bool names_a_code(struct text name);

#endif
