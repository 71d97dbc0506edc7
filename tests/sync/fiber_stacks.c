/* fiber_stacks.c - how large stacks are, what they cost, and what happens when none is left. */
#include "support/fibers.h"

#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    KIB = 1024,
    GUARD_INSTALL = 102 /* the madvise() advice of Linux 6.13 */
};

static bool has_guard_regions(void)
{
    char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool works = !madvise(page, 1, GUARD_INSTALL) && access(page, F_OK) && errno == EFAULT;
    munmap(page, 1);
    return works;
}

/* Answer the advice as an older kernel does. */
static void lose_guard_regions(void)
{
    if (!has_guard_regions())
        return;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    assert_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(madvise), 1,
                               SCMP_A2(SCMP_CMP_EQ, GUARD_INSTALL, 0)));
    assert_ok(seccomp_load(filter));
    seccomp_release(filter);
    assert_false(has_guard_regions());
}

static void note_frame(void *frame)
{
    *(void **)frame = __builtin_frame_address(0);
}

static void tasks_that_never_wait_share_one_stack(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    static char *frames[5000];
    rq_queue *queues[] = {QUEUE(.fibers = true), QUEUE(.fibers = true, .concurrency = 1000)};
    for (size_t i = 0; i < COUNT(frames); i++)
        post(queues[i % 2], note_frame, &frames[i]);
    destroy(queues[0]);
    destroy(queues[1]);
    for (size_t i = 0; i < COUNT(frames); i++)
        assert_in_range(labs(frames[i] - frames[0]), 0, 8 * KIB);
}

/* Touch the stack page by page, down to @bytes below the caller. */
__attribute__((noinline, no_sanitize("address"))) static void use_stack(void *bytes)
{
    for (size_t used = 0; used < *(size_t *)bytes; used += KIB)
        *(volatile char *)__builtin_alloca(KIB - 32) = 1;
}

static void use_stack_around_a_wait(void *bytes)
{
    use_stack(bytes);
    rq_sleep(RQ_US(100));
    use_stack(bytes);
}

static void a_task_gets_the_stack_that_it_or_its_queue_asks_for(void)
{
    size_t most_of_usual = RQ_STACK_DEFAULT * 7 / 8;
    size_t one_mib = 1 << 20, three_mib = 3 << 20, seven_mib = 7 << 20;
    rq_queue *usual = QUEUE(.fibers = true, .concurrency = 4);
    rq_queue *large = QUEUE(.fibers = true, .stack_size = 3 << 20);
    for (int i = 0; i < 4; i++) {
        post(usual, use_stack_around_a_wait, &most_of_usual);
        POST(usual, use_stack_around_a_wait, &seven_mib, .stack_size = 8 << 20);
        POST(usual, use_stack, &one_mib, .stack_size = 2 << 20, .delay_ns = RQ_MS(1));
        post(large, use_stack_around_a_wait, &three_mib);
        POST(large, use_stack, &three_mib, .stack_size = 1);
    }
    drain(usual);
    destroy(usual);
    destroy(large);
}

static void a_stack_size_that_cannot_be_met_is_refused(void)
{
    rq_queue *queue;
    assert_refused(rq_queue_create(&queue, &(rq_queue_opts){.stack_size = 1 << 20}), -EINVAL,
                   "without fibers");
    rq_queue_opts huge = {.fibers = true, .stack_size = RQ_STACK_MAX + 1};
    assert_refused(rq_queue_create(&queue, &huge), -EINVAL, "stack_size");
    queue = QUEUE(.fibers = true);
    rq_task_opts huge_task = {.stack_size = SIZE_MAX};
    assert_refused(rq_submit(queue, do_nothing, NULL, &huge_task, NULL), -EINVAL, "stack_size");
    destroy(queue);
}

static char *overflow_began;
static size_t overflow_size;

static void exit_if_at_the_guard(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)context;
    size_t depth = (size_t)(overflow_began - (char *)info->si_addr);
    _exit(depth > overflow_size - 8 * KIB && depth < overflow_size + 8 * KIB ? 0 : EXIT_FAILURE);
}

static void overflow(void *unused)
{
    (void)unused;
    static char handler_stack[256 * KIB];
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    overflow_began = __builtin_frame_address(0);
    use_stack(&(size_t){2 * overflow_size});
}

/* Its neighbours are in use, so without a guard it would run on into one. */
static void overflow_a_stack_of(size_t size, unsigned neighbours)
{
    struct sigaction action = {.sa_sigaction = exit_if_at_the_guard,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    assert_ok(sigaction(SIGSEGV, &action, NULL));
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = (int)neighbours + 1,
                            .stack_size = overflow_size = size);
    suspension_begin(&suspension);
    suspend_tasks(queue, &suspension, neighbours);
    run_on(queue, overflow, NULL);
    give_up("the overflow did not fault");
}

static void an_overflow_faults_at_the_end_of_the_stack(void)
{
    overflow_a_stack_of(RQ_STACK_DEFAULT, 8);
}

static void an_overflow_faults_in_a_burst_too(void)
{
    overflow_a_stack_of(RQ_STACK_DEFAULT, 80);
}

static void an_overflow_faults_without_guard_regions_too(void)
{
    lose_guard_regions();
    overflow_a_stack_of((size_t)64 * KIB, 8);
}

static size_t resident_bytes(void)
{
    return process_bytes("VmRSS") + process_bytes("VmPTE");
}

static void prepare_to_measure_memory(void)
{
    CONFIGURE(.thread_stack_size = 1 << 20); /* a larger one may get a huge page, and keep it */
    skip_under_asan("shadow memory is resident too");
    skip_under_tsan("shadow memory is resident too");
}

static void promise_7_suspended_tasks_cost_8_kib_each_and_give_it_back(void)
{
    prepare_to_measure_memory();
    unsigned count = has_guard_regions() ? 100000 : 10000;
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = (int)count, .watchdog_ns = RQ_FOREVER);
    run_on(queue, do_nothing, NULL);
    suspension_begin(&suspension);
    size_t before = resident_bytes();
    suspend_tasks(queue, &suspension, count);
    size_t burst = resident_bytes() - before;
    print_message("%u tasks%s: %zu bytes each, page tables included\n", count,
                  has_guard_regions() ? "" : " only, for want of guard regions", burst / count);
    assert_in_range(burst / count, 4 * KIB, 9 * KIB + sysconf(_SC_PAGESIZE) - 4 * KIB);
    suspension_end(&suspension);
    WAIT_UNTIL(resident_bytes() < before + burst / 20);
    destroy(queue);
}

static void promise_7_a_large_stack_goes_back_after_one_use(void)
{
    prepare_to_measure_memory();
    rq_queue *queue = QUEUE(.fibers = true, .stack_size = 64 << 20);
    size_t before = resident_bytes();
    run_on(queue, use_stack, &(size_t){48 << 20});
    WAIT_UNTIL(resident_bytes() < before + (8 << 20));
    destroy(queue);
}

static char *deepest;
static rq_sem goes_on;

static __attribute__((noinline, no_sanitize("address"))) void go_deep(void)
{
    volatile char frame[200 * KIB];
    frame[0] = 1;
    __atomic_store_n(&deepest, (char *)frame, __ATOMIC_SEQ_CST);
}

static void go_deep_and_wait(void *unused)
{
    (void)unused;
    volatile char kept[16 * KIB] = {1};
    go_deep();
    assert_ok(rq_sem_acquire(&goes_on));
    assert_int_equal(kept[0], 1);
}

static bool has_gone_deep_and_given_back(void)
{
    char *at = __atomic_load_n(&deepest, __ATOMIC_SEQ_CST);
    unsigned char resident = 1;
    if (at)
        assert_ok(mincore(at - (uintptr_t)at % (size_t)getpagesize(), 1, &resident));
    return !(resident & 1);
}

static void promise_7_a_task_that_stays_suspended_gives_back_what_it_has_left(void)
{
    skip_under_qemu_user("the emulator may keep pages that are given back");
    rq_queue *queue = QUEUE(.fibers = true);
    post(queue, go_deep_and_wait, NULL);
    WAIT_UNTIL(has_gone_deep_and_given_back());
    assert_ok(rq_sem_release(&goes_on, 1));
    destroy(queue);
}

static void expect_the_depths_to_be_absent(void *unused)
{
    (void)unused;
    char *deep = (char *)__builtin_frame_address(0) - (size_t)48 * KIB;
    deep -= (uintptr_t)deep % (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char state = 1;
    assert_ok(mincore(deep, 1, &state));
    assert_int_equal(state & 1, 0);
    assert_int_equal(madvise(deep, 1, MADV_DONTNEED), -1); /* so it is still locked */
}

static void a_locked_stack_keeps_only_the_pages_that_it_touches(void)
{
    skip_under_asan("it ignores mlockall()");
    skip_under_tsan("it ignores mlockall()");
    skip_under_qemu_user("the emulator's memory would be locked too");
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *threads = QUEUE(.name = "threads");
    rq_queue *fibers = QUEUE(.fibers = true, .stack_size = (size_t)64 * KIB);
    run_on(threads, do_nothing, NULL);
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
    if (limit.rlim_cur < 8 << 20)
        skip_because("RLIMIT_MEMLOCK is too low for a group of stacks");
    assert_ok(mlockall(MCL_FUTURE));
    run_on(fibers, expect_the_depths_to_be_absent, NULL);
    assert_ok(munlockall());
    destroy(fibers);
    destroy(threads);
}

/* Return: the kernel's limit on mappings. */
static unsigned prepare_to_run_out(void)
{
    skip_under_tsan("it cannot follow that many fibers");
    skip_under_asan("its list of stacks takes quadratic time");
    char text[32];
    assert_true(read_proc(text, sizeof text, "/proc/sys/vm/max_map_count"));
    unsigned limit = (unsigned)strtoul(text, NULL, 10);
    if (limit > 1 << 20)
        skip_because("vm.max_map_count is too high to reach");
    lose_guard_regions();
    return limit;
}

static bool has_stopped_entering(const struct suspension *suspension)
{
    unsigned before = gate_count(&suspension->entered);
    sleep_ms(GRACE_MS);
    return gate_count(&suspension->entered) == before;
}

static void make_mappings(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *area = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(area, MAP_FAILED);
    for (size_t i = 0; i < count; i += 2)
        assert_ok(mprotect(area + i * page, page, PROT_READ));
    munmap(area, count * page);
}

static void promise_8_at_the_mapping_limit_tasks_are_delayed_and_the_program_has_room(void)
{
    unsigned limit = prepare_to_run_out(), count = limit / 2 + 1;
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = (int)count, .watchdog_ns = RQ_FOREVER);
    suspension_begin(&suspension);
    for (unsigned i = 0; i < count; i++)
        post(queue, stay_suspended, &suspension);
    WAIT_UNTIL(gate_count(&suspension.entered) > limit / 5 && has_stopped_entering(&suspension));
    assert_true(gate_count(&suspension.entered) < count);

    make_mappings(limit / 3);
    struct user_thread thread;
    start_thread(&thread, do_nothing, NULL);
    join_thread(&thread);

    assert_ok(rq_queue_resume(suspension.paused));
    destroy(queue);
    assert_int_equal(gate_count(&suspension.left), count);
    suspension_end(&suspension);
}

static struct gate gave_up;

static void nest_until_a_wait_is_given_up(void *queue)
{
    if (gate_is_open(&gave_up))
        return;
    rq_task *inner = submit(queue, nest_until_a_wait_is_given_up, queue, NULL);
    int result = rq_task_wait(inner, RQ_FOREVER);
    if (result) {
        assert_refused(result, -EAGAIN, "stack");
        gate_open(&gave_up);
    }
    rq_task_release(inner);
}

static void promise_8_a_wait_for_a_task_that_can_get_no_stack_fails(void)
{
    prepare_to_run_out();
    rq_queue *queue =
        QUEUE(.fibers = true, .concurrency = RQ_CONCURRENCY_MAX, .watchdog_ns = RQ_FOREVER);
    post(queue, nest_until_a_wait_is_given_up, queue);
    gate_wait(&gave_up);
    drain(queue);
    destroy(queue);
}

static rq_sem turn;
static struct suspension held;

static void wait_whatever_it_says(void *unused)
{
    (void)unused;
    rq_sem_release(&turn, 1);
    while (rq_task_wait(held.awaited, RQ_FOREVER)) {
    }
}

static void wait_for_a_task_without_a_stack(void *queue)
{
    rlim_t room_for_one_more = process_bytes("VmSize") + RQ_STACK_MAX / 2 * 3;
    assert_ok(setrlimit(RLIMIT_AS, &(struct rlimit){room_for_one_more, RLIM_INFINITY}));
    post(queue, wait_whatever_it_says, NULL);
    assert_ok(rq_sem_acquire_until(&turn, patiently()));
    rq_task *third = submit(queue, do_nothing, NULL, NULL);
    assert_refused(rq_task_wait(third, RQ_FOREVER), -EAGAIN, "stack");
    rq_task_release(third);
    assert_ok(rq_queue_resume(held.paused));
    gate_open(&gave_up);
}

static void promise_8_a_task_that_keeps_waiting_does_not_keep_anothers_wait_from_failing(void)
{
    skip_under_asan("it cannot live within RLIMIT_AS");
    skip_under_tsan("it cannot live within RLIMIT_AS");
    skip_under_qemu_user("it ignores RLIMIT_AS");
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 3, .stack_size = RQ_STACK_MAX);
    suspension_begin(&held);
    post(queue, wait_for_a_task_without_a_stack, queue);
    gate_wait(&gave_up);
    destroy(queue);
    suspension_end(&held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(tasks_that_never_wait_share_one_stack),
        ringq_test(a_task_gets_the_stack_that_it_or_its_queue_asks_for),
        ringq_test(a_stack_size_that_cannot_be_met_is_refused),
        ringq_test(an_overflow_faults_at_the_end_of_the_stack),
        ringq_test(an_overflow_faults_in_a_burst_too),
        ringq_test(an_overflow_faults_without_guard_regions_too),
        ringq_test(promise_7_suspended_tasks_cost_8_kib_each_and_give_it_back),
        ringq_test(promise_7_a_large_stack_goes_back_after_one_use),
        ringq_test(promise_7_a_task_that_stays_suspended_gives_back_what_it_has_left),
        ringq_test(a_locked_stack_keeps_only_the_pages_that_it_touches),
        ringq_test(promise_8_at_the_mapping_limit_tasks_are_delayed_and_the_program_has_room),
        ringq_test(promise_8_a_wait_for_a_task_that_can_get_no_stack_fails),
        ringq_test(promise_8_a_task_that_keeps_waiting_does_not_keep_anothers_wait_from_failing),
    };
    return RUN_TESTS(tests);
}
