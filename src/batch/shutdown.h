/* shutdown.h - what a shutdown does to every batch. */
#ifndef RQ_BATCH_SHUTDOWN_H
#define RQ_BATCH_SHUTDOWN_H

/* Resume those that are paused. */
void rq_batches_resume(void);

/* Pass on the output of finished units that nobody has collected, since the program may exit next.
 * Their outcomes stay to be collected. */
void rq_batches_flush(void);

#endif
