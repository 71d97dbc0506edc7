/* references.c - takes and gives up a thread's spare references to a queue. */
#include "queue/references.h"

RQ_THREAD_LOCAL struct rq_spare_references rq_spare_references;

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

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

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, give_up_at_exit) == 0;
}

/* Return: whether the thread may now keep spare references to @queue. It has none. */
static bool turn_to(rq_queue *queue)
{
    struct rq_spare_references *spares = &rq_spare_references;
    give_up_spares();
    if (!spares->is_given_up_at_exit) {
        pthread_once(&exit_key_once, create_exit_key);
        if (!has_exit_key || pthread_setspecific(exit_key, spares))
            return false;
        spares->is_given_up_at_exit = true;
    }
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
