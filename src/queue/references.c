/* references.c - takes and gives up a thread's spare references to a queue. */
#include "queue/references.h"

#include "base/thread_exit.h"

RQ_THREAD_LOCAL struct rq_spare_references rq_spare_references;

static void give_up_spares(void)
{
    struct rq_spare_references *spares = &rq_spare_references;
    if (spares->count)
        rq_queue_let_go_of(spares->queue, spares->count);
    spares->queue = NULL;
    spares->count = 0;
}

static void give_up_at_exit(void *unused)
{
    (void)unused;
    give_up_spares();
    rq_spare_references.is_given_up_at_exit = false; /* a later destructor may release a handle */
}

static struct rq_exit_hook exit_hook = {.on_exit = give_up_at_exit};

/* Return: whether the thread may now keep spare references to @queue. It has none. */
static bool turn_to(rq_queue *queue)
{
    struct rq_spare_references *spares = &rq_spare_references;
    give_up_spares();
    if (!spares->is_given_up_at_exit && !rq_at_thread_exit(&exit_hook))
        return false;
    spares->is_given_up_at_exit = true;
    spares->queue = queue;
    return true;
}

void rq_queue_hold_with_spares(rq_queue *queue)
{
    /* Only from the second in a row, so that a thread that goes from queue to queue loses nothing.
     */
    if (rq_spare_references.queue == queue)
        rq_spare_references.count = RQ_MOST_SPARE_REFERENCES / 2;
    else
        turn_to(queue);
    atomic_fetch_add_explicit(&queue->references, 1 + rq_spare_references.count,
                              memory_order_relaxed);
}

void rq_queue_let_go_with_spares(rq_queue *queue)
{
    if (turn_to(queue))
        rq_spare_references.count = 1;
    else
        rq_queue_let_go(queue);
}
