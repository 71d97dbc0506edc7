/* fork.h - batches in a forked child. */
#ifndef RQ_BATCH_FORK_H
#define RQ_BATCH_FORK_H

void rq_categories_forget(void);
void rq_batch_tokens_forget(void);

#endif
