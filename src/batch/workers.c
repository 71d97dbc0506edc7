/* workers.c - engages a batch's workers, and runs units on them.
 *
 * A batch's worker, here a "hand", is a task of the batch's queue that runs one unit after another.
 * It shows each to the watchdog as a task of its own, and posts itself anew when other work
 * deserves the thread.
 *
 *   resting --a unit waits--> in its category's line --a permit--> posted <--> on a thread
 *      ^                                ^---------another batch's turn----------+ |
 *      +-------------------------------no unit waits-------------------------------+ */
#include "batch/workers.h"

#include "batch/unit_run.h"
#include "queue/scope.h"
#include "sched/worker.h"

#include <inttypes.h>
#include <stdio.h>

/* A hand that has caught up with an adder waits this long for more, which is cheaper for both than
 * being engaged again for every few units. */
#define HANG_BACK_NS 2000

struct rq_hand {
    RQ_OWN_LINE struct rq_unit unit;
    struct rq_subject subject;
    struct rq_scope *scope; /* of the task that it is now */
    struct rq_item item;    /* while it rests */
    struct rq_permit permit;
    char label[sizeof "unit 18446744073709551615"]; /* the supervisor's */
};

/* Hands are never fibers, so this stays with its unit. */
static RQ_THREAD_LOCAL struct rq_hand *this_hand;

static void work(void *arg);

static struct rq_hand *hand_of(struct rq_permit *permit)
{
    return permit ? rq_container_of(permit, struct rq_hand, permit) : NULL;
}

static void describe(struct rq_subject *subject, bool callback_wanted, struct rq_description *out)
{
    struct rq_hand *hand = rq_container_of(subject, struct rq_hand, subject);
    rq_scope_hooks.describe(&hand->scope->subject, callback_wanted, out);
    (void)snprintf(hand->label, sizeof hand->label, "unit %" PRIu64, hand->unit.record->index);
    const char *name = rq_unit_name(hand->unit.record);
    out->task_name = *name ? name : hand->label;
    out->function = NULL; /* the queue's task is the batch's own loop */
}

static const struct rq_subject_hooks unit_hooks = {.describe = describe};

/* With the lock held. Return: NULL when out of memory. */
static struct rq_hand *engage(rq_batch *batch)
{
    struct rq_item *item = rq_chain_pop(&batch->resting);
    struct rq_hand *hand = item ? rq_container_of(item, struct rq_hand, item) : NULL;
    if (!hand && (hand = rq_alloc(sizeof *hand))) {
        *hand = (struct rq_hand){
            .unit.batch = batch, .subject.hooks = &unit_hooks, .permit.share = &batch->share};
        batch->assigned++;
    }
    batch->engaged += hand != NULL;
    return hand;
}

/* With the lock held. */
static void lay_off(struct rq_hand *hand)
{
    rq_chain_append(&hand->unit.batch->resting, rq_chain_of(&hand->item));
    hand->unit.batch->engaged--;
}

/* With the lock held, after a hand could not be had: units must not wait for nobody. */
static void fail_if_deserted(rq_batch *batch)
{
    bool shut_down = rq_load_relaxed(&rq_runtime.phase) || rq_read_once(&batch->queue->closed);
    if (!batch->engaged && !batch->paused)
        rq_batch_skip_waiting(batch, shut_down ? -ESHUTDOWN : -ENOMEM);
}

/* Even a unit under a borrowed identity may post a hand, which runs nothing as the process. */
static RQ_NOINLINE bool post(struct rq_hand *hand)
{
    unsigned loans = rq_open_loans;
    rq_open_loans = 0;
    int err = rq_post(hand->unit.batch->queue, work, hand);
    rq_open_loans = loans;
    return !err;
}

/* For a hand that will not get a thread. Return: the one that got its permit, or NULL. */
static struct rq_hand *dismiss(struct rq_hand *hand)
{
    rq_batch *batch = hand->unit.batch;
    struct rq_hand *heir = hand_of(rq_permit_leave(&hand->permit));
    rq_batch_lock(batch);
    lay_off(hand);
    fail_if_deserted(batch);
    rq_batch_unlock_and_tell(batch);
    return heir;
}

/* @hand has a permit, or is NULL. */
static void set_going(struct rq_hand *hand)
{
    while (hand && !post(hand))
        hand = dismiss(hand);
}

void rq_hands_dismiss(void *hand)
{
    set_going(dismiss(hand));
}

void rq_hands_grow(rq_batch *batch)
{
    while (!batch->opts.run_inline && rq_hands_are_short(batch)) {
        struct rq_hand *hand = engage(batch);
        if (!hand) {
            fail_if_deserted(batch);
            break;
        }
        bool enough = !rq_hands_are_short(batch);
        rq_unlock(&batch->lock);
        if (rq_permit_claim(&hand->permit) && !post(hand)) {
            rq_hands_dismiss(hand);
            return;
        }
        if (enough)
            return;
        rq_batch_lock(batch);
    }
    rq_batch_unlock_and_tell(batch);
}

void rq_hands_run_inline(rq_batch *batch)
{
    struct rq_hand *hand = engage(batch);
    if (!hand) {
        fail_if_deserted(batch);
        return;
    }
    hand->unit.record = rq_batch_start_unit(batch);
    rq_unlock(&batch->lock);
    rq_unit_run(&hand->unit);
    rq_batch_lock(batch);
    rq_batch_finish_unit(batch, hand->unit.record);
    lay_off(hand);
}

/* Whether the unit that has just started, or the one before it, is what a waiter waits for. */
static inline bool is_news(const rq_batch *batch)
{
    size_t waiting = batch->waiting.count;
    return (batch->eager.first && (batch->ready.count || waiting == batch->capacity - 1)) ||
           (batch->patient.first && waiting == batch->capacity / 2) ||
           (batch->fd >= 0 && batch->ready.count && !batch->signalled);
}

static inline void unlock_and_tell_news(rq_batch *batch)
{
    if (rq_unlikely(is_news(batch)))
        rq_batch_unlock_and_tell(batch);
    else
        rq_unlock(&batch->lock);
}

static inline uint64_t limit_of(const rq_batch *batch, const struct rq_unit_record *record)
{
    uint64_t own = record->has_annex ? rq_unit_annex(record)->watchdog_ns : 0;
    return own ? own : batch->opts.watchdog_ns;
}

/* Called with the lock held, and returns with it. */
static RQ_ALWAYS_INLINE void run_next(rq_batch *batch, struct rq_hand *hand,
                                      struct rq_worker *worker)
{
    struct rq_unit_record *record = hand->unit.record = rq_batch_start_unit(batch);
    unlock_and_tell_news(batch);
    rq_store_relaxed(&hand->scope->post_id, 0);
    rq_task_begin(worker, &hand->subject, limit_of(batch, record));
    rq_unit_run(&hand->unit);
    rq_task_end(worker);
    rq_lock(&batch->lock);
    rq_task_forget(worker);
    rq_batch_finish_unit(batch, record);
    if (!rq_batch_can_start(batch))
        rq_batch_close_intake(batch);
}

/* Between units, without the lock. Return: whether @hand is now in line or in the queue. */
static bool gives_way(struct rq_hand *hand, bool turn_is_over)
{
    struct rq_permit *taker = rq_permit_offer(&hand->permit);
    if (taker == &hand->permit)
        return turn_is_over && post(hand);
    set_going(hand_of(taker));
    return true;
}

/* Called with the lock held and no unit to start. Return: true, with the lock, if there is one. */
static bool finds_more(rq_batch *batch, struct rq_hand *hand, bool hangs_back)
{
    if (hangs_back) {
        rq_batch_unlock_and_tell(batch);
        rq_busy_wait(HANG_BACK_NS);
        rq_batch_lock(batch);
    }
    if (hand->permit.held && !rq_batch_can_start(batch)) {
        rq_batch_unlock_and_tell(batch);
        set_going(hand_of(rq_permit_leave(&hand->permit)));
        rq_batch_lock(batch);
    }
    if (rq_batch_can_start(batch))
        return true;
    lay_off(hand);
    rq_batch_unlock_and_tell(batch);
    return false;
}

/* Called with the lock held, and releases it. On return, @hand may be another thread's. */
static void run_units(rq_batch *batch, struct rq_hand *hand, struct rq_worker *worker)
{
    const struct rq_category *category = batch->share.category;
    for (unsigned units = 0;;) {
        if (rq_unlikely(rq_load_relaxed(&rq_runtime.phase) == RQ_DROPPING)) {
            rq_batch_close_intake(batch);
            rq_batch_skip_waiting(batch, -ESHUTDOWN);
        }
        bool ran = rq_batch_can_start(batch);
        if (rq_likely(ran)) {
            run_next(batch, hand, worker);
            units++;
        }
        if (!rq_batch_can_start(batch) &&
            !finds_more(batch, hand, units > 1 && !rq_worker_has_other_work(worker)))
            return;
        bool turn_is_over = ran && rq_turn_is_over(worker, units);
        if (rq_unlikely(turn_is_over || (category && (!hand->permit.held ||
                                                      rq_load_relaxed(&category->contended))))) {
            unlock_and_tell_news(batch);
            if (gives_way(hand, turn_is_over))
                return;
            rq_batch_lock(batch);
        }
    }
}

static void work(void *arg)
{
    struct rq_hand *hand = this_hand = arg;
    rq_batch *batch = hand->unit.batch;
    struct rq_worker *worker = hand->subject.worker = rq_this_worker;
    struct rq_scope *scope = hand->scope = worker->locals;
    rq_task_end(worker);
    rq_batch_lock(batch);
    rq_task_forget(worker);
    run_units(batch, hand, worker);
    this_hand = NULL;
    rq_task_begin(worker, &scope->subject, 0); /* for the queue to end */
}

void rq_hands_recall(rq_batch *batch)
{
    rq_queue_close(batch->queue);
    for (struct rq_permit *permit; (permit = rq_share_withdraw(&batch->share));)
        rq_hands_dismiss(hand_of(permit));
    rq_queue_cancel_all(batch->queue);
}

void rq_hands_disband(rq_batch *batch)
{
    for (struct rq_item *item; (item = rq_chain_pop(&batch->resting));) {
        struct rq_hand *hand = rq_container_of(item, struct rq_hand, item);
        if (hand->unit.is_set_up && batch->opts.tear_down)
            batch->opts.tear_down(hand->unit.state, batch->opts.context);
        rq_free(hand);
    }
}

/* Never inlined, so never stale for a fiber that has waited. */
static RQ_NOINLINE struct rq_hand *current_hand(void)
{
    __asm__ volatile("");
    return rq_this_worker ? this_hand : NULL; /* a forked child is no worker */
}

rq_batch *rq_hands_current_batch(void)
{
    struct rq_hand *hand = current_hand();
    return hand ? hand->unit.batch : NULL;
}

bool rq_hands_has_permit(void)
{
    struct rq_hand *hand = current_hand();
    return hand && hand->permit.held;
}

void rq_hands_leave_permit(void)
{
    if (rq_hands_has_permit())
        set_going(hand_of(rq_permit_leave(&current_hand()->permit)));
}

void rq_hands_regain_permit(uint64_t deadline)
{
    rq_permit_regain(&current_hand()->permit, deadline);
}
