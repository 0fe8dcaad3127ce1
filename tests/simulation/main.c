/* The cluster's seeded simulation: see docs/testing.md.
 *
 *     simulate FIRST:END      plays each of those seeds, in a process of its own
 *     simulate SEED           plays one, and prints its trace
 *     simulate SEED DIGEST    plays one, and fails unless its trace has that digest */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/simulation/scenario.h"
#include "tests/simulation/trace.h"

enum { REPLAYED_ONE_IN = 10, NUMBER_BYTES = 24 };

/* Ends a loop that never waits. */
static const struct rlimit CPU_SECONDS = {120, 120};

static bool has_succeeded(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* `digest` is shared with the child. */
static bool play(uint64_t seed, uint64_t *digest)
{
    pid_t child = fork();
    if (child != 0)
        return has_succeeded(child);
    setrlimit(RLIMIT_CPU, &CPU_SECONDS);
    scenario_play(seed);
    *digest = trace_digest();
    exit(EXIT_SUCCESS);
}

/* The program starts afresh, so that it has other addresses, as it would for a person. */
static bool replay(const char *program, uint64_t seed, uint64_t digest)
{
    pid_t child = fork();
    if (child != 0)
        return has_succeeded(child);
    char seed_text[NUMBER_BYTES], digest_text[NUMBER_BYTES];
    snprintf(seed_text, sizeof seed_text, "%" PRIu64, seed);
    snprintf(digest_text, sizeof digest_text, "%" PRIx64, digest);
    execl("/proc/self/exe", program, seed_text, digest_text, NULL);
    _exit(EXIT_FAILURE);
}

static bool play_range(const char *program, uint64_t first, uint64_t end)
{
    uint64_t *digest =
        mmap(NULL, sizeof *digest, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t passed = 0;
    for (uint64_t seed = first; seed < end && digest != MAP_FAILED; seed++) {
        if (play(seed, digest) && (seed % REPLAYED_ONE_IN != 0 || replay(program, seed, *digest)))
            passed++;
        else
            fprintf(stderr, "seed %" PRIu64 " fails; see it with %s %" PRIu64 "\n", seed, program,
                    seed);
    }
    printf("%" PRIu64 " of %" PRIu64 " simulated clusters passed\n", passed, end - first);
    return passed == end - first;
}

static void play_one(uint64_t seed, const char *digest)
{
    if (!digest)
        trace_show();
    scenario_play(seed);
    if (!digest)
        printf("passed, with digest %" PRIx64 "\n", trace_digest());
    else if (strtoull(digest, NULL, 16) != trace_digest())
        trace_failure("the same seed has given another trace");
}

int main(int count, char **arguments)
{
    char *rest = NULL;
    uint64_t first = count == 2 || count == 3 ? strtoull(arguments[1], &rest, 10) : 0;
    if (rest && !*rest) {
        play_one(first, arguments[2]);
        return EXIT_SUCCESS;
    }
    uint64_t end = rest && *rest == ':' ? strtoull(rest + 1, &rest, 10) : 0;
    if (end > first && !*rest)
        return play_range(arguments[0], first, end) ? EXIT_SUCCESS : EXIT_FAILURE;
    fprintf(stderr, "usage: %s FIRST:END | SEED [DIGEST]\n", arguments[0]);
    return 2;
}
