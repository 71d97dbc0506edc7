/* stop.h - the tree of scopes, down which a stop travels.
 *
 * Besides the program's scopes there are implicit ones. A queue, a handle, a job or a batch has a
 * stop source, which gets a scope only when a task of its first waits or spawns. So there is one
 * way to be stopped, and a task that does neither pays nothing for it.
 *
 * A deadline needs no timer: each scope has the earliest of its own and its parents', and a wait
 * takes that for its own. A scope's lock may be taken under any other, and none under it.
 * Fields: [C] constant   [L] under the scope's lock   [A] atomic */
#ifndef RQ_SCHED_TASK_STOP_H
#define RQ_SCHED_TASK_STOP_H

#include "sched/core/wake.h"

#include <ringq/clock.h>

/* Something other than a strand that must know when a scope is cancelled. */
struct rq_stop_listener {
    struct rq_link link;
    rq_scope *scope;                   /* that it listens to, or NULL */
    const struct rq_stop_ops *ops;     /* NULL for a child scope */
    struct rq_stop_listener *next_due; /* the canceller's */
};

struct rq_stop_ops {
    /* Under the scope's lock: keep the listener's memory for .act. Return: false to skip that. */
    bool (*keep)(struct rq_stop_listener *self);
    /* On the canceller's thread, with no lock held. The listener may have left by then. */
    void (*act)(struct rq_stop_listener *self);
};

enum rq_scope_kind {
    RQ_SCOPE_FIXED, /* static, and never stopped */
    RQ_SCOPE_ROOT,  /* static, and stopped by a shutdown */
    RQ_SCOPE_IMPLICIT,
    RQ_SCOPE_EXPLICIT
};

struct rq_scope {
    atomic_int cause;         /* [A] 0, or ECANCELED or ETIMEDOUT once it has been cancelled */
    uint8_t kind;             /* [C] */
    bool is_detached;         /* [C] */
    atomic_bool is_retired;   /* [A] its source is gone, so only a parent can still stop it */
    atomic_uchar first_cause; /* [A] as .cause, but also once it has been seen to expire */
    uint64_t deadline;        /* [C] */
    rq_scope *owner;          /* [C] the nearest explicit scope: itself, or one above, or NULL */
    atomic_size_t references; /* [A] */
    struct rq_lock lock;
    uint16_t generation;      /* [C] */
    uint16_t depth;           /* [C] in explicit scopes */
    struct rq_list strands;   /* [L] that may wait in it */
    struct rq_list listeners; /* [L] */
    struct rq_scope_parent {
        struct rq_stop_listener listener; /* it holds a reference to the parent */
        rq_scope *child;
    } parents[2]; /* [C] only the first passes on .owner */

    /* An explicit scope's; see scope.c. */
    atomic_size_t work;     /* [A] */
    struct rq_list waiters; /* [L] */
    const char *name;       /* [C] or NULL */
};

/* Both are fixed. The first is that of callbacks and of the program's threads. */
extern RQ_HIDDEN rq_scope rq_no_scope, rq_never_scope;

/* What a shutdown cancels: at once, and when its time is nearly up. */
enum rq_root {
    RQ_ROOT_FIRST,
    RQ_ROOT_LAST,
    RQ_ROOTS
};

/* There is one for each class, so that classes do not wait for each other's locks. */
rq_scope *rq_root_scope(enum rq_root root);
void rq_cancel_roots(enum rq_root root);
void rq_renew_roots(void);
void rq_forget_roots(void); /* in a forked child */

/* A cancel can race with the deadline, so the first to name a cause decides. Return: that cause. */
int rq_scope_settle(rq_scope *scope, int cause);

/* Return: 0, or ECANCELED or ETIMEDOUT if @scope has stopped, and from then on always the same. */
static inline int rq_scope_cause(rq_scope *scope)
{
    int cause = rq_load_acquire(&scope->cause); /* pairs with mark() */
    if (rq_unlikely(cause) || rq_likely(scope->deadline == RQ_FOREVER))
        return cause;
    return rq_has_passed(scope->deadline) ? rq_scope_settle(scope, ETIMEDOUT) : 0;
}

/* Either parent may be NULL. The scope is followed by @extra bytes, and has one reference.
 * Return: NULL when out of memory. */
rq_scope *rq_scope_new(enum rq_scope_kind kind, rq_scope *parent, rq_scope *other_parent,
                       uint64_t deadline, size_t extra);

static inline void rq_scope_retain(rq_scope *scope)
{
    if (scope->kind > RQ_SCOPE_ROOT)
        atomic_fetch_add_explicit(&scope->references, 1, memory_order_relaxed);
}

void rq_scope_release(rq_scope *scope);

/* With no lock held: cancel @scope and all below it. */
void rq_scope_stop(rq_scope *scope);

/* The caller keeps @scope alive meanwhile. A listener is not told of an earlier cancel, nor of the
 * deadline, so the caller must go on to read rq_scope_cause() and .deadline. */
void rq_stop_listen(struct rq_stop_listener *listener, const struct rq_stop_ops *ops,
                    rq_scope *scope);
void rq_stop_unlisten(struct rq_stop_listener *listener); /* if it listens */

/* Have @scope, and no other, end the strand's stoppable waits. A fiber goes on listening between
 * waits and between tasks, since its next wait is mostly in the same scope. */
void rq_strand_listen(struct rq_strand *strand, rq_scope *scope);
void rq_strand_unlisten(struct rq_strand *strand);

/* Zero is a source that nobody has asked to stop. */
struct rq_stop_source {
    _Atomic(rq_scope *) scope; /* NULL, a mark that it was asked, or its implicit scope */
};

/* The two halves of the next, for a source that only a lock keeps: the first may be under it. */
rq_scope *rq_stop_source_begin_ask(struct rq_stop_source *source);
void rq_stop_source_finish_ask(rq_scope *begun);

/* With no lock held. */
static inline void rq_stop_source_ask(struct rq_stop_source *source)
{
    rq_stop_source_finish_ask(rq_stop_source_begin_ask(source));
}

/* Once nobody can use it any more. */
void rq_stop_source_retire(struct rq_stop_source *source);

static inline void rq_stop_source_end(struct rq_stop_source *source)
{
    if (rq_unlikely(rq_load_acquire(&source->scope)))
        rq_stop_source_retire(source);
}

/* What can stop a task. Each may be NULL, but without .own only one of the others counts. */
struct rq_stops {
    struct rq_stop_source *own;    /* always with the same two that follow */
    rq_scope *scope;               /* that it was put in, or has inherited */
    struct rq_stop_source *shared; /* its queue's */
};

/* As rq_scope_cause(). It takes no lock, and builds no scope. */
int rq_stops_cause(struct rq_stops stops);

/* Return: the scope that stands for them all, which lasts as long as they do; or NULL when out of
 * memory. */
rq_scope *rq_stops_scope(struct rq_stops stops);

#endif
