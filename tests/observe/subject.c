/* subject.c - a program for formats.py to observe. Its argument names what it does. */
#include "observe/listener.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define AWKWARD "%s\"\\\n\xff caf\xc3\xa9"

static rq_sem go;
static struct gate about_to_wait;

/* A short sleep would not do: it suspends nothing if its time has passed before it begins. */
static void wait_twice(void *unused)
{
    (void)unused;
    for (int i = 0; i < 2; i++) {
        gate_open(&about_to_wait);
        assert_ok(rq_sem_acquire(&go));
    }
}

static void resume_twice(void)
{
    static unsigned waits;
    for (int i = 0; i < 2; i++) {
        gate_wait_count(&about_to_wait, ++waits);
        WAIT_UNTIL(has(rq_dump_text, "suspended, waiting for a semaphore"));
        assert_ok(rq_sem_release(&go, 1));
    }
}

/* It leaves a task running at exit. */
static void do_a_bit_of_everything(void)
{
    static struct hold overrun, endless;
    rq_stats_set_sampling(1);
    rq_queue *queue =
        QUEUE(.name = AWKWARD, .on_overrun = open_gate_on_overrun, .context = &overrun.release);
    rq_queue *fibers = QUEUE(.name = "fibers", .fibers = true, .qos = RQ_QOS_UTILITY);
    for (int i = 0; i < 10; i++)
        post(queue, do_nothing, NULL);
    POST(queue, hold_blocked, &overrun, .name = AWKWARD, .watchdog_ns = RQ_MS(5));
    POST(queue, wait_twice, NULL, .name = "thread");
    resume_twice();
    drain(queue);
    POST(fibers, wait_twice, NULL, .name = "fiber");
    resume_twice();
    drain(fibers);
    occupy(queue, &endless);
}

static void flood(long tasks)
{
    rq_queue *queue = QUEUE(.capacity = 10000);
    char name[RQ_NAME_MAX + 1] = "";
    memset(name, 'x', RQ_NAME_MAX);
    for (long i = 0; i < tasks; i++)
        assert_ok(rq_submit_wait(queue, do_nothing, NULL, &(rq_task_opts){.name = name}, NULL,
                                 patiently()));
    POST(queue, do_nothing, NULL, .name = "last", .delay_ns = 1);
    drain(queue);
}

/* Only a flush can have written the trace, and the child's exit must leave it alone. */
static void flush_and_fork(void)
{
    rq_queue *queue = new_queue(NULL);
    run_on(queue, do_nothing, NULL);
    assert_ok(rq_trace_write());
    run_on(queue, note_run, "too late");
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    if (!fork())
        exit(rq_trace_write() != -ENOTSUP);
    int status;
    wait(&status);
    _exit(status != 0);
}

static void join_a_waiter(void *unused)
{
    (void)unused;
    assert_ok(rq_spawn(wait_twice, NULL));
    assert_ok(rq_join(RQ_FOREVER));
}

static void spawn_a_family(void)
{
    assert_ok(rq_shutdown(patiently()));
    CONFIGURE(.cpus = 1, .max_threads = 1); /* so that the parent runs its child */
    assert_ok(rq_spawn_with(join_a_waiter, NULL, &(rq_spawn_opts){.name = "parent", .fibers = true},
                            NULL));
    resume_twice();
    assert_ok(rq_join(patiently()));
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    rq_queue *first;
    if (rq_queue_create(&first, NULL)) {
        puts(rq_last_error());
        return 1;
    }
    destroy(first);
    if (!strcmp(what, "flood")) {
        flood(strtol(argv[2], NULL, 10));
    } else if (!strcmp(what, "spawn")) {
        spawn_a_family();
    } else if (!strcmp(what, "flush")) {
        flush_and_fork();
    } else if (!strcmp(what, "settings")) {
        printf("%s\n", rq_watchdog_limit() == RQ_SEC(30) ? "default" : "changed");
    } else {
        char *text;
        do_a_bit_of_everything();
        assert_ok(rq_metrics_text(&text));
        fputs(text, stdout);
        free(text);
    }
    return 0;
}
