/* fibers.c - keeps tasks suspended, and makes them change threads. */
#include "support/fibers.h"

#include <unistd.h>

void suspension_begin(struct suspension *suspension)
{
    *suspension = (struct suspension){.paused = new_queue(NULL)};
    assert_ok(rq_queue_pause(suspension->paused));
    suspension->awaited = submit(suspension->paused, do_nothing, NULL, NULL);
}

void stay_suspended(void *arg)
{
    struct suspension *suspension = arg;
    gate_open(&suspension->entered);
    assert_ok(rq_task_wait(suspension->awaited, rq_after(AN_HOUR)));
    gate_open(&suspension->left);
}

void suspend_tasks(rq_queue *queue, struct suspension *suspension, unsigned count)
{
    unsigned wanted = gate_count(&suspension->entered) + count;
    for (unsigned i = 0; i < count; i++)
        post(queue, stay_suspended, suspension);
    WAIT_UNTIL(gate_count(&suspension->entered) == wanted);
}

void suspension_end(struct suspension *suspension)
{
    destroy(suspension->paused);
    WAIT_UNTIL(gate_count(&suspension->left) == gate_count(&suspension->entered));
    rq_task_release(suspension->awaited);
}

void move_prepare(struct move *move)
{
    *move = (struct move){.blocker = QUEUE(.concurrency = 64), .from = gettid()};
}

static void block_the_old_thread(void *arg)
{
    struct move *move = arg;
    errno = EDOM;
    if (gettid() == move->from)
        hold_blocked(&move->hold);
}

void move_to_another_thread(struct move *move)
{
    for (uint64_t deadline = patiently(); gettid() == move->from;) {
        assert_true(now_ns() < deadline);
        post(move->blocker, block_the_old_thread, move);
        rq_sleep(RQ_US(100));
    }
}

void move_finish(struct move *move)
{
    release_and_destroy(&move->hold, move->blocker);
}
