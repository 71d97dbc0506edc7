/* screen.h - shows a view on the terminal. */
#ifndef RQ_TOOL_INSPECT_SCREEN_H
#define RQ_TOOL_INSPECT_SCREEN_H

#include "tool/inspect/view.h"

enum screen_end {
    SCREEN_DONE,
    SCREEN_TARGET_ENDED,
    SCREEN_UNAVAILABLE /* the cause has been logged */
};

/* Refresh and show @view until the user quits, or @count times unless that is 0. */
enum screen_end screen_run(struct view *view, uint64_t interval_ns, unsigned long count);

#endif
