/* Checkpoint files: numbered sections, each compressed and checksummed, in any order.
 *
 *     "tallyckp" | version | section count | checksum | sections ...
 *     section:  checksum | number | length | stored length | zstd frame
 *
 * Every field is a little-endian 64-bit word. A checksum covers the three words beside it,
 * and a section's frame. A directory holds `checkpoint` and the one before, `checkpoint.previous`.
 */
#ifndef STATE_CHECKPOINT_CHECKPOINT_H
#define STATE_CHECKPOINT_CHECKPOINT_H

#include "core/buffer.h"
#include "state/checkpoint/directory.h"

/* Format 1 differs in its lineage: see sql/upgrade.h. */
enum { CHECKPOINT_VERSION = 2 };

struct checkpoint;

/* Opens the newest intact checkpoint in the directory, with a warning if it passes over a damaged
 * one. Sets *out to NULL if there has never been one. Fails if none is intact, or if it is of a
 * later format. Changes nothing, so it needs no lock. */
bool checkpoint_open(const char *directory, size_t section_count, struct checkpoint **out,
                     struct error *error);

/* Accepts NULL. */
void checkpoint_close(struct checkpoint *checkpoint);

const char *checkpoint_path(const struct checkpoint *checkpoint);
uint64_t checkpoint_version(const struct checkpoint *checkpoint);

/* Whether it is the previous one, standing in for a newest that is damaged or missing. */
bool checkpoint_is_fallback(const struct checkpoint *checkpoint);

/* Replaces the buffer's contents with a section. False if it does not decompress. Thread-safe. */
bool checkpoint_read(const struct checkpoint *checkpoint, size_t number, struct buffer *out);

/* Compresses, writes and syncs in the background. */
struct checkpoint_writer;

/* With `keep_previous`, the newest file is overwritten and does not become the previous one. */
struct checkpoint_writer *checkpoint_begin(const struct state_directory *directory,
                                           size_t section_count, bool keep_previous);

/* Takes the buffer, leaving it empty. If much is waiting, writes it before returning. Thread-safe.
 * Once every section is added, the checkpoint replaces the old one by itself. */
void checkpoint_add(struct checkpoint_writer *writer, size_t section, struct buffer *bytes);

/* Whether checkpoint_finish() would return at once. */
bool checkpoint_is_written(struct checkpoint_writer *writer);

/* Waits for the write and frees the writer. After a failure the earlier checkpoints still stand. */
bool checkpoint_finish(struct checkpoint_writer *writer, uint64_t *file_bytes, struct error *error);

#endif
