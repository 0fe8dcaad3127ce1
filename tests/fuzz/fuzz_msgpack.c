/* MessagePack records, from their bytes to a table's batches. */
#include "tests/fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_record(RECORD_MSGPACK, (struct text){(const char *)data, size});
    return 0;
}
