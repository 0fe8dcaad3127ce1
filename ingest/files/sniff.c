#include "ingest/files/sniff.h"

#include "core/memory.h"
#include "core/utf8.h"

bool file_encoding_error(const struct text_options *options, struct error *error)
{
    if (options->encoding)
        return error_set(error, "the text is not valid %s; check the table's `encoding` option",
                         options->encoding);
    return error_set(error, "the text is not UTF-8; name its encoding in the table's options, "
                            "such as encoding = 'gbk', 'windows-1252' or 'utf-16'");
}

static bool is_other_archive(struct text head)
{
    enum { TAR_MAGIC_AT = 257, BZIP2_BLOCK_AT = 4 };
    return text_starts_with_string(head, "\3757zXZ") ||
           (text_starts_with_string(head, "BZh") && head.length > BZIP2_BLOCK_AT &&
            text_starts_with_string(text_after(head, BZIP2_BLOCK_AT), "1AY&SY")) ||
           (head.length > TAR_MAGIC_AT && head.bytes[TAR_MAGIC_AT - 1] == '\0' &&
            text_starts_with_string(text_after(head, TAR_MAGIC_AT), "ustar"));
}

bool file_check_is_text(const struct text_options *options, struct text head, struct error *error)
{
    if (text_starts_with_string(head, "\x1f\x8b") ||
        text_starts_with_string(head, "\x28\xb5\x2f\xfd"))
        return error_set(error, "it is compressed; give it a name that ends in .gz or .zst, or "
                                "decompress it into a pipe");
    if (text_starts_with_string(head, "PK\x03\x04") ||
        text_starts_with_string(head, "\xd0\xcf\x11\xe0"))
        return error_set(error, "it is a spreadsheet or an archive; save a spreadsheet as CSV, "
                                "and give an archive a name that ends in .zip");
    if (is_other_archive(head))
        return error_set(error, "it is a tar, bzip2 or xz file; unpack it first, or into a pipe");
    if (text_starts_with_string(head, "PAR1\x15"))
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
