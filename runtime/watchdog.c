#include "runtime/watchdog.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"

enum { VIEWS_NAMED = 3, LINE_MAX_BYTES = 4096 };

/* The margin is what can be taken between two looks, and what the kernel itself needs. */
static const double STOP_SHARE = 0.9;
static const double GROWTH_BYTES_PER_SECOND = 16e9;

struct watchdog {
    uint64_t limit;
    const struct engine *engine;
    const struct schema *schema;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_stopped;
};

static bool read_line(const char *path, char *line)
{
    FILE *file = fopen(path, "re");
    bool ok = file && fgets(line, LINE_MAX_BYTES, file);
    if (file)
        fclose(file);
    return ok;
}

/* The least limit of a cgroup and those above it. Shortens `group`. */
static uint64_t least_limit(const char *root, char *group, const char *name, uint64_t least)
{
    for (;;) {
        char path[2 * LINE_MAX_BYTES], line[LINE_MAX_BYTES];
        snprintf(path, sizeof path, "%s%s/%s", root, group, name);
        uint64_t limit = read_line(path, line) ? strtoull(line, NULL, 10) : 0; /* "max" is 0 */
        if (limit > 0 && limit < least)
            least = limit;
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

uint64_t memory_available(void)
{
    uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return least;
    for (char line[LINE_MAX_BYTES]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, ":memory:");
        if (version_1)
            least = least_limit("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                                "memory.limit_in_bytes", least);
        else if (strncmp(line, "0::", 3) == 0)
            least = least_limit("/sys/fs/cgroup", line + 3, "memory.max", least);
    }
    fclose(groups);
    return least;
}

uint64_t memory_in_use(void)
{
    /* In pages: size, resident, backed by files, and more. */
    char line[LINE_MAX_BYTES];
    if (!read_line("/proc/self/statm", line))
        return 0;
    char *next = strchr(line, ' ');
    uint64_t resident = next ? strtoull(next, &next, 10) : 0;
    uint64_t backed = next ? strtoull(next, NULL, 10) : 0;
    return (resident - backed) * (uint64_t)sysconf(_SC_PAGESIZE);
}

[[noreturn]] static void give_up(const struct watchdog *watchdog, uint64_t used)
{
    const struct schema *schema = watchdog->schema;
    int64_t *sizes = memory_zeroed(schema->view_count + 1, sizeof *sizes);
    for (size_t view = 0; view < schema->view_count; view++)
        sizes[view] = engine_view_bytes(watchdog->engine, view);

    struct buffer largest = {0};
    for (size_t named = 0; named < VIEWS_NAMED; named++) {
        size_t best = 0;
        for (size_t view = 0; view < schema->view_count; view++)
            best = sizes[view] > sizes[best] ? view : best;
        if (sizes[best] > 0)
            buffer_printf(&largest, "%s%s (%lld MB)", named ? ", " : " The largest views are ",
                          schema->views[best].name, (long long)(sizes[best] >> 20));
        sizes[best] = 0;
    }
    log_fatal("stopping: %llu MB of memory are in use, and the limit is %llu MB.%s%s Raise "
              "--memory-limit, or make the views keep less.",
              (unsigned long long)(used >> 20), (unsigned long long)(watchdog->limit >> 20),
              buffer_string(&largest), largest.length ? "." : "");
}

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->is_stopped) {
        uint64_t used = memory_in_use();
        double room = STOP_SHARE * (double)watchdog->limit - (double)used;
        if (room < 0)
            give_up(watchdog, used);

        double next = clock_seconds() + fmax(room / GROWTH_BYTES_PER_SECOND, 0.002);
        thread_wait_until(&watchdog->stopped, &watchdog->lock, next);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

struct watchdog *watchdog_start(uint64_t limit, const struct engine *engine,
                                const struct schema *schema)
{
    struct watchdog *watchdog = memory_zeroed(1, sizeof *watchdog);
    watchdog->limit = limit;
    watchdog->engine = engine;
    watchdog->schema = schema;
    pthread_mutex_init(&watchdog->lock, NULL);
    pthread_cond_init(&watchdog->stopped, NULL);
    watchdog->thread = thread_start(watch, watchdog);
    return watchdog;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_stopped = true;
    pthread_cond_signal(&watchdog->stopped);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    pthread_cond_destroy(&watchdog->stopped);
    pthread_mutex_destroy(&watchdog->lock);
    memory_free(watchdog);
}
