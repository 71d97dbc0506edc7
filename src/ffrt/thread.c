/* thread.c - FFRT's threads: a general task with a handle and a result. */
#include <ffrt/queue.h>
#include <ffrt/task.h>
#include <ffrt/thread.h>
#include <ringq/ringq.h>
#include <stdatomic.h>

struct thread {
    void *(*func)(void *);
    void *arg, *result;
    ffrt_task_handle_t task;
    atomic_uint owners; /* the task, and whoever joins or detaches */
};

static void let_go(struct thread *thread)
{
    if (atomic_fetch_sub(&thread->owners, 1) == 1) /* pairs with itself */
        rq_free(thread);
}

static void run(void *arg)
{
    struct thread *thread = arg;
    thread->result = thread->func(thread->arg);
    let_go(thread);
}

int ffrt_thread_create(ffrt_thread_t *thread, const ffrt_thread_attr_t *attr, void *(*func)(void *),
                       void *arg)
{
    if (!thread || !func)
        return ffrt_error_inval;
    if (attr)
        return ffrt_error;
    struct thread *made = rq_alloc(sizeof *made);
    if (!made)
        return ffrt_error_nomem;
    *made = (struct thread){.func = func, .arg = arg, .owners = 2};
    if (!(made->task = ffrt_submit_h_f(run, made, NULL, NULL, NULL))) {
        rq_free(made);
        return ffrt_error_nomem;
    }
    *thread = made;
    return ffrt_success;
}

int ffrt_thread_join(ffrt_thread_t thread, void **result)
{
    if (!thread || !result)
        return ffrt_error_inval;
    ffrt_queue_wait(((struct thread *)thread)->task);
    *result = ((struct thread *)thread)->result;
    return ffrt_thread_detach(thread);
}

int ffrt_thread_detach(ffrt_thread_t thread)
{
    if (!thread)
        return ffrt_error_inval;
    ffrt_task_handle_destroy(((struct thread *)thread)->task);
    let_go(thread);
    return ffrt_success;
}
