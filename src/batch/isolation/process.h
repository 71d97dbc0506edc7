/* process.h - the program's side of one worker process. One thread at a time uses it, and blocks.
 * Return: where it is an int, 0 or a negative errno. */
#ifndef RQ_BATCH_ISOLATION_PROCESS_H
#define RQ_BATCH_ISOLATION_PROCESS_H

#include "batch/bytes.h"
#include "batch/isolation/reply.h"
#include "batch/isolation/start.h"

#include <sys/uio.h>

struct rq_worker_process {
    int pid, slot;
    struct rq_worker_fds fds;
    uint64_t memory_limit; /* of each request, or 0 */
    uint64_t ticket;
    uint64_t memory;   /* with a limit on it: as last measured */
    uint64_t deadline; /* the last that the helper was given */
    struct rq_bytes outbox, inbox;
    bool has_ended, has_lost_helper;
    struct rq_notice end;
};

/* One request, and what became of it. */
struct rq_exchange {
    struct rq_request request; /* but for its ticket and size */
    const struct iovec *parts; /* what follows it */
    size_t part_count;
    uint64_t time_limit_ns;  /* or 0 */
    struct rq_bytes *output; /* gets what the process prints meanwhile */

    struct rq_reply reply; /* lasts until the next call on the process */
    bool is_unread;        /* the process ended before it had read the request */
};

/* @process is zeroed, but for its limit. -ESRCH: the helper has ended. */
int rq_worker_process_open(struct rq_worker_process *process, int stop_fd);

/* After a failure the process has ended.
 * -ECHILD   by itself or by the helper; see .end. The reply has its stack, if it sent that.
 * -EBADMSG  it was killed for what it sent
 * -EFBIG    likewise, for printing too much
 * -ENOMEM   the program had no memory for the exchange */
int rq_worker_process_exchange(struct rq_worker_process *process, struct rq_exchange *exchange);

/* Kill it unless it has ended, and wait for that. */
void rq_worker_process_close(struct rq_worker_process *process);

#endif
