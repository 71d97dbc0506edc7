/* The model's three threads, and the loop in which each sleeps on its ring. */
#include "ownership/ownership.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>

struct thread submitter, idle_worker, supervisor;

#define THREADS 3
static struct thread *const threads[THREADS] = {&submitter, &idle_worker, &supervisor};

struct io_uring_sqe *sqe_for(struct io_uring *ring, step_fn step)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(ring);
    require(sqe, "a submission queue is full");
    io_uring_sqe_set_data(sqe, (void *)step);
    return sqe;
}

void thread_poll_once(struct thread *self, int fd, step_fn step)
{
    io_uring_prep_poll_add(sqe_for(&self->ring, step), fd, POLLIN);
}

void thread_poll_always(struct thread *self, int fd, step_fn step)
{
    io_uring_prep_poll_multishot(sqe_for(&self->ring, step), fd, POLLIN);
}

void thread_ask(struct thread *thread, step_fn step)
{
    for (step_fn none = NULL; !atomic_compare_exchange_strong(&thread->mail, &none, step);) {
        none = NULL;
        sched_yield();
    }
    require(!eventfd_write(thread->bell, 1), "eventfd_write: %m");
}

static void read_mail(struct thread *self)
{
    step_fn step = atomic_exchange(&self->mail, NULL);
    if (step)
        step(self);
}

static void *run(void *arg)
{
    struct thread *self = arg;
    int err = io_uring_queue_init(8, &self->ring,
                                  IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    require(!err, "cannot set up a DEFER_TASKRUN ring: %s", strerror(-err));
    thread_poll_always(self, self->bell, read_mail);
    for (;;) {
        err = io_uring_submit_and_wait(&self->ring, 1);
        require(err >= 0 || err == -EINTR, "io_uring_enter: %s", strerror(-err));
        struct io_uring_cqe *cqe;
        while (!io_uring_peek_cqe(&self->ring, &cqe)) {
            require(cqe->res >= 0 || cqe->res == -ETIME, "an SQE failed: %s", strerror(-cqe->res));
            step_fn step = (step_fn)io_uring_cqe_get_data(cqe);
            io_uring_cqe_seen(&self->ring, cqe);
            step(self);
        }
    }
    return NULL;
}

void threads_start(void)
{
    for (size_t i = 0; i < THREADS; i++) {
        threads[i]->bell = eventfd(0, EFD_CLOEXEC);
        require(threads[i]->bell >= 0, "eventfd: %m");
        require(!pthread_create(&threads[i]->id, NULL, run, threads[i]), "cannot start a thread");
    }
}

uint64_t threads_cpu_time(void)
{
    uint64_t total = 0;
    for (size_t i = 0; i < THREADS; i++) {
        clockid_t clock;
        require(!pthread_getcpuclockid(threads[i]->id, &clock), "a thread has ended");
        total += read_clock(clock);
    }
    return total;
}
