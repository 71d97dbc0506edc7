/* plain_thread.c - passes requests for a thread to the supervisor. */
#include "sched/monitor/plain_thread.h"

#include "os/thread.h"
#include "sched/core/lifecycle.h"
#include "sched/core/priority.h"
#include "sched/core/ticker.h"
#include "sched/core/weights.h"

#include <semaphore.h>
#include <unistd.h>

/* It lives on the caller's stack. */
struct request {
    struct rq_item item;
    rq_fn body;
    void *arg;
    bool is_supervisors;
    int err;
    sem_t answered;
};

static struct rq_inbox requests;

static void *run(void *argument)
{
    struct request *request = argument;
    rq_fn body = request->body;
    void *arg = request->arg;
    pthread_detach(pthread_self());
    if (request->is_supervisors) {
        rq_weights_enter(RQ_GROUP_PROGRAM);
        rq_priority_leave();
    }
    sem_post(&request->answered);
    body(arg);
    return NULL;
}

static void start(struct request *request)
{
    pthread_t thread;
    int err = rq_thread_start(&thread, 0, run, request);
    if (err) {
        request->err = err;
        sem_post(&request->answered);
    }
}

int rq_plain_thread_start(rq_fn body, void *arg)
{
    struct request request = {.body = body, .arg = arg, .is_supervisors = rq_runtime_try_join()};
    sem_init(&request.answered, 0, 0);
    if (request.is_supervisors) {
        rq_inbox_add(&requests, &request.item);
        rq_supervisor_alert();
    } else { /* with no runtime, the caller is in no class */
        start(&request);
    }
    (void)TEMP_FAILURE_RETRY(sem_wait(&request.answered));
    sem_destroy(&request.answered);
    if (request.is_supervisors)
        rq_runtime_leave();
    return request.err;
}

void rq_plain_threads_attend(void)
{
    struct rq_chain taken = rq_inbox_take(&requests);
    for (struct rq_item *item; (item = rq_chain_pop(&taken));)
        start(rq_container_of(item, struct request, item));
}

void rq_plain_threads_forget(void)
{
    rq_store_relaxed(&requests.newest, NULL);
}
