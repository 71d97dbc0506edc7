/* completions.h - how tasks feed a set of completions. */
#ifndef RQ_QUEUE_COMPLETIONS_H
#define RQ_QUEUE_COMPLETIONS_H

#include <ringq/completions.h>

/* An accepted task names the set. */
void rq_completions_retain(rq_completions *completions);

/* It has its outcome. The set takes over the queue's reference to it. */
void rq_completions_add(rq_completions *completions, rq_task *task);

/* After the add, with no lock held: make the descriptor readable, and drop the task's reference. */
void rq_completions_signal(rq_completions *completions);

#endif
