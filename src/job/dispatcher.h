/* dispatcher.h - the dispatchers, for src/runtime. */
#ifndef RQ_JOB_DISPATCHER_H
#define RQ_JOB_DISPATCHER_H

/* Log each failed or expired job whose outcome nobody has seen, once. */
void rq_dispatchers_log_unseen(void);

#endif
