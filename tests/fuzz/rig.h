/* What the fuzzers share: an engine that is fed from records, and rows made up for any table. */
#ifndef TESTS_FUZZ_RIG_H
#define TESTS_FUZZ_RIG_H

#include "aggregators/engine.h"
#include "ingest/reader.h"
#include "sql/pipeline.h"

/* libFuzzer calls this with each input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A fuzzer may define the first, and fall back on the second. Both return the new size. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

/* Unless the condition holds, aborts: that is how a fuzzer reports a finding. */
void require(bool condition, const char *what);

/* Parses SQL that is known to be right, and marks every column as needed. */
struct pipeline *pipeline_of(const char *sql);

/* Formats every value, so that a sanitizer sees it read, and checks what a reader promises. */
void inspect_batch(const struct table_schema *table, const struct batch *batch);

/* Decodes the input's tail as a record, or a tombstone's key, in ways that its first byte picks. */
void fuzz_record(enum record_format format, struct text input);

struct rig {
    const struct plan *plan;
    struct pool *pool;
    struct engine *engine;
};

/* Borrows the plan, which is optimised. */
struct rig rig_create(const struct plan *plan);
void rig_destroy(struct rig *rig);

/* Pushes the made-up rows numbered from `first` into every table, and ticks. */
void rig_feed(struct rig *rig, size_t first, size_t count);

/* Reads every view and formats its values. Returns a hash that ignores the order of rows. */
uint64_t rig_read(struct rig *rig);

#endif
