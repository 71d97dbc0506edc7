/* roll_call.c - has the supervisor look at every task. A task cannot end while it is looked at, so
 * that is not left to the caller, who may be of a low class and be preempted. */
#include "sched/roll_call.h"

#include "sched/runtime.h"

#include <ringq/memory.h>
#include <semaphore.h>
#include <unistd.h>

enum {
    MOST_FIBERS = 10000
}; /* a few milliseconds of the supervisor's */

struct request {
    struct rq_item item;
    struct rq_roll roll;
    sem_t answered;
};

static struct rq_inbox requests;

struct rq_roll rq_roll_call(void)
{
    struct request request = {0};
    if (!atomic_load(&rq_runtime.supervisor.is_open) || rq_runtime_visit())
        return request.roll;
    sem_init(&request.answered, 0, 0);
    rq_inbox_add(&requests, &request.item);
    rq_supervisor_alert();
    (void)TEMP_FAILURE_RETRY(sem_wait(&request.answered));
    sem_destroy(&request.answered);
    rq_runtime_leave();
    return request.roll;
}

static void list(struct rq_roll *roll, struct rq_watch *watch, struct rq_fiber *fiber,
                 struct rq_worker *worker)
{
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 == 0 || (worker && worker->seen.listed_for == progress))
        return;
    bool has_room = worker || roll->entries.count < MOST_FIBERS;
    struct rq_roll_entry *entry = has_room ? rq_alloc(sizeof *entry) : NULL;
    roll->left_out += !entry;
    if (!entry || !rq_watch_pin(watch, progress)) {
        rq_free(entry);
        return;
    }
    rq_facts_note(&entry->facts, watch, fiber, worker, false);
    rq_watch_unpin(watch);
    if (entry->facts.worker)
        entry->facts.worker->seen.listed_for = entry->facts.progress;
    rq_chain_append(&roll->entries, rq_chain_of(&entry->item));
}

/* Fibers first: one that has been resumed shows on its worker too, but only since then. */
static void list_all(struct rq_roll *roll)
{
    rq_each_class (cls)
        rq_each_worker (worker, cls)
            worker->seen.listed_for = 0;
    rq_each_class (cls)
        rq_each_fiber (fiber, &cls->fibers)
            list(roll, &fiber->watch, fiber, NULL);
    rq_each_class (cls)
        rq_each_worker (worker, cls)
            list(roll, &worker->watch, NULL, worker);
}

void rq_roll_calls_answer(void)
{
    if (!rq_inbox_has_items(&requests))
        return;
    struct rq_chain taken = rq_inbox_take(&requests);
    for (struct rq_item *item; (item = rq_chain_pop(&taken));) {
        struct request *request = rq_container_of(item, struct request, item);
        list_all(&request->roll);
        sem_post(&request->answered);
    }
}

void rq_roll_calls_forget(void)
{
    rq_store_relaxed(&requests.newest, NULL);
}
