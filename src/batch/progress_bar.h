/* progress_bar.h - a batch's progress as one line at the bottom of a terminal. */
#ifndef RQ_BATCH_PROGRESS_BAR_H
#define RQ_BATCH_PROGRESS_BAR_H

#include <ringq/batch.h>

/* Zero is a bar that is not on the screen. It is drawn on standard error. */
struct rq_progress_bar {
    bool shown;
};

void rq_progress_bar_draw(struct rq_progress_bar *bar, const rq_batch_progress *progress);

/* Clear its line for other text. */
void rq_progress_bar_hide(struct rq_progress_bar *bar);

/* Leave it as it stands, and move below it. */
void rq_progress_bar_finish(struct rq_progress_bar *bar);

#endif
