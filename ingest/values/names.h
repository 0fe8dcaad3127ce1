/* How the names in a file's header or a record are matched to a table's columns. */
#ifndef INGEST_VALUES_NAMES_H
#define INGEST_VALUES_NAMES_H

#include "core/text.h"

/* 0 for different names. Closer spellings score higher: "Order ID" is a fair order_id. */
int name_likeness(struct text a, struct text b);

#endif
