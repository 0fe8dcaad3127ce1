#include "app/terminal/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"

enum { BAR_WIDTH = 24 };
static const double REDRAW_SECONDS = 0.1;

struct progress progress_start(void)
{
    double now = clock_seconds();
    return (struct progress){.started = now, .drawn = now, .enabled = isatty(STDERR_FILENO)};
}

struct amount {
    char text[16];
};

static struct amount amount_of(double count)
{
    static const char *const SUFFIXES[] = {"", "K", "M", "G"};
    size_t step = 0;
    for (; count >= 1000 && step < 3; step++)
        count /= 1000;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%.*f%s", step > 0, count, SUFFIXES[step]);
    return amount;
}

void progress_update(struct progress *progress, const struct file_input *input, uint64_t rows)
{
    double now = clock_seconds();
    if (!progress->enabled || now - progress->drawn < REDRAW_SECONDS)
        return;
    progress->drawn = now;
    progress->visible = true;

    char bar[BAR_WIDTH + 16] = "";
    char left[32] = "";
    double elapsed = now - progress->started;
    struct file_progress bytes = file_input_progress(input);
    if (bytes.bytes_done > 0 && bytes.bytes_total > 0) {
        double fraction = fmin((double)bytes.bytes_done / (double)bytes.bytes_total, 1);
        int done = (int)(fraction * BAR_WIDTH);
        long seconds = (long)(elapsed * (1 - fraction) / fraction + 0.5);
        snprintf(bar, sizeof bar, "[%.*s%*s] %3d%%  ", done, "########################",
                 BAR_WIDTH - done, "", (int)(fraction * 100));
        snprintf(left, sizeof left, "  %ld:%02ld left", seconds / 60, seconds % 60);
    }
    fprintf(stderr, "\r%s%s rows  %s rows/s%s\033[K", bar, amount_of((double)rows).text,
            amount_of((double)rows / elapsed).text, left);
}

void progress_finish(struct progress *progress)
{
    if (progress->visible)
        fputs("\r\033[K", stderr);
    progress->visible = false;
}
