/* A model of a runtime, for choosing whose ring a timer or a socket's data should arrive on.
 * It uses liburing and none of ringq. In each round a task on the first of two workers asks for
 * one event, and the second worker is idle. docs/ring-ownership.md has the results. */
#ifndef BENCH_OWNERSHIP_H
#define BENCH_OWNERSHIP_H

#include "support/support.h"

#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>

enum source {
    TIMER,
    SOCKET,
};

struct thread;
typedef void (*step_fn)(struct thread *self);

/* Sleeps on a private DEFER_TASKRUN ring. Each SQE's user data is the step to take when it ends. */
struct thread {
    APART struct io_uring ring;
    int bell;
    _Atomic(step_fn) mail;
    pthread_t id;
};

extern struct thread submitter, idle_worker, supervisor;

void threads_start(void);
uint64_t threads_cpu_time(void);

/* Wake @p thread by its eventfd to take a step. */
void thread_ask(struct thread *thread, step_fn step);

/* An SQE that leads to @p step, for the caller to submit. */
struct io_uring_sqe *sqe_for(struct io_uring *ring, step_fn step);

/* Take @p step once, or each time, that @p fd becomes readable. Submitted at the next sleep. */
void thread_poll_once(struct thread *self, int fd, step_fn step);
void thread_poll_always(struct thread *self, int fd, step_fn step);

/* The event of the current round. */
extern struct awaited {
    enum source source;
    int socket;
    _Atomic uint64_t due;        /* the timer's deadline, or when the byte was sent */
    _Atomic uint64_t handled_at; /* 0 until then */
} awaited;

/* The code that the event is for. */
void handle(struct thread *self);

struct design {
    const char *name;
    bool timers_only;
    void (*set_up)(void);     /* optional; on the main thread, before the first round */
    step_fn ask_for_event;    /* on the submitter */
    step_fn before_user_code; /* optional; on the submitter, if it is not going to sleep */
};

#define DESIGNS 9
extern const struct design designs[DESIGNS];

#endif
