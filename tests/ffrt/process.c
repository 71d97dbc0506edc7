/* process.c - what the face costs a process: stacks, threads, output and its exit. */
#include "fixture.h"

#include <pthread.h>
#include <ringq/ringq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct hold hold;

static void m1_timers_and_sleeps_leave_the_programs_thread_keys_alone(void)
{
    static struct gate fired;
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, (void (*)(void *))abort), 0);
    ffrt_timer_start(ffrt_qos_default, 1, &fired, open_gate, false);
    gate_wait(&fired);
    ffrt_task_attr_t attr = delayed(MS_US);
    ffrt_submit_f(dawdle, NULL, NULL, NULL, &attr);
    ffrt_wait();
    assert_int_equal(rq_shutdown(patiently()), 0); /* ends the threads, which runs destructors */
    assert_null(pthread_getspecific(key));
}

static void m9_a_delay_in_thread_mode_holds_no_thread(void)
{
    static struct gate ran;
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 1), 0);
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_thread_mode(&attr, true);
    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "threads", &attr);
    ffrt_task_attr_t late = delayed(HOUR_US);
    ffrt_queue_submit_f(queue, NULL, NULL, &late);
    dawdle(NULL);
    ffrt_submit_f(open_gate, &ran, NULL, NULL, NULL);
    gate_wait(&ran);
    assert_int_equal(threads_named("rq-default").count, 1);
    ffrt_queue_destroy(queue);
}

static void use_stack(void *bytes)
{
    size_t size = *(size_t *)bytes;
    volatile char *block = __builtin_alloca(size);
    for (size_t left = size; left >= 1024; left -= 1024)
        block[left - 1] = 1;
}

static void use_stack_in_a_child_too(void *bytes)
{
    volatile char *block = __builtin_alloca(900 << 10);
    block[0] = 1;
    ffrt_submit_f(use_stack, bytes, NULL, NULL, NULL);
    ffrt_wait();
    block[1] = 1;
}

static void a_general_task_gets_a_mebibyte_or_what_it_asks_for(void)
{
    ffrt_task_attr_t large = named(""), huge = named("");
    ffrt_task_attr_set_stack_size(&large, 6 << 20);
    ffrt_task_attr_set_stack_size(&huge, UINT64_MAX);
    ffrt_submit_f(use_stack_in_a_child_too, &(size_t){960 << 10}, NULL, NULL, NULL);
    ffrt_submit_f(use_stack, &(size_t){5 << 20}, NULL, NULL, &large);
    wait_and_destroy(ffrt_submit_h_f(use_stack, &(size_t){5 << 20}, NULL, NULL, &huge));
    ffrt_wait();
}

static void m15_an_overflow_faults(void)
{
    skip_under_asan("it reports the fault itself");
    skip_under_tsan("it reports the fault itself");
    int status, pid = fork();
    if (pid == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        (void)signal(SIGSEGV, SIG_DFL);
        ffrt_queue_t queue = serial_queue();
        ffrt_queue_submit_f(queue, use_stack, &(size_t){1536 << 10}, NULL);
        ffrt_queue_destroy(queue);
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void m15_a_delayed_general_task_has_no_stack(void)
{
    ffrt_task_attr_t soon = delayed(1), late = delayed(HOUR_US);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 1), 0);
    wait_and_destroy(ffrt_submit_h_f(NULL, NULL, NULL, NULL, &soon));
    size_t before = process_bytes("VmSize");
    for (int i = 0; i < 5000; i++)
        ffrt_submit_f(NULL, NULL, NULL, NULL, &late);
    wait_and_destroy(ffrt_submit_h_f(NULL, NULL, NULL, NULL, &soon));
    assert_true(process_bytes("VmSize") < before + (500 << 20));
}

static void exit_with_work_pending(void *unused)
{
    static struct probe never = {.on_exec = (ffrt_function_t)abort,
                                 .on_destroy = (ffrt_function_t)abort};
    ffrt_task_attr_t late = delayed(HOUR_US);
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_queue_submit(queue, function_for(&never), NULL);
    ffrt_queue_submit(queue, function_for(&never), &late);
    ffrt_submit_base(function_for(&never), NULL, NULL, &late);
    ffrt_timer_start(ffrt_qos_default, HOUR_US / MS_US, unused, do_nothing, true);
    exit(0);
}

static struct gate exiting, finished;

static void finish_during_exit(void *unused)
{
    gate_open(&hold.started);
    gate_wait(&exiting);
    dawdle(unused);
    gate_open(&finished);
}

static void announce_exit(void)
{
    gate_open(&exiting);
}

static void require_finished(void)
{
    if (!gate_count(&finished))
        _exit(1);
}

static void exit_with_a_task_running(void *on_queue)
{
    assert_int_equal(atexit(require_finished), 0); /* runs after the face's handler */
    if (on_queue)
        ffrt_queue_submit_f(serial_queue(), finish_during_exit, NULL, NULL);
    else
        ffrt_submit_f(finish_during_exit, NULL, NULL, NULL, NULL);
    assert_int_equal(atexit(announce_exit), 0); /* and this before it */
    gate_wait(&hold.started);
    exit(0);
}

static void exit_waits_for_a_task_that_is_on_a_thread(void)
{
    run_in_child(exit_with_a_task_running, NULL);
    run_in_child(exit_with_a_task_running, &hold);
}

static void m16_exit_gives_up_on_a_stuck_task_and_destroys_no_pending_one(void)
{
    run_in_child(exit_with_work_pending, NULL);
}

static void m16_errors_go_to_standard_error_only(void)
{
    FILE *output = tmpfile();
    (void)fflush(stdout);
    dup2(fileno(output), STDOUT_FILENO);
    capture_begin();
    ffrt_queue_submit_f(NULL, NULL, NULL, NULL);
    ffrt_loop_create(NULL);
    (void)fflush(stdout);
    assert_contains(capture_end(), "ffrt_loop_create");
    assert_int_equal(lseek(STDOUT_FILENO, 0, SEEK_END), 0);
    (void)fclose(output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(m1_timers_and_sleeps_leave_the_programs_thread_keys_alone),
        isolated_test(m9_a_delay_in_thread_mode_holds_no_thread),
        isolated_test(a_general_task_gets_a_mebibyte_or_what_it_asks_for),
        isolated_test(m15_an_overflow_faults),
        isolated_test(m15_a_delayed_general_task_has_no_stack),
        isolated_test(exit_waits_for_a_task_that_is_on_a_thread),
        isolated_test(m16_exit_gives_up_on_a_stuck_task_and_destroys_no_pending_one),
        isolated_test(m16_errors_go_to_standard_error_only),
    };
    return RUN_TESTS(tests);
}
