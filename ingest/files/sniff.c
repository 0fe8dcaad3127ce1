#include "ingest/files/sniff.h"

#include <archive.h>

#include "core/memory.h"
#include "core/utf8.h"

/* The two that libarchive does not know. */
static const char OLD_OFFICE_MAGIC[] = "\xd0\xcf\x11\xe0";
static const char PARQUET_MAGIC[] = "PAR1\x15";

bool file_encoding_error(const struct text_options *options, struct error *error)
{
    if (options->encoding)
        return error_set(error, "the text is not valid %s; check the table's `encoding` option",
                         options->encoding);
    return error_set(error, "the text is not UTF-8; name its encoding in the table's options, "
                            "such as encoding = 'gbk', 'windows-1252' or 'utf-16'");
}

/* Whether libarchive takes the bytes for what `support` teaches it. A decompressor may then fail on
 * so few of them, but nothing fails on bytes that it leaves alone. */
static bool is_packed(struct text head, int support(struct archive *))
{
    struct archive *archive = archive_read_new();
    if (!archive)
        return false;
    support(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    bool is_claimed = archive_read_open_memory(archive, head.bytes, head.length) != ARCHIVE_OK ||
                      archive_filter_code(archive, 0) != ARCHIVE_FILTER_NONE;

    /* A format must find its first entry too, since a zip may begin "PK00", and so may a CSV. */
    struct archive_entry *entry;
    if (!is_claimed && archive_read_next_header(archive, &entry) >= ARCHIVE_WARN)
        is_claimed = archive_format(archive) != ARCHIVE_FORMAT_RAW &&
                     archive_format(archive) != ARCHIVE_FORMAT_EMPTY;
    archive_read_free(archive);
    return is_claimed;
}

bool file_check_is_text(const struct text_options *options, struct text head, struct error *error)
{
    if (is_packed(head, archive_read_support_filter_gzip) ||
        is_packed(head, archive_read_support_filter_zstd))
        return error_set(error, "it is compressed; give it a name that ends in .gz or .zst, or "
                                "decompress it into a pipe");
    if (is_packed(head, archive_read_support_format_zip_streamable) ||
        text_starts_with_string(head, OLD_OFFICE_MAGIC))
        return error_set(error, "it is a spreadsheet or an archive; save a spreadsheet as CSV, "
                                "and give an archive a name that ends in .zip");
    if (is_packed(head, archive_read_support_format_tar) ||
        is_packed(head, archive_read_support_filter_bzip2) ||
        is_packed(head, archive_read_support_filter_xz))
        return error_set(error, "it is a tar, bzip2 or xz file; unpack it first, or into a pipe");
    if (text_starts_with_string(head, PARQUET_MAGIC))
        return error_set(error, "it is a Parquet file; tally reads CSV and JSON Lines");
    if (head.length >= 2 && (memchr(head.bytes, 0, 2) || memchr(head.bytes, 0xff, 2)))
        return file_encoding_error(options, error);
    return true;
}

static bool has_json_name(const char *name)
{
    static const char *const SUFFIXES[] = {".jsonl", ".ndjson", ".json"};
    const char *slash = strrchr(name, '/');
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        const char *found = strcasestr(slash ? slash : name, SUFFIXES[i]);
        const char *rest = found ? found + strlen(SUFFIXES[i]) : NULL;
        if (rest && (!*rest || strcmp(rest, ".gz") == 0 || strcmp(rest, ".zst") == 0))
            return true;
    }
    return false;
}

bool file_is_json_lines(const char *name, struct text head)
{
    head = text_trim(utf8_without_mark(head));
    return has_json_name(name) || (text_starts_with_string(head, "{") &&
                                   text_starts_with_string(text_trim(text_after(head, 1)), "\""));
}

char file_line_break(struct text head)
{
    size_t i = 0;
    while (i < head.length && head.bytes[i] != '\r' && head.bytes[i] != '\n')
        i++;
    if (i == head.length)
        return '\n';
    while (i < head.length && head.bytes[i] == '\r')
        i++;
    return i < head.length && head.bytes[i] == '\n' ? '\n' : '\r';
}
