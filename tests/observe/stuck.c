/* stuck.c - a program with a task stuck in each way, for inspection.py to look into.
 * Usage: stuck IDLE_FIBERS. For each byte of input it prints two counts, and it ends with that.
 * After a "c" a task crashes, after an "m" the main thread ends, and after a "q" queues come and
 * go. A "t" is answered once ringq is stuck in giving back a suspended fiber's unused pages.
 * After an "o" a task overflows its thread's stack, and after an "f" its fiber's. After a
 * "u" its file is mapped a second time. */
#include <fcntl.h>
#include <pthread.h>
#include <ringq/ringq.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It keeps its name, and with a STAY at its end its frame. */
#define NAMED __attribute__((noinline, used))
#define STAY() __asm__ volatile("" ::: "memory")

static rq_mutex ledger, stock, mains;
static rq_sem never, has_ledger, has_stock;
static int silent[2];
static atomic_ulong spins, interruptions;
static atomic_uintptr_t unused_place; /* in the stack of the task "trimmed" */
static sem_t is_trimming;

static void must(int err)
{
    if (err) {
        fprintf(stderr, "stuck: %s\n", rq_last_error());
        _exit(1);
    }
}

static NAMED void take_stock(void)
{
    rq_mutex_lock(&stock);
    STAY();
}

static NAMED void take_ledger(void)
{
    rq_mutex_lock(&ledger);
    STAY();
}

static void sell(void *unused)
{
    (void)unused;
    take_ledger();
    rq_sem_release(&has_ledger, 1);
    rq_sem_acquire(&has_stock);
    take_stock();
    STAY();
}

static void restock(void *unused)
{
    (void)unused;
    take_stock();
    rq_sem_release(&has_stock, 1);
    rq_sem_acquire(&has_ledger);
    take_ledger();
    STAY();
}

static NAMED void ask_the_bank(void)
{
    char byte;
    (void)!read(silent[0], &byte, 1);
    STAY();
}

static void pay(void *unused)
{
    (void)unused;
    ask_the_bank();
    STAY();
}

static void await_payment(void *payment)
{
    rq_task_wait(payment, RQ_FOREVER);
    STAY();
}

static void await_main(void *unused)
{
    (void)unused;
    rq_mutex_lock(&mains);
    STAY();
}

/* A stop of its thread would make this call fail. */
static void watch_events(void *unused)
{
    (void)unused;
    for (int set = epoll_create1(0);; interruptions++)
        epoll_wait(set, &(struct epoll_event){0}, 1, -1);
}

static NAMED void plan_route(void)
{
    while (++spins) {
    }
}

static void deliver(void *unused)
{
    (void)unused;
    plan_route();
    STAY();
}

static NAMED void await_request(void)
{
    rq_sem_acquire(&never);
    STAY();
}

/* Its stack is as deep as the other's, and must not be taken for it. */
static NAMED void await_upgrade(void) __asm__("_ZN4shop13await_upgradeEv");
static void await_upgrade(void)
{
    rq_sem_acquire(&never);
    STAY();
    __asm__ volatile("nop");
}

static void serve(void *is_odd)
{
    (is_odd ? await_upgrade : await_request)();
    STAY();
}

static void await_trimming(void *unused)
{
    unused_place = (uintptr_t)&unused - (16 << 10);
    await_request();
    STAY();
}

/* The library calls this in place of the C library's. */
__attribute__((visibility("default"))) int madvise(void *addr, size_t len, int advice)
{
    if (advice == MADV_DONTNEED && unused_place - (uintptr_t)addr < len)
        for (sem_post(&is_trimming);;)
            pause();
    return (int)syscall(SYS_madvise, addr, len, advice);
}

static int import_file(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    ask_the_bank();
    return 0;
}

static int charge_card(rq_job *job, void *arg)
{
    (void)job, (void)arg;
    await_request();
    return 0;
}

static rq_queue *new_queue(rq_queue_opts opts)
{
    rq_queue *queue;
    must(rq_queue_create(&queue, &opts));
    return queue;
}

static rq_task *submit(rq_queue *queue, rq_fn fn, void *arg, const char *name)
{
    rq_task *task;
    must(rq_submit(queue, fn, arg, &(rq_task_opts){.name = name}, &task));
    return task;
}

static void crash(void *unused)
{
    (void)unused;
    (void)raise(SIGSEGV);
    STAY();
}

static NAMED void descend(void *above)
{
    char frame[200];
    void (*volatile next)(void *) = descend;
    (void)above;
    next(frame);
    STAY();
}

static void nap(void *unused)
{
    (void)unused;
    rq_sleep(RQ_US(200));
}

/* A queue soon takes the address of the one before it. */
static void churn(void *unused)
{
    (void)unused;
    for (unsigned turn = 0;; turn++) {
        const char *name = turn % 2 ? "odd" : "even";
        rq_queue *queue =
            new_queue((rq_queue_opts){.name = name, .fibers = true, .concurrency = 9});
        for (int i = 0; i < 9; i++)
            must(rq_submit(queue, nap, NULL, &(rq_task_opts){.name = name}, NULL));
        must(rq_queue_destroy(queue));
    }
}

/* An unwinder's copy of a file can come to lie just before the file itself. */
static void map_a_copy(void)
{
    void *below = (void *)((uintptr_t)&ledger / 2); /* NOLINT(performance-no-int-to-ptr) */
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    must(fd < 0 || mmap(below, 16 << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0) == MAP_FAILED);
    close(fd);
}

static void start_work(void)
{
    must(rq_timer_start(new_queue((rq_queue_opts){.name = "clock"}), pay, NULL,
                        &(rq_timer_opts){.name = "tick"}, NULL));
    rq_batch *batch;
    must(rq_batch_create(&batch, &(rq_batch_opts){.name = "import", .concurrency = 1}));
    for (int i = 0; i < 5; i++)
        must(rq_batch_add(batch, import_file, "x", 1, &(rq_unit_opts){.name = "a.csv"}));
    rq_dispatcher *dispatcher;
    const rq_job_step step = {.name = "charge", .fn = charge_card};
    must(rq_dispatcher_create(&dispatcher, &(rq_dispatcher_opts){.name = "checkout"}));
    must(rq_job_submit(dispatcher, &(rq_job_opts){.name = "order", .steps = &step, .step_count = 1},
                       NULL));
}

int main(int argc, char **argv)
{
    int idle = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* under Yama, only an ancestor could look */
    must(pipe(silent));
    rq_watchdog_set_limit(RQ_FOREVER);
    rq_mutex_lock(&mains);

    rq_queue *shop = new_queue((rq_queue_opts){.name = "shop", .fibers = true, .concurrency = 9});
    rq_queue *bank = new_queue((rq_queue_opts){.name = "bank"});
    rq_queue *connections =
        new_queue((rq_queue_opts){.name = "connections", .fibers = true, .concurrency = idle + 1});
    submit(shop, sell, NULL, "sale");
    submit(shop, restock, NULL, "delivery");
    submit(shop, await_payment, submit(bank, pay, NULL, "payment"), "receipt");
    submit(shop, await_payment, submit(bank, pay, NULL, "refund"), "complaint");
    must(rq_submit(shop, serve, NULL, &(rq_task_opts){.name = "late", .watchdog_ns = RQ_MS(1)},
                   NULL));
    submit(shop, serve, NULL, "early");
    submit(shop, await_main, NULL, "\"odd\"\n\033[2J\xff");
    for (int i = 0; i < 11; i++)
        must(rq_post(bank, pay, NULL));
    submit(new_queue((rq_queue_opts){.name = "routes", .qos = RQ_QOS_UTILITY}), deliver, NULL,
           "route");
    submit(new_queue((rq_queue_opts){.name = "events"}), watch_events, NULL, "watch");
    start_work();
    for (int i = 0; i < idle; i++)
        must(rq_post(connections, serve, i < 3 ? &idle : NULL));

    for (int order; (order = getchar()) != EOF;) {
        if (order == 'c' || order == 'q')
            submit(new_queue((rq_queue_opts){0}), order == 'c' ? crash : churn, NULL, "ordered");
        if (order == 'o' || order == 'f')
            submit(new_queue((rq_queue_opts){.fibers = order == 'f'}), descend, NULL, "ordered");
        if (order == 'u')
            map_a_copy();
        if (order == 'm')
            pthread_exit(NULL);
        if (order == 't') {
            must(sem_init(&is_trimming, 0, 0));
            submit(shop, await_trimming, NULL, "trimmed");
            must(sem_wait(&is_trimming));
        }
        printf("%lu %lu\n", atomic_load(&spins), atomic_load(&interruptions));
        (void)fflush(stdout);
    }
    _exit(0);
}
