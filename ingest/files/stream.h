/* A file's bytes, decompressed and converted to UTF-8.
 *
 * A stream has members, read in turn: one for most files, and one per file inside a zip. */
#ifndef INGEST_FILES_STREAM_H
#define INGEST_FILES_STREAM_H

#include <stdint.h>

#include "core/buffer.h"
#include "core/error.h"

enum stream_result { STREAM_READY, STREAM_WAIT, STREAM_END, STREAM_FAILED };

struct stream;

/* "-" is standard input. `encoding` is an iconv name, or NULL for UTF-8. Borrows both. Messages
 * from this module do not name the file. Release the result with stream_close(). */
struct stream *stream_open(const char *path, const char *encoding, struct error *error);

/* Whether stream_open() would know the encoding. */
bool stream_check_encoding(const char *encoding, struct error *error);

/* Accepts NULL. */
void stream_close(struct stream *stream);

/* Moves to the first or next member, and appends its name for messages. */
enum stream_result stream_next_member(struct stream *stream, struct buffer *name,
                                      struct error *error);

/* Appends up to `size` bytes of the member, where `size` is at least 16. From a pipe, it takes
 * what has arrived, and gives STREAM_WAIT if nothing does within `patience_ms`. */
enum stream_result stream_read(struct stream *stream, struct buffer *out, size_t size,
                               int patience_ms, struct error *error);

/* The stored bytes read since the last call. */
uint64_t stream_take_progress(struct stream *stream);

struct extent {
    uint64_t start, end;
};

/* If the rest of the member is stored as plain bytes in a regular file, returns where, and leaves
 * it to stream_read_at(). Otherwise returns an empty extent. */
struct extent stream_take_rest(struct stream *stream);

/* Fills `out` with the whole extent. Threads may call this at the same time. */
bool stream_read_at(const struct stream *stream, struct extent extent, char *out,
                    struct error *error);

#endif
