/* ledger.h - a queue whose every task is checked against promises 1 to 4. */
#ifndef TESTS_STRESS_LEDGER_H
#define TESTS_STRESS_LEDGER_H

#include "stress/stress.h"

enum {
    RANKS = RQ_PRIORITY_IMMEDIATE - RQ_PRIORITY_IDLE + 1
};

struct line {
    rq_queue *queue;
    rq_queue_opts opts;
    bool has_barriers, is_driven; /* either overrules some promises */
    struct line *parent;          /* or NULL; it is freed after this one */
    bool is_bounded;              /* it or a parent has a capacity */
    atomic_int running;           /* its children's tasks included */
    _Atomic uint64_t accepted, ran, dropped;
    atomic_bool closing, destroyed;
    rq_wait_group gone;

    /* Of a queue that runs one task at a time, which is all that guards these. */
    uint64_t last_end;
    uint64_t latest_due[RANKS], latest_start[RANKS]; /* lower bounds, over the started tasks */
};

enum fate {
    PENDING = 0x5eed,
    RUNNING,
    RAN,
    DROPPED,
    VOID
};

struct ticket {
    struct line *line;
    rq_task_opts opts;
    rq_task *handle; /* or NULL */
    struct rng rng;
    uint64_t due_from;       /* it is due no earlier than this, */
    _Atomic uint64_t due_by; /* and no later than this */
    uint64_t ended_at;
    _Atomic(enum fate) fate;
    atomic_int holders;
};

rq_queue_opts some_queue_opts(struct rng *rng);
rq_queue_opts some_unlimited_opts(struct rng *rng); /* no capacity and no time limits */
rq_task_opts some_task_opts(struct rng *rng);

struct line *line_open(rq_queue_opts opts);
struct line *line_open_below(struct line *parent, rq_queue_opts opts);

/* Destroy the queue, from outside or by a task of its own, and balance its books. */
void line_close(struct line *line, bool from_within);

enum manner {
    WITH_HANDLE = 1,
    WAITING_FOR_ROOM = 2,
    BY_POST = 4 /* with neither of those, and no options */
};

/* Return: a ticket to give up, or NULL if the task was refused for a good reason. */
struct ticket *ticket_submit(struct line *line, struct rng *rng, rq_task_opts opts,
                             unsigned manner);
void ticket_give_up(struct ticket *ticket);
bool ticket_is_settled(struct ticket *ticket);

/* Both need a handle. Return: whether the task had its outcome in time; whether the cancel won. */
bool ticket_wait(struct ticket *ticket, uint64_t deadline);
bool ticket_cancel(struct ticket *ticket);

#endif
