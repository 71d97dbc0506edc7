/* start.h - the program's hold on its helper. All but the first call need a helper. */
#ifndef RQ_BATCH_ISOLATION_START_H
#define RQ_BATCH_ISOLATION_START_H

#include "batch/isolation/protocol.h"

bool rq_helper_is_started(void);

/* Whether worker processes have at @address what the program had there at the helper's start. */
bool rq_helper_has_address(uintptr_t address);

/* Ask for a worker. The answer comes on its control socket. Return: 0 or a negative errno. */
int rq_helper_request(const int *fds, size_t count);

struct rq_slot *rq_helper_slot(int slot);

/* The program's descriptors for one worker. */
struct rq_worker_fds {
    int control, data, output;
};

/* Have forked children close @fds, or with zeros no longer: they must not reach the worker. */
void rq_helper_note_fds(int slot, struct rq_worker_fds fds);

#endif
