/* isolation.h - runs a batch's units in worker processes.
 *
 * To the rest of a batch an isolated unit is any unit: a batch worker starts it, and its body is a
 * round trip to that worker's process. */
#ifndef RQ_BATCH_ISOLATION_ISOLATION_H
#define RQ_BATCH_ISOLATION_ISOLATION_H

#include "batch/internal.h"

/* Both return 0, or an error with its cause for what cannot cross to a worker process, or needs
 * one. */
int rq_isolation_check_opts(const rq_batch_opts *opts);
int rq_isolation_check_unit(const rq_batch *batch, rq_unit_fn fn, const rq_unit_opts *opts);

/* Give an isolated batch, which has its queue, its .isolation. Return: as those. */
int rq_isolation_open(rq_batch *batch);

/* Once it has no process left. A batch that has no .isolation is ignored. */
void rq_isolation_close(rq_batch *batch);

/* In place of fn(unit, args), with `set_up` if that is due. It releases @identity. */
int rq_isolation_run(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *identity);

/* For a destroy: have the process of a batch worker, if it has one, tear down and end. */
void rq_isolation_dismiss(rq_unit *unit);

#endif
