/* restaurant.c - jobs that order, cook and deliver; one fails and one expires */
#include <inttypes.h>
#include <ringq/ringq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* What a job's steps share. */
struct order {
    int table;
    const char *dish;
    char plate[32]; /* the cook leaves this for the waiter */
};

static int take_order(rq_job *job, void *arg)
{
    (void)job;
    const struct order *order = arg;
    printf("table %d: orders %s\n", order->table, order->dish);
    rq_sleep(RQ_MS(50));
    return 0;
}

static int cook(rq_job *job, void *arg)
{
    struct order *order = arg;
    if (strcmp(order->dish, "oysters") == 0) {
        rq_job_forgo_retries(job); /* looking again will not help */
        return rq_job_fail(job, -ENOENT, "the kitchen has no %s", order->dish);
    }
    printf("table %d: cooking %s\n", order->table, order->dish);
    rq_sleep(RQ_MS(200));
    if (strcmp(order->dish, "souffle") == 0 && rq_job_attempt(job) == 1) {
        printf("table %d: it sank; another will go in shortly\n", order->table);
        return -EAGAIN;
    }
    snprintf(order->plate, sizeof order->plate, "hot %s", order->dish);
    return 0;
}

static int deliver(rq_job *job, void *arg)
{
    (void)job;
    const struct order *order = arg;
    printf("table %d: gets %s\n", order->table, order->plate);
    return 0;
}

static const rq_job_step steps[] = {
    {.name = "order", .fn = take_order},
    {.name = "cook", .fn = cook, .retries = 2, .backoff_ns = RQ_MS(100)},
    {.name = "deliver", .fn = deliver},
};

static void check(int err)
{
    if (err) {
        fprintf(stderr, "restaurant: %s\n", rq_last_error());
        exit(1);
    }
}

static rq_job_id seat(rq_dispatcher *staff, int table, const char *dish, uint64_t patience_ns)
{
    struct order *order = malloc(sizeof *order);
    if (!order) {
        perror("restaurant");
        exit(1);
    }
    *order = (struct order){.table = table, .dish = dish};
    rq_job_opts job = {.name = dish,
                       .steps = steps,
                       .step_count = COUNT(steps),
                       .arg = order,
                       .free_arg = free,
                       .expire_ns = patience_ns};
    rq_job_id id;
    check(rq_job_submit(staff, &job, &id));
    return id;
}

static void report(rq_dispatcher *staff, int table, rq_job_id id)
{
    rq_job_status status;
    char text[RQ_JOB_ID_TEXT_SIZE];
    check(rq_job_status_get(staff, id, &status));
    printf("%s  table %d  %s", rq_job_id_format(id, text), table, rq_job_state_name(status.state));
    if (status.state == RQ_JOB_FAILED)
        printf(" at step %u (%s): %s", status.step, steps[status.step].name, status.message);
    putchar('\n');
}

int main(void)
{
    /* The last guest will not wait as long as two members of staff need to reach that table. */
    static const struct {
        const char *dish;
        uint64_t patience_ns;
    } guests[] = {{"soup", 0},    {"souffle", 0},   {"oysters", 0},
                  {"risotto", 0}, {"dumplings", 0}, {"coffee", RQ_MS(100)}};

    setvbuf(stdout, NULL, _IOLBF, 0);
    rq_dispatcher *staff;
    check(rq_dispatcher_create(&staff, &(rq_dispatcher_opts){.name = "staff", .concurrency = 2}));
    rq_job_id ids[COUNT(guests)];
    for (int i = 0; i < (int)COUNT(guests); i++)
        ids[i] = seat(staff, i + 1, guests[i].dish, guests[i].patience_ns);
    check(rq_dispatcher_drain(staff, RQ_FOREVER));

    putchar('\n');
    for (int i = 0; i < (int)COUNT(guests); i++)
        report(staff, i + 1, ids[i]);
    rq_dispatcher_stats counts;
    check(rq_dispatcher_stats_get(staff, &counts));
    printf("%" PRIu64 " completed, %" PRIu64 " failed, %" PRIu64 " expired\n", counts.completed,
           counts.failed, counts.expired);
    check(rq_dispatcher_destroy(staff));
    return 0;
}
