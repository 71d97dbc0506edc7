/* progress_bar.c - draws the bar. */
#include "batch/progress_bar.h"

#include <inttypes.h>
#include <ringq/clock.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_REST_OF_LINE "\033[K"

enum {
    CELLS = 20,
    USUAL_COLUMNS = 80
};

static int columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col ? USUAL_COLUMNS : size.ws_col;
}

void rq_progress_bar_draw(struct rq_progress_bar *bar, const rq_batch_progress *progress)
{
    char cells[CELLS + 1] = "", line[256];
    memset(cells, '#', progress->added ? progress->done * CELLS / progress->added : CELLS);
    uint64_t seconds = progress->elapsed_ns / RQ_SEC(1);
    (void)snprintf(line, sizeof line,
                   "[%-*s] %" PRIu64 "/%" PRIu64 " done, %" PRIu64 " failed, %" PRIu64
                   " running, %" PRIu64 ":%02" PRIu64,
                   CELLS, cells, progress->done, progress->added, progress->failed,
                   progress->running, seconds / 60, seconds % 60);
    /* A line that wrapped could not be drawn over. */
    (void)fprintf(stderr, "\r%.*s" CLEAR_REST_OF_LINE, columns() - 1, line);
    bar->shown = true;
}

static void take_down(struct rq_progress_bar *bar, const char *with)
{
    if (bar->shown)
        (void)fputs(with, stderr);
    bar->shown = false;
}

void rq_progress_bar_hide(struct rq_progress_bar *bar)
{
    take_down(bar, "\r" CLEAR_REST_OF_LINE);
}

void rq_progress_bar_finish(struct rq_progress_bar *bar)
{
    take_down(bar, "\n");
}
