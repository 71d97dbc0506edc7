/* inner.c - legacy mode, the current task, threads, recordings and the mutex's halves. */
#include "fixture.h"

#include <ringq/ringq.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* This must compile without a warning. */
inline int errno_in_an_inline_function(void)
{
    return errno;
}

static int parked_workers(void)
{
    rq_class_stats stats;
    assert_int_equal(rq_class_stats_get(RQ_QOS_DEFAULT, &stats), 0);
    return stats.parked;
}

static rq_sem steps;

static void wait_in_and_out_of_legacy_mode(void *waiting)
{
    ffrt_this_task_set_legacy_mode(false);
    ffrt_this_task_set_legacy_mode(true);
    ffrt_this_task_set_legacy_mode(true);
    ffrt_this_task_set_legacy_mode(false);
    int thread = gettid();
    rq_sem_acquire(&steps);
    assert_int_equal(gettid(), thread);
    ffrt_this_task_set_legacy_mode(false);
    gate_open(waiting);
    rq_sem_acquire(&steps);
    ffrt_this_task_set_legacy_mode(true); /* it ends with the task */
}

static void m18_legacy_mode_counts_and_makes_waits_block_the_thread(void)
{
    struct gate waiting = {0};
    ffrt_this_task_set_legacy_mode(true);
    ffrt_queue_t queue = serial_queue();
    for (unsigned round = 1; round <= 2; round++) {
        ffrt_task_handle_t task =
            ffrt_queue_submit_h_f(queue, wait_in_and_out_of_legacy_mode, &waiting, NULL);
        WAIT_UNTIL(parked_workers() == 1);
        rq_sem_release(&steps, 1);
        gate_wait_count(&waiting, round);
        sleep_ms(20);
        assert_int_equal(parked_workers(), 0);
        rq_sem_release(&steps, 1);
        wait_and_destroy(task);
    }
    finish(queue);
}

static void note_current(void *place)
{
    void *task = *(void **)place = ffrt_get_cur_task();
    assert_int_equal(ffrt_task_handle_get_id(task), ffrt_this_task_get_id());
    ffrt_task_handle_inc_ref(task);
    ffrt_task_handle_destroy(task);
}

static void m18_the_current_task_is_its_handle_or_stands_for_its_id(void)
{
    void *seen[4] = {0};
    assert_null(ffrt_get_cur_task());
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t queued = ffrt_queue_submit_h_f(queue, note_current, &seen[0], NULL);
    ffrt_task_handle_t general = ffrt_submit_h_f(note_current, &seen[1], NULL, NULL, NULL);
    ffrt_queue_submit_f(queue, note_current, &seen[2], NULL);
    ffrt_submit_f(note_current, &seen[3], NULL, NULL, NULL);
    ffrt_wait();
    finish(queue);
    assert_true(seen[0] == queued && seen[1] == general);
    assert_true(seen[2] && seen[3] && seen[2] != seen[3]);
    wait_and_destroy(queued);
    wait_and_destroy(general);
}

static void *open_and_return(void *gate)
{
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_default);
    gate_open(gate);
    return gate;
}

static void a_thread_is_joined_or_detached(void)
{
    struct gate ran = {0};
    ffrt_thread_t thread;
    void *result = NULL;
    assert_int_equal(ffrt_thread_create(NULL, NULL, open_and_return, &ran), EINVAL);
    assert_int_equal(ffrt_thread_create(&thread, NULL, NULL, NULL), EINVAL);
    assert_int_equal(ffrt_thread_create(&thread, &(ffrt_thread_attr_t){0}, open_and_return, &ran),
                     -1);
    assert_int_equal(ffrt_thread_create(&thread, NULL, open_and_return, &ran), 0);
    assert_int_equal(ffrt_thread_join(thread, NULL), EINVAL);
    assert_int_equal(ffrt_thread_join(thread, &result), 0);
    assert_ptr_equal(result, &ran);
    assert_int_equal(ffrt_thread_create(&thread, NULL, open_and_return, &ran), 0);
    assert_int_equal(ffrt_thread_detach(thread), 0);
    ffrt_wait();
    assert_int_equal(gate_count(&ran), 2);
    assert_int_equal(ffrt_thread_detach(NULL), EINVAL);
}

static void a_recording_goes_round_its_buffer(void)
{
    ffrt_stat stats[2];
    char *buffer = (char *)stats, label[MAX_TASK_NAME_LENGTH];
    assert_int_equal(ffrt_dump(DUMP_INFO_ALL, buffer, sizeof stats), -1);
    assert_int_equal(ffrt_dump(DUMP_STOP_STAT, buffer, sizeof stats), -1);
    assert_int_equal(ffrt_dump(DUMP_START_STAT, buffer, TASK_STAT_LENGTH - 1), -1);
    assert_int_equal(ffrt_dump(DUMP_START_STAT, buffer, sizeof stats), 0);
    assert_int_equal(ffrt_dump(DUMP_START_STAT, buffer, sizeof stats), -1);

    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "q", NULL);
    ffrt_task_attr_t name = named("job"), later = delayed(HOUR_US);
    struct probe ran = {0}, dropped = {0};
    uint64_t began_us = now_ns() / 1000;
    wait_and_destroy(ffrt_submit_h_base(function_for(&ran), NULL, NULL, NULL));
    wait_and_destroy(ffrt_submit_h_f(do_nothing, NULL, NULL, NULL, &name));
    ffrt_task_handle_t task = ffrt_queue_submit_h_f(queue, do_nothing, NULL, &name);
    (void)snprintf(label, sizeof label, "sq_q_%d_job_%llu ", (int)rq_queue_id(queue),
                   (unsigned long long)ffrt_task_handle_get_id(task));
    wait_and_destroy(task);
    ffrt_queue_submit(queue, function_for(&dropped), &later);
    ffrt_queue_destroy(queue);
    assert_calls(&ran, 1, 1);
    assert_calls(&dropped, 0, 1);

    assert_int_equal(ffrt_dump(DUMP_STOP_STAT, label, sizeof stats), -1);
    assert_int_equal(ffrt_dump(DUMP_STOP_STAT, buffer, sizeof stats), 0);
    wait_and_destroy(ffrt_submit_h_f(dawdle, NULL, NULL, NULL, NULL));
    assert_memory_equal(stats[0].taskName, label, strlen(label));
    assert_memory_equal(stats[1].taskName, "job ", 4);
    assert_int_equal(strlen(stats[1].taskName), MAX_TASK_NAME_LENGTH - 1);
    assert_int_equal(stats[1].funcPtr, (uintptr_t)do_nothing);
    assert_in_range(stats[1].startTime, began_us, stats[1].endTime);
}

static void the_halves_of_a_mutex_lock_and_do_not_unlock(void)
{
    ffrt_mutex_t mutex;
    ffrt_mutex_init(&mutex, NULL);
    assert_int_equal(ffrt_mutex_lock_wait(&mutex), 0);
    assert_int_equal(ffrt_mutex_unlock_wake(&mutex), 0);
    assert_int_equal(ffrt_mutex_trylock(&mutex), EBUSY);
    assert_int_equal(ffrt_mutex_unlock(&mutex), 0);
    assert_true(ffrt_mutex_lock_wait(NULL) == EINVAL && ffrt_mutex_unlock_wake(NULL) == EINVAL);
}

static void a_slow_timeout_callback_delays_no_other_queues(void)
{
    struct hold tasks = {0}, callbacks = {0};
    struct probe probes[2];
    ffrt_queue_t queues[2];
    for (size_t i = 0; i < COUNT(queues); i++) {
        ffrt_queue_attr_t attr;
        probes[i] = (struct probe){.on_exec = hold_blocked, .arg = &callbacks};
        ffrt_queue_attr_init(&attr);
        ffrt_queue_attr_set_timeout(&attr, MS_US);
        ffrt_queue_attr_set_callback(&attr, function_for(&probes[i]));
        queues[i] = ffrt_queue_create(ffrt_queue_serial, NULL, &attr);
        ffrt_queue_attr_destroy(&attr);
        occupy(queues[i], &tasks);
    }
    gate_wait_count(&callbacks.started, COUNT(queues));
    gate_open(&tasks.release);
    gate_open(&callbacks.release);
    for (size_t i = 0; i < COUNT(queues); i++) {
        ffrt_queue_destroy(queues[i]);
        assert_calls(&probes[i], 1, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(m18_legacy_mode_counts_and_makes_waits_block_the_thread),
        isolated_test(m18_the_current_task_is_its_handle_or_stands_for_its_id),
        isolated_test(a_thread_is_joined_or_detached),
        isolated_test(a_recording_goes_round_its_buffer),
        isolated_test(the_halves_of_a_mutex_lock_and_do_not_unlock),
        isolated_test(a_slow_timeout_callback_delays_no_other_queues),
    };
    return RUN_TESTS(tests);
}
