/* Loads the pipeline that `init` proposes, and reads the files with it as `run` would. */
#ifndef APP_COMMANDS_INIT_PROOF_H
#define APP_COMMANDS_INIT_PROOF_H

#include "app/commands/init_draft.h"

/* Reading is much faster than inferring, so it goes on well past the sample. */
enum { PROOF_BYTES = 256 << 20 };

enum proof {
    PROOF_PASSED,
    PROOF_LEARNT, /* some rows are bad, but they are in the samples now, for a better draft */
    PROOF_FAILED,
};

/* The pipeline has a table for each file, in order. The arena is that of the samples. Unless the
 * proof passes, the error names the first fault. May replace standard input. */
enum proof init_prove(struct text sql, struct init_file *files, size_t count, struct arena *arena,
                      struct error *error);

#endif
