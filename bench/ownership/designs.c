/* The candidates: each way to get an event from the kernel to a worker. */
#include "ownership/ownership.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define BACKSTOP_MARGIN MS

/* The kernel reads the time at submission, which may be at the thread's next sleep. */
static void prepare_timeout(struct io_uring *ring, uint64_t deadline, step_fn step)
{
    static _Thread_local struct __kernel_timespec time;
    time.tv_sec = (long long)(deadline / SEC);
    time.tv_nsec = (long long)(deadline % SEC);
    io_uring_prep_timeout(sqe_for(ring, step), &time, 0, IORING_TIMEOUT_ABS);
}

static void prepare_event(struct io_uring *ring, step_fn step)
{
    static char byte;
    if (awaited.source == TIMER)
        prepare_timeout(ring, awaited.due, step);
    else
        io_uring_prep_recv(sqe_for(ring, step), awaited.socket, &byte, 1, 0);
}

static void submit(struct io_uring *ring)
{
    int result = io_uring_submit(ring);
    require(result >= 0, "io_uring_submit: %s", strerror(-result));
}

/* The worker's own ring, alone or with the supervisor as a backstop. */

static void arm_own_ring(struct thread *self)
{
    prepare_event(&self->ring, handle);
}

static void submit_own_ring(struct thread *self)
{
    submit(&self->ring);
}

static void wake_idle_worker(struct thread *self)
{
    (void)self;
    thread_ask(&idle_worker, handle);
}

static void arm_backstop(struct thread *self)
{
    prepare_timeout(&self->ring, awaited.due + BACKSTOP_MARGIN, wake_idle_worker);
}

static void submit_and_ask_for_backstop(struct thread *self)
{
    submit_own_ring(self);
    thread_ask(&supervisor, arm_backstop);
}

/* The supervisor's ring. */

static void arm_and_forward(struct thread *self)
{
    prepare_event(&self->ring, wake_idle_worker);
}

static void ask_supervisor(struct thread *self)
{
    (void)self;
    thread_ask(&supervisor, arm_and_forward);
}

/* One ring that the submitter fills and the idle worker reaps. */

static struct io_uring shared_ring;

static void reap_shared_ring(struct thread *self)
{
    for (;;) {
        struct io_uring_cqe *cqe;
        int err = io_uring_wait_cqe(&shared_ring, &cqe);
        if (err == -EINTR)
            continue;
        require(!err && (cqe->res == 1 || cqe->res == -ETIME), "the shared ring failed");
        io_uring_cqe_seen(&shared_ring, cqe);
        handle(self);
    }
}

static void share_ring(unsigned flags)
{
    int err = io_uring_queue_init(8, &shared_ring, flags);
    require(!err, "cannot set up the shared ring: %s", strerror(-err));
    thread_ask(&idle_worker, reap_shared_ring);
}

static void share_default_ring(void)
{
    share_ring(0);
}

static void share_coop_ring(void)
{
    share_ring(IORING_SETUP_COOP_TASKRUN);
}

static void arm_shared_ring(struct thread *self)
{
    (void)self;
    prepare_event(&shared_ring, handle);
    submit(&shared_ring);
}

/* One epoll set, edge-triggered, so a socket is registered once. A timer is a timerfd in it. */

static int set, timer;

static void create_set(void)
{
    set = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    int fd = awaited.source == TIMER ? timer : awaited.socket;
    require(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &interest), "cannot make the epoll set: %m");
}

static void arm_set(struct thread *self)
{
    (void)self;
    uint64_t due = awaited.due;
    struct itimerspec time = {.it_value = {(time_t)(due / SEC), (long)(due % SEC)}};
    if (awaited.source == TIMER)
        require(!timerfd_settime(timer, TFD_TIMER_ABSTIME, &time, NULL), "timerfd_settime: %m");
}

static void take_from_set(struct thread *self, int timeout_ms)
{
    struct epoll_event ready;
    char byte;
    if (epoll_wait(set, &ready, 1, timeout_ms) != 1)
        return; /* the other worker has it */
    if (awaited.source == SOCKET)
        require(read(awaited.socket, &byte, 1) == 1, "read: %m");
    handle(self);
}

static void check_set(struct thread *self)
{
    take_from_set(self, 0);
}

static void watch_set(struct thread *self)
{
    thread_poll_always(self, set, check_set);
}

static void watch_set_once(struct thread *self)
{
    thread_poll_once(self, set, check_set);
}

static void block_on_set(struct thread *self)
{
    for (;;)
        take_from_set(self, -1);
}

static void one_watches_set(void)
{
    create_set();
    thread_ask(&submitter, watch_set);
}

static void all_watch_set(void)
{
    one_watches_set();
    thread_ask(&idle_worker, watch_set);
}

static void one_blocks_on_set(void)
{
    create_set();
    thread_ask(&idle_worker, block_on_set);
}

static void hand_set_over(struct thread *self)
{
    (void)self;
    thread_ask(&idle_worker, watch_set_once);
}

const struct design designs[DESIGNS] = {
    {"own", false, NULL, arm_own_ring, submit_own_ring},
    {"own_backstop", true, NULL, arm_own_ring, submit_and_ask_for_backstop},
    {"supervisor", false, NULL, ask_supervisor, NULL},
    {"shared_default", false, share_default_ring, arm_shared_ring, NULL},
    {"shared_coop", false, share_coop_ring, arm_shared_ring, NULL},
    {"epoll_one", false, one_watches_set, arm_set, NULL},
    {"epoll_handover", false, one_watches_set, arm_set, hand_set_over},
    {"epoll_all", false, all_watch_set, arm_set, NULL},
    {"epoll_no_ring", false, one_blocks_on_set, arm_set, NULL},
};
