/* Files, from their bytes to a table's batches. The first byte picks the table and whether bad rows
 * are set aside. Inputs are too short to span two chunks: tests/unit/test_files.c covers that. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ingest/files/files.h"
#include "tests/fuzz/rig.h"

#define WIDE                                                                                       \
    "(a TINYINT, b HUGEINT, c DECIMAL(9,2), d DECIMAL(38,10), e FLOAT, f BOOLEAN, g DATE, h TIME," \
    " i TIMESTAMP, j JSON)"

static const char TABLES[] =
    "SET timezone = 'Europe/Berlin';"
    "CREATE TABLE flat (a INT, b BIGINT NOT NULL, c TEXT, d DOUBLE);"
    "CREATE TABLE wide " WIDE ";"
    "CREATE TABLE nested (a INT[], b MAP(TEXT, DOUBLE), c MAP(INT, TEXT[]), d JSON[], e DATE[][]);"
    "CREATE TABLE keyed (a INT, c TEXT, b TIMESTAMP, d TEXT, PRIMARY KEY (a, c))"
    "    WITH (mask = 'c', epoch = 'ms', \"null\" = 'NA');"
    "CREATE TABLE bare (a INT, b BIGINT, c TEXT, d DOUBLE) WITH (header = false, quote = '');"
    "CREATE TABLE european " WIDE " WITH (decimal = ',', date_format = '%d.%m.%Y');"
    "CREATE TABLE chinese (a INT, b TEXT, c TEXT, d DATE) WITH (encoding = 'gb18030');"
    "CREATE TABLE numbers (a INT, b INT, c SMALLINT, d BIGINT) WITH (header = false);";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pipeline *pipeline;
    if (!pipeline)
        pipeline = pipeline_of(TABLES);
    if (size == 0)
        return 0;
    int file = memfd_create("input", 0);
    require(write(file, data + 1, size - 1) == (ssize_t)size - 1, "the input is written");
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    struct file_source source = {data[0] % 8, path};
    struct table_schema *table = &pipeline->schema.tables[source.table];
    table->columns[3].needed = !(data[0] & 8);
    struct file_options options = {1, data[0] & 16 ? "/dev/null" : NULL};
    struct error error = {};
    struct file_input *input =
        file_input_open(&pipeline->schema, (struct file_list){&source, 1}, options, &error);
    enum read_result result = input ? READ_IDLE : READ_FAILED;
    while (result == READ_IDLE || result == READ_BATCH) {
        struct reader *reader = file_input_reader(input, 0);
        size_t index;
        struct batch *batch;
        result = reader->next(reader, &index, &batch, &error);
        if (result == READ_BATCH)
            inspect_batch(table, batch);
    }
    require(result == READ_END || error.message[0], "a failure has a message");
    file_input_destroy(input);
    close(file);
    return 0;
}
