/* arguments.c - bad arguments are refused by name, and structs can grow. */
#include "support/native.h"

#include <string.h>

static const char *name_of_length(size_t length)
{
    static char name[RQ_NAME_MAX + 2];
    memset(name, 'n', length);
    name[length] = '\0';
    return name;
}

static void expect_no_queue(rq_queue_opts opts, int error, const char *cause)
{
    rq_queue *queue = (rq_queue *)&opts;
    assert_refused(rq_queue_create(&queue, &opts), error, cause);
    assert_null(queue);
}

static void never_drop(rq_fn fn, void *arg)
{
    give_up("task %p(%p) was dropped", (void *)fn, arg);
}

static void bad_queue_options_are_refused_by_name(void)
{
    assert_refused(rq_queue_create(NULL, NULL), -EINVAL, "queue");
    expect_no_queue((rq_queue_opts){.concurrency = -1}, -EINVAL, "concurrency");
    expect_no_queue((rq_queue_opts){.concurrency = RQ_CONCURRENCY_MAX + 1}, -EINVAL, "concurrency");
    expect_no_queue((rq_queue_opts){.qos = (rq_qos)RQ_QOS_END}, -EINVAL, "qos");
    expect_no_queue((rq_queue_opts){.qos = (rq_qos)-1}, -EINVAL, "qos");
    expect_no_queue((rq_queue_opts){.name = name_of_length(RQ_NAME_MAX + 1)}, -ENAMETOOLONG,
                    "name");
    expect_no_queue((rq_queue_opts){.on_drop = do_nothing, .on_drop_with_fn = never_drop}, -EINVAL,
                    "on_drop_with_fn");
}

static void the_largest_options_work(void)
{
    const char *longest = name_of_length(RQ_NAME_MAX);
    rq_queue *queue = QUEUE(.name = longest, .concurrency = RQ_CONCURRENCY_MAX,
                            .capacity = SIZE_MAX, .on_drop_with_fn = never_drop);
    assert_string_equal(rq_queue_name(queue), longest);
    assert_ok(rq_queue_pause(queue));
    POST(queue, note_run, "a", .name = longest);
    assert_returns(rq_queue_count_named(queue, longest), 1);
    assert_returns(rq_queue_count_named(queue, longest + 1), 0);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void expect_no_task(rq_queue *queue, rq_fn fn, rq_task_opts opts, int error,
                           const char *cause)
{
    rq_task *task = (rq_task *)&opts;
    assert_refused(rq_submit(queue, fn, "x", &opts, &task), error, cause);
    assert_null(task);
    task = (rq_task *)&opts;
    assert_refused(rq_submit_wait(queue, fn, "x", &opts, &task, RQ_FOREVER), error, cause);
    assert_null(task);
}

static void promise_1_bad_tasks_are_refused_by_name_and_have_no_outcome(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2, .on_drop_with_fn = never_drop);
    assert_refused(rq_post(NULL, note_run, "x"), -EINVAL, "queue");
    assert_refused(rq_post(queue, NULL, "x"), -EINVAL, "function");
    expect_no_task(NULL, note_run, (rq_task_opts){0}, -EINVAL, "queue");
    expect_no_task(queue, NULL, (rq_task_opts){0}, -EINVAL, "function");
    expect_no_task(queue, note_run, (rq_task_opts){.priority = RQ_PRIORITY_IDLE - 1}, -EINVAL,
                   "priority");
    expect_no_task(queue, note_run, (rq_task_opts){.priority = RQ_PRIORITY_IMMEDIATE + 1}, -EINVAL,
                   "priority");
    expect_no_task(queue, note_run, (rq_task_opts){.qos = (rq_qos)RQ_QOS_END}, -EINVAL, "qos");
    expect_no_task(queue, note_run, (rq_task_opts){.name = name_of_length(RQ_NAME_MAX + 1)},
                   -ENAMETOOLONG, "name");
    post(queue, note_run, "a");
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void a_null_queue_is_refused_or_ignored(void)
{
    assert_refused(rq_queue_drain(NULL, 0), -EINVAL, "queue");
    assert_refused(rq_queue_pause(NULL), -EINVAL, "queue");
    assert_refused(rq_queue_resume(NULL), -EINVAL, "queue");
    assert_refused(rq_queue_close(NULL), -EINVAL, "queue");
    assert_refused(rq_queue_cancel_all(NULL), -EINVAL, "queue");
    assert_refused(rq_queue_cancel_named(NULL, "a"), -EINVAL, "queue");
    assert_refused(rq_queue_count(NULL), -EINVAL, "queue");
    assert_refused(rq_queue_count_named(NULL, "a"), -EINVAL, "queue");
    assert_ok(rq_queue_destroy(NULL));
    assert_int_equal(rq_queue_id(NULL), 0);
    assert_null(rq_queue_context(NULL));
    assert_string_equal(rq_queue_name(NULL), "");
}

static void a_null_name_cancels_nothing(void)
{
    rq_queue *queue = new_queue(NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    assert_refused(rq_queue_cancel_named(queue, NULL), -EINVAL, "name");
    assert_refused(rq_queue_count_named(queue, NULL), -EINVAL, "name");
    assert_returns(rq_queue_count(queue), 1);
    destroy(queue);
}

static void a_null_handle_is_refused_or_ignored(void)
{
    assert_refused(rq_task_wait(NULL, 0), -EINVAL, "task");
    assert_refused(rq_task_cancel(NULL), -EINVAL, "task");
    assert_int_equal(rq_task_state_get(NULL), RQ_TASK_CANCELLED);
    assert_int_equal(rq_task_id(NULL), 0);
    assert_int_equal(rq_task_retain(NULL), 0);
    assert_int_equal(rq_task_release(NULL), 0);
}

static void bad_arguments_for_completions_are_refused(void)
{
    rq_completions *set;
    rq_completion one;
    assert_refused(rq_completions_create(NULL), -EINVAL, "set");
    assert_refused(rq_completions_fd(NULL), -EINVAL, "set");
    assert_refused(rq_completions_collect(NULL, &one, 1), -EINVAL, "set");
    assert_ok(rq_completions_create(&set));
    assert_refused(rq_completions_collect(set, NULL, 1), -EINVAL, "array");
    assert_refused(rq_completions_collect(set, &one, -1), -EINVAL, "max");
    rq_completions_destroy(set);
    rq_completions_destroy(NULL);
}

static void bad_arguments_for_the_runtime_are_refused_by_name(void)
{
    rq_class_stats stats;
    assert_refused(rq_configure(&(rq_config){.cpus = -1}), -EINVAL, "cpus");
    assert_refused(rq_configure(&(rq_config){.max_threads = -1}), -EINVAL, "max_threads");
    assert_refused(rq_configure(&(rq_config){.max_threads = RQ_THREADS_MAX + 1}), -EINVAL,
                   "max_threads");
    assert_refused(rq_configure(&(rq_config){.thread_stack_size = 65535}), -EINVAL,
                   "thread_stack_size");
    assert_refused(rq_class_stats_get(RQ_QOS_UNSET, &stats), -EINVAL, "qos");
    assert_refused(rq_class_stats_get((rq_qos)RQ_QOS_END, &stats), -EINVAL, "qos");
    assert_refused(rq_class_stats_get(RQ_QOS_DEFAULT, NULL), -EINVAL, "stats");
    assert_string_equal(rq_qos_name((rq_qos)RQ_QOS_END), "unknown");
}

static void fail_in_another_way(void *unused)
{
    (void)unused;
    assert_string_equal(rq_last_error(), "");
    assert_refused(rq_configure(&(rq_config){.cpus = -1}), -EINVAL, "cpus");
}

static void each_thread_has_its_own_last_error(void)
{
    assert_string_equal(rq_last_error(), "");
    expect_no_queue((rq_queue_opts){.concurrency = -7}, -EINVAL, "-7");
    struct user_thread thread;
    start_thread(&thread, fail_in_another_way, NULL);
    join_thread(&thread);
    assert_contains(rq_last_error(), "concurrency");
}

static void an_error_that_quotes_a_name_stays_one_line(void)
{
    char name[RQ_NAME_MAX + 2] = {0};
    memset(name, '\n', RQ_NAME_MAX + 1);
    expect_no_queue((rq_queue_opts){.name = name}, -ENAMETOOLONG, "name");
    assert_null(strchr(rq_last_error(), '\n'));
}

#define NEWER(type)    \
    struct {           \
        type known;    \
        uint64_t more; \
    }

static void options_from_a_newer_header_work_unless_a_new_one_is_set(void)
{
    NEWER(rq_config) config = {.known.cpus = 1, .more = 1};
    assert_refused(rq_configure_sized(&config.known, sizeof config), -E2BIG, "version");
    config.more = 0;
    assert_ok(rq_configure_sized(&config.known, sizeof config));

    rq_queue *queue;
    NEWER(rq_queue_opts) queue_opts = {.known.name = "new", .more = UINT64_C(1) << 63};
    assert_returns(rq_queue_create_sized(&queue, &queue_opts.known, sizeof queue_opts), -E2BIG);
    queue_opts.more = 0;
    assert_ok(rq_queue_create_sized(&queue, &queue_opts.known, sizeof queue_opts));
    assert_string_equal(rq_queue_name(queue), "new");

    NEWER(rq_task_opts) opts = {.known.delay_ns = AN_HOUR, .more = 1};
    assert_returns(rq_submit_sized(queue, do_nothing, NULL, &opts.known, sizeof opts, NULL),
                   -E2BIG);
    assert_returns(rq_submit_wait_sized(queue, do_nothing, NULL, &opts.known, sizeof opts, NULL, 0),
                   -E2BIG);
    opts.more = 0;
    assert_ok(rq_submit_sized(queue, do_nothing, NULL, &opts.known, sizeof opts, NULL));
    assert_returns(rq_queue_count(queue), 1);
    destroy(queue);
}

static void options_from_an_older_header_are_not_read_past_their_end(void)
{
    rq_config config = {.cpus = 1, .max_threads = -1};
    assert_ok(rq_configure_sized(&config, offsetof(rq_config, max_threads)));

    rq_queue *queue;
    rq_queue_opts queue_opts = {.name = "old", .concurrency = -1};
    assert_ok(rq_queue_create_sized(&queue, &queue_opts, offsetof(rq_queue_opts, concurrency)));
    assert_string_equal(rq_queue_name(queue), "old");

    assert_ok(rq_queue_pause(queue));
    rq_task_opts opts = {.name = "old", .delay_ns = AN_HOUR};
    assert_ok(rq_submit_sized(queue, note_run, "a", &opts, offsetof(rq_task_opts, delay_ns), NULL));
    assert_returns(rq_queue_count_named(queue, "old"), 1);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void statistics_fill_exactly_the_callers_struct(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    occupy(queue, &hold);

    rq_class_stats older = {.idle = -1};
    assert_ok(rq_class_stats_get_sized(RQ_QOS_DEFAULT, &older, offsetof(rq_class_stats, idle)));
    assert_true(older.threads > 0);
    assert_int_equal(older.idle, -1);

    NEWER(rq_class_stats) newer = {.more = 1};
    assert_ok(rq_class_stats_get_sized(RQ_QOS_DEFAULT, &newer.known, sizeof newer));
    assert_true(newer.known.threads > 0);
    assert_int_equal(newer.more, 0);
    release_and_destroy(&hold, queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(bad_queue_options_are_refused_by_name),
        ringq_test(the_largest_options_work),
        ringq_test(promise_1_bad_tasks_are_refused_by_name_and_have_no_outcome),
        ringq_test(a_null_queue_is_refused_or_ignored),
        ringq_test(a_null_name_cancels_nothing),
        ringq_test(a_null_handle_is_refused_or_ignored),
        ringq_test(bad_arguments_for_completions_are_refused),
        ringq_test(bad_arguments_for_the_runtime_are_refused_by_name),
        ringq_test(each_thread_has_its_own_last_error),
        ringq_test(an_error_that_quotes_a_name_stays_one_line),
        ringq_test(options_from_a_newer_header_work_unless_a_new_one_is_set),
        ringq_test(options_from_an_older_header_are_not_read_past_their_end),
        ringq_test(statistics_fill_exactly_the_callers_struct),
    };
    return RUN_TESTS(tests);
}
