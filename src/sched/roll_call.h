/* roll_call.h - lists the tasks that have started and not ended. */
#ifndef RQ_SCHED_ROLL_CALL_H
#define RQ_SCHED_ROLL_CALL_H

#include "sched/facts.h"

struct rq_roll_entry {
    struct rq_item item;
    struct rq_facts facts;
};

struct rq_roll {
    struct rq_chain entries; /* each is for rq_free() */
    size_t left_out;         /* for want of memory, or suspended ones beyond a limit */
};

/* Any thread but the supervisor, for whose answer it waits. */
struct rq_roll rq_roll_call(void);

/* The supervisor. */
void rq_roll_calls_answer(void);

/* In a forked child. */
void rq_roll_calls_forget(void);

#endif
