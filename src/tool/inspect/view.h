/* view.h - what `ringq top` shows, as lines of text. */
#ifndef RQ_TOOL_INSPECT_VIEW_H
#define RQ_TOOL_INSPECT_VIEW_H

#include "tool/inspect/tasks.h"

/* Those that classes and queues are sorted by. */
enum column {
    COLUMN_NAME,
    COLUMN_RATE,
    COLUMN_RUNNING,
    COLUMN_DEPTH,
    COLUMN_OLDEST,
    COLUMN_WAIT99,
    COLUMN_RUN99,
    COLUMN_OVERRUNS,
    COLUMN_CPU,
    COLUMNS
};
extern const char *const column_headings[COLUMNS];

struct view {
    struct target *target;
    struct survey *earlier, *latest; /* the first is NULL until the second refresh */
    struct tasks tasks;
    const struct task **longest; /* the same, the oldest first */
    enum column sort;
};

/* Return: false if the target has ended. */
bool view_refresh(struct view *view);
void view_free(struct view *view);

/* Write up to @most_queues queues and @most_tasks tasks. A table's heading follows an empty line,
 * and the tasks come last. */
void view_write(const struct view *view, FILE *out, size_t most_queues, size_t most_tasks);

/* Write the entry that a dump would have for @task, as far as that needs no thread to stop. */
void view_write_task(const struct view *view, FILE *out, const struct task *task);

#endif
