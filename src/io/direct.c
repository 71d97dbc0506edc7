/* direct.c - one thread for each class submits its O_DIRECT transfers and reaps them.
 *
 * A worker's own ring would hold completions back while that worker runs a task, and a shared ring
 * would interrupt the task's system calls. This thread runs no task. What comes while it is busy
 * goes in one batch, which costs the disk's driver little more than one request does. */
#include "io/direct.h"

#include "base/clock.h"
#include "io/file_threads.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/priority.h"
#include "sched/core/worker.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"
#include "uring/disk_ring.h"
#include "uring/doorbell.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* It lives on the caller's stack. */
struct request {
    const struct rq_file *file;
    const struct rq_transfer *transfer;
    struct rq_link link;
    struct rq_strand *caller;
    int result;
};

/* Fields: [L] hold .lock  [T] the thread's, and a forked child's */
struct submitter {
    struct rq_lock lock;
    struct rq_list line;  /* [L] it is empty unless there is a thread */
    struct rq_list idle;  /* [L] the thread, while nothing is in flight */
    bool has_thread;      /* [L] */
    bool wants_doorbell;  /* [L] the thread sleeps on the ring, and that has room */
    bool is_stopping;     /* [L] */
    uint64_t rests_until; /* [L] no ring or thread could be had a moment ago */
    int doorbell;         /* [T] or 0; it outlasts the thread, since a caller may ring it late */
    atomic_int ring_fd;   /* [T] or 0; it orders nothing */
};

static struct submitter submitters[RQ_QOS_END];

/* Nothing else ends the caller's wait. */
static void complete(void *tag, int result, void *wakes)
{
    struct request *request = tag;
    /* The kernel could start no thread for it, or would have had to wait. */
    request->result = result == -ECANCELED || result == -EINTR ? -EAGAIN : result;
    if (rq_park_claim(request->caller, 0, 0))
        rq_wakes_add(wakes, request->caller);
}

/* With the lock held. Return: the first in line, or NULL. */
static struct request *take_next(struct submitter *submitter)
{
    struct rq_link *link = submitter->line.first;
    if (!link)
        return NULL;
    rq_list_remove(&submitter->line, link);
    return rq_container_of(link, struct request, link);
}

/* Fill @batch with what the ring has room for. Return: how many; -1 if the thread is to end. */
static int take_batch(struct submitter *submitter, unsigned pending, struct request **batch)
{
    unsigned count = 0;
    rq_lock(&submitter->lock);
    if (!pending && !submitter->line.first && !submitter->is_stopping) {
        submitter->wants_doorbell = false;
        rq_wait_in(&submitter->idle, &submitter->lock, (struct rq_wait){.what = "a file call"},
                   rq_after(RQ_FILE_THREAD_LINGER_NS));
    }
    while (pending + count < RQ_DISK_RING_DEPTH && (batch[count] = take_next(submitter)))
        count++;
    submitter->wants_doorbell = pending + count && pending + count < RQ_DISK_RING_DEPTH;
    rq_unlock(&submitter->lock);
    return pending + count ? (int)count : -1;
}

static void add_batch(struct rq_disk_ring *ring, struct request **batch, int count)
{
    struct rq_wakes wakes = {0};
    const struct rq_file *checked = NULL;
    for (int i = 0; i < count; i++) {
        const struct rq_file *file = batch[i]->file;
        const struct rq_transfer *transfer = batch[i]->transfer;
        if ((checked && rq_file_is_same(checked, file)) || rq_file_is_at_its_number(file)) {
            checked = file;
            rq_disk_ring_add(ring, transfer->kind == RQ_WRITE_FILE, file->fd, transfer->buffer,
                             (unsigned)transfer->size, (uint64_t)transfer->offset, batch[i]);
        } else {
            complete(batch[i], -EBADF, &wakes);
        }
    }
    rq_wake(&wakes);
}

/* Return: false if the ring has failed. */
static bool serve(struct submitter *submitter, struct rq_disk_ring *ring)
{
    struct request *batch[RQ_DISK_RING_DEPTH];
    bool works = true;
    for (int count; works && (count = take_batch(submitter, ring->pending, batch)) >= 0;) {
        struct rq_wakes wakes = {0};
        add_batch(ring, batch, count);
        works = !ring->pending || rq_disk_ring_run(ring, complete, &wakes);
        rq_wake(&wakes);
    }
    return works;
}

/* Send those in line another way. After a failure, so are those that come for a while. */
static void end_thread(struct submitter *submitter, bool has_failed)
{
    struct rq_wakes wakes = {0};
    uint64_t rests_until = has_failed ? rq_after(RQ_FILE_THREAD_LINGER_NS) : 0;
    rq_lock(&submitter->lock);
    submitter->has_thread = submitter->wants_doorbell = false;
    submitter->rests_until = rests_until;
    for (struct request *request; (request = take_next(submitter));)
        complete(request, -EAGAIN, &wakes);
    rq_unlock(&submitter->lock);
    rq_wake(&wakes);
}

static void *run(void *argument)
{
    struct submitter *submitter = argument;
    struct rq_disk_ring ring;
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, "rq-direct");
    rq_priority_enter((rq_qos)(submitter - submitters)); /* its requests take that on */
    if (!submitter->doorbell) {
        int doorbell = rq_doorbell_open();
        submitter->doorbell = rq_max(doorbell, 0);
    }
    bool works = submitter->doorbell && !rq_disk_ring_open(&ring, submitter->doorbell);
    if (works) {
        atomic_store(&submitter->ring_fd, ring.uring.ring_fd);
        works = serve(submitter, &ring);
        atomic_store(&submitter->ring_fd, 0);
        rq_disk_ring_close(&ring);
    }
    end_thread(submitter, !works);
    return NULL;
}

int rq_direct_transfer(const struct rq_file *file, const struct rq_transfer *transfer)
{
    if (!rq_settings.use_uring)
        return -EAGAIN;
    struct submitter *submitter = &submitters[rq_worker_class()];
    struct request request = {.file = file, .transfer = transfer};
    struct rq_wakes wakes = {0};
    struct rq_wait wait;
    rq_lock(&submitter->lock);
    if (submitter->rests_until && !rq_has_passed(submitter->rests_until)) {
        rq_unlock(&submitter->lock);
        return -EAGAIN;
    }
    rq_wait_begin(&wait, "a file", 0);
    request.caller = wait.strand;
    rq_list_append(&submitter->line, &request.link);
    rq_waiters_claim(&submitter->idle, 1, &wakes);
    bool starts = !submitter->has_thread;
    int doorbell = submitter->wants_doorbell ? submitter->doorbell : 0;
    submitter->has_thread = true;
    submitter->wants_doorbell = false;
    submitter->rests_until = 0;
    rq_unlock(&submitter->lock);

    pthread_t thread;
    rq_wake(&wakes);
    if (doorbell)
        rq_doorbell_ring(doorbell);
    if (starts && rq_thread_start(&thread, 0, run, submitter))
        end_thread(submitter, true);
    rq_wait_sleep(&wait, RQ_FOREVER);
    return request.result;
}

/* Return: whether the thread is still there. */
static bool ask_to_end(struct submitter *submitter)
{
    struct rq_wakes wakes = {0};
    rq_lock(&submitter->lock);
    bool has_thread = submitter->is_stopping = submitter->has_thread;
    submitter->rests_until = 0;
    rq_waiters_claim(&submitter->idle, 1, &wakes);
    rq_unlock(&submitter->lock);
    rq_wake(&wakes);
    return has_thread;
}

static void close_descriptors(struct submitter *submitter)
{
    if (atomic_load(&submitter->ring_fd))
        close(atomic_exchange(&submitter->ring_fd, 0));
    if (submitter->doorbell)
        close(submitter->doorbell);
    submitter->doorbell = 0;
}

void rq_direct_stop(void)
{
    rq_each_class (qos) {
        for (unsigned round = 0; ask_to_end(&submitters[qos]); rq_back_off(&round)) {
        }
        close_descriptors(&submitters[qos]);
    }
}

void rq_direct_forget(void)
{
    rq_each_class (qos)
        close_descriptors(&submitters[qos]);
    memset(submitters, 0, sizeof submitters);
}
