/* How far a table's input has been read, in event time.
 *
 * Inputs are read side by side, and one may be far ahead of another. So the newest time alone does
 * not say what can still come. */
#ifndef CORE_WATERMARK_H
#define CORE_WATERMARK_H

#include <stdint.h>

struct watermark {
    int64_t newest; /* what the foremost input has reached */
    int64_t passed; /* what all of them have */
};

#endif
