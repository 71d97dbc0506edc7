/* main_thread.c - the runtime's threads block signals, so a process with no others would ignore
 * SIGTERM. A main thread that ends leaves a stand-in with its mask, for as long as they live. */
#include "runtime/main_thread.h"

#include "base/futex.h"
#include "base/log.h"
#include "base/thread_exit.h"
#include "sched/core/lifecycle.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static atomic_uint stops;  /* raised after each stop; pairs with stand_in() */
static sigset_t last_mask; /* the main thread's, as it ended */
/* Its id, which a forked child does not share. note_end() publishes the mask with it, for
 * stand_in_if_needed(). */
static atomic_int ended;

static void *stand_in(void *unused)
{
    pthread_detach(pthread_self());
    pthread_sigmask(SIG_SETMASK, &last_mask, NULL);
    prctl(PR_SET_NAME, "rq-signals");
    for (unsigned seen = atomic_load(&stops); rq_runtime_is_running(); seen = atomic_load(&stops))
        rq_futex_wait(&stops, seen, RQ_FOREVER);
    return unused;
}

/* Both the main thread's end and the runtime's start come here, so the later one sees the other.
 * If they coincide there are two stand-ins, which does no harm. */
static void stand_in_if_needed(void)
{
    if (atomic_load(&ended) != getpid() || !rq_runtime_is_running())
        return;
    pthread_t thread;
    int err = pthread_create(&thread, NULL, stand_in, NULL);
    if (err)
        rq_log("the main thread has ended, and no thread can be started to take its signals: %s",
               rq_errno_text(err));
}

static void note_end(void *unused)
{
    (void)unused;
    pthread_sigmask(SIG_SETMASK, NULL, &last_mask);
    atomic_store(&ended, getpid());
    stand_in_if_needed();
}

/* Loading the library may be all that the main thread ever does with it. */
__attribute__((constructor)) static void watch_if_main(void)
{
    static struct rq_exit_hook hook = {.on_exit = note_end};
    if (gettid() == getpid())
        (void)rq_at_thread_exit(&hook);
}

void rq_main_thread_watch(void)
{
    watch_if_main();
    stand_in_if_needed();
}

void rq_main_thread_release(void)
{
    atomic_fetch_add(&stops, 1);
    rq_futex_wake(&stops);
}
