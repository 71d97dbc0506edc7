/* main_thread.c - the runtime's threads block signals, so a process with no others would ignore
 * SIGTERM. A main thread that ends leaves a stand-in with its mask, for as long as they live. */
#include "runtime/main_thread.h"

#include "base/futex.h"
#include "base/log.h"
#include "base/thread_exit.h"
#include "sched/core/lifecycle.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static atomic_uint stops; /* raised after each stop; pairs with stand_in() */

static void *stand_in(void *unused)
{
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, "rq-signals");
    for (unsigned seen = atomic_load(&stops); rq_runtime_is_running(); seen = atomic_load(&stops))
        rq_futex_wait(&stops, seen, RQ_FOREVER);
    return unused;
}

static void leave_stand_in(void *unused)
{
    pthread_t thread;
    int err = rq_runtime_is_running() ? pthread_create(&thread, NULL, stand_in, unused) : 0;
    if (err)
        rq_log("the main thread has ended, and no thread can be started to take its signals: %s",
               rq_errno_text(err));
}

void rq_main_thread_watch(void)
{
    static struct rq_exit_hook hook = {.on_exit = leave_stand_in};
    if (gettid() == getpid())
        (void)rq_at_thread_exit(&hook);
}

void rq_main_thread_release(void)
{
    atomic_fetch_add(&stops, 1);
    rq_futex_wake(&stops);
}
