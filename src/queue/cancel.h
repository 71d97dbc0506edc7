/* cancel.h - cancels on behalf of a destroy. */
#ifndef RQ_QUEUE_CANCEL_H
#define RQ_QUEUE_CANCEL_H

#include "queue/settle.h"

/* Drop the delayed tasks named @name, or all if that is NULL.
 * Called with both locks held, and releases them as rq_drop() does. */
void rq_cancel_delayed(rq_queue *queue, const char *name, struct rq_effects *effects);

#endif
