/* top.c - shows a view of a process again and again, on the screen or as plain text. */
#include "tool/inspect/top.h"

#include "tool/inspect/process.h"
#include "tool/inspect/screen.h"

#include <locale.h>
#include <strings.h>
#include <unistd.h>

enum {
    BATCH_TASKS = 20
};

int top_column_named(const char *name)
{
    for (int i = 0; i < COLUMNS; i++)
        if (!strcasecmp(name, column_headings[i]))
            return i;
    return -1;
}

/* Rates need two surveys, so it waits before the first view too. Return: false if the target ends.
 */
static bool print_views(struct view *view, const struct top_options *options)
{
    for (unsigned long shown = 0; (!options->count || shown < options->count) && !ferror(stdout);
         shown++) {
        struct timespec interval = rq_to_timespec(options->interval_ns);
        nanosleep(&interval, NULL);
        if (!view_refresh(view))
            return false;
        fputs(shown ? "\n" : "", stdout);
        view_write(view, stdout, SIZE_MAX, BATCH_TASKS);
        (void)fflush(stdout);
    }
    return true;
}

bool top(const struct top_options *options)
{
    struct view view = {.target = process_open(options->pid), .sort = (enum column)options->sort};
    if (!view.target)
        return false;
    (void)setlocale(LC_CTYPE, "");
    enum screen_end end = view_refresh(&view) ? SCREEN_UNAVAILABLE : SCREEN_TARGET_ENDED;
    if (end == SCREEN_UNAVAILABLE && !options->is_batch && isatty(STDIN_FILENO) &&
        isatty(STDOUT_FILENO))
        end = screen_run(&view, options->interval_ns, options->count);
    if (end == SCREEN_UNAVAILABLE)
        end = print_views(&view, options) ? SCREEN_DONE : SCREEN_TARGET_ENDED;
    if (end == SCREEN_TARGET_ENDED)
        rq_log("process %d has ended", options->pid);
    view_free(&view);
    target_close(view.target);
    return end == SCREEN_DONE;
}
