/* bank.c - a concurrent queue with priorities and cancellation, through the FFRT face.
 *
 * The queue is a branch with two tellers. Whoever finds a teller free is served at once; the rest
 * wait by priority, then in order of arrival, and may leave until their turn comes. */
#include <ffrt/ffrt.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TELLERS = 2,
    VISITS = 6,
    IMPATIENT = 3,
};

struct visit {
    const char *customer;
    const char *errand;
    unsigned duration_ms;
    ffrt_queue_priority_t priority;
    ffrt_task_handle_t ticket;
};

static void serve(void *arg)
{
    const struct visit *visit = arg;
    usleep(visit->duration_ms * 1000);
    printf("served %s: %s\n", visit->customer, visit->errand);
}

static ffrt_queue_t open_branch(void)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_max_concurrency(&attr, TELLERS);
    ffrt_queue_t branch = ffrt_queue_create(ffrt_queue_concurrent, "branch", &attr);
    ffrt_queue_attr_destroy(&attr);
    return branch;
}

static void arrive(ffrt_queue_t branch, struct visit *visit)
{
    printf("%s arrives%s\n", visit->customer,
           visit->priority == ffrt_queue_priority_high ? ", with priority" : "");
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_name(&attr, visit->customer);
    ffrt_task_attr_set_queue_priority(&attr, visit->priority);
    visit->ticket = ffrt_queue_submit_h_f(branch, serve, visit, &attr);
    ffrt_task_attr_destroy(&attr);
}

int main(void)
{
    struct visit visits[VISITS] = {
        {"customer 1", "a deposit", 100, ffrt_queue_priority_low, NULL},
        {"customer 2", "a new account", 250, ffrt_queue_priority_low, NULL},
        {"customer 3", "a withdrawal", 150, ffrt_queue_priority_low, NULL},
        {"customer 4", "a lost card", 100, ffrt_queue_priority_low, NULL},
        {"customer 5", "a transfer", 200, ffrt_queue_priority_low, NULL},
        {"customer 6", "an appointment", 100, ffrt_queue_priority_high, NULL},
    };
    ffrt_queue_t branch = open_branch();
    if (!branch)
        return 1; /* the cause has been logged */

    printf("the branch opens with %d tellers\n", TELLERS);
    for (int i = 0; i < VISITS; i++)
        arrive(branch, &visits[i]);
    if (ffrt_queue_cancel(visits[IMPATIENT].ticket) == 0)
        printf("%s leaves the line\n", visits[IMPATIENT].customer);

    /* Destroying the queue would send away whoever is still waiting. */
    for (int i = 0; i < VISITS; i++) {
        ffrt_queue_wait(visits[i].ticket);
        ffrt_task_handle_destroy(visits[i].ticket);
    }
    ffrt_queue_destroy(branch);
    printf("the branch closes\n");
    return 0;
}
