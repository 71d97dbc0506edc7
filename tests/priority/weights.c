/* weights.c - which cgroup each thread is in and what it weighs, read from the kernel. */
#include "priority/arena.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const int default_weights[RQ_QOS_END] = {0, 1, 10, 100, 300, 1000, 3000};

static void weights_are_off_unless_asked_for(void)
{
    assert_string_equal(group_of(worker_in(RQ_QOS_BACKGROUND)).text, ".");
    assert_int_equal(count_child_groups(), 0);
    rq_status status = status_now();
    assert_int_equal(status.cgroup_version, 0);
    assert_int_equal(status.cgroup_error, 0);
    assert_int_equal(status.classes[RQ_QOS_BACKGROUND].weight, 0);
    assert_contains(status.cgroup_note, "RINGQ_CGROUP");
    assert_refused(rq_class_set_weight(RQ_QOS_UTILITY, 5), -ENOTSUP, "RINGQ_CGROUP");
}

static bool is_on_with(const char *value)
{
    assert_ok(rq_stop(patiently()));
    setenv("RINGQ_CGROUP", value, 1);
    bool is_on = status_now().cgroup_version;
    assert_int_equal(count_child_groups(), is_on);
    return is_on;
}

static void the_variable_may_be_typed_freely_and_the_program_overrides_it(void)
{
    assert_true(is_on_with("on") && is_on_with(" ON\n") && is_on_with("1"));
    assert_false(is_on_with("Off") || is_on_with(" "));
    assert_ok(rq_stop(patiently()));
    CONFIGURE(.cgroup = RQ_CGROUP_OFF);
    assert_false(is_on_with("on"));
    assert_ok(rq_stop(patiently()));
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    assert_true(is_on_with("off"));

    assert_ok(rq_stop(patiently()));
    setenv("RINGQ_CGROUP", "maybe", 1);
    assert_refused(rq_status_get(&(rq_status){0}), -EINVAL, "RINGQ_CGROUP is \"maybe\"");
}

static void check_service_threads(void)
{
    struct hold hold = {0};
    struct gate reported = {0};
    rq_queue *queue =
        QUEUE(.watchdog_ns = RQ_MS(1), .on_overrun = open_gate_on_overrun, .context = &reported);
    occupy(queue, &hold);
    gate_wait(&reported);
    assert_in_group(threads_named("rq-supervisor").tids[0], "service");
    assert_in_group(threads_named("rq-reporter").tids[0], "program");
    assert_weight("service", RQ_WEIGHT_MAX);
    release_and_destroy(&hold, queue);
}

static void every_thread_is_in_the_group_of_its_kind(void)
{
    struct hold hold = {0};
    struct user_thread earlier, later;
    start_thread(&earlier, hold_blocked, &hold);
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    rq_status status = status_now();
    assert_string_equal(status.cgroup_note, "");
    assert_int_equal(status.cgroup_version, is_v2() ? 2 : 1);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        assert_in_group(worker_in(qos), rq_qos_name(qos));
        assert_weight(rq_qos_name(qos), default_weights[qos]);
        assert_int_equal(status.classes[qos].weight, default_weights[qos]);
    }
    check_service_threads();

    start_thread(&later, hold_blocked, &hold);
    gate_wait_count(&hold.started, 2);
    assert_in_group(gettid(), "program");
    assert_in_group(earlier.tid, "program");
    assert_in_group(later.tid, "program");
    assert_weight("program", 100);
    gate_open(&hold.release);
    join_thread(&earlier);
    join_thread(&later);
}

static void the_status_says_that_the_own_group_hides_the_limits(void)
{
    assert_string_equal(status_now().limits_note, "");
    assert_ok(rq_stop(patiently()));
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    rq_status status = status_now();
    assert_contains(status.limits_note, is_v2() ? "memory limit" : "CPU quota");
    assert_contains(status.limits_note, "two levels up");
}

static void with_weights_no_class_steps_down(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    worker_in(RQ_QOS_USER_INTERACTIVE);
    assert_int_equal(thread_nice(worker_in(RQ_QOS_DEFAULT)), thread_nice(gettid()));
}

static void an_idle_background_class_gets_an_idle_group(void)
{
    require_v2();
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .idle_background = true);
    assert_in_group(worker_in(RQ_QOS_BACKGROUND), "background");
    assert_string_equal(read_setting(ringq_group(getpid(), "background").text, "cpu.idle").text,
                        "1");
    assert_string_equal(read_setting(ringq_group(getpid(), "utility").text, "cpu.idle").text, "0");
}

static int give_pids(rq_unit *unit, void *args)
{
    (void)args;
    return rq_unit_set_result(unit, (int[]){getpid(), getppid()}, 2 * sizeof(int));
}

static void a_worker_process_joins_its_class_and_the_helper_moves_along(void)
{
    become_delegate();
    assert_ok(rq_isolation_start());
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    rq_batch *batch;
    rq_unit_outcome unit;
    assert_ok(rq_batch_create(&batch, &(rq_batch_opts){.isolate = true, .qos = RQ_QOS_UTILITY}));
    assert_ok(rq_batch_add(batch, give_pids, NULL, 0, NULL));
    assert_ok(rq_batch_next(batch, &unit, patiently()));
    assert_string_equal(unit.message, "");
    int worker = ((const int *)unit.result)[0], helper = ((const int *)unit.result)[1];
    assert_in_group(worker, "utility");
    assert_in_group(helper, "program");
    assert_ok(rq_batch_destroy(batch));
    assert_ok(rq_stop(patiently()));
    assert_string_equal(group_of(helper).text, ".");
    assert_int_equal(count_child_groups(), 0);
}

static void a_delegated_user_gets_the_same(void)
{
    become_delegate();
    every_thread_is_in_the_group_of_its_kind();
}

static void workers_still_enter_their_groups_after_privileges_are_dropped(void)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    status_now();
    become_outsider();
    assert_in_group(worker_in(RQ_QOS_UTILITY), "utility");
}

static void check_group_of_child(void *unused)
{
    (void)unused;
    int ends[2];
    assert_ok(pipe(ends));
    rq_process *child;
    assert_ok(rq_process_start((char *[]){"/bin/sh", "-c", "read -r line", NULL},
                               &(rq_process_opts){.stdin_fd = ends[0]}, &child));
    assert_in_group(rq_process_id(child), "program");
    close(ends[1]);
    assert_ok(rq_process_wait(child, NULL, patiently()));
    rq_process_release(child);
}

static void a_child_process_is_in_the_programs_group(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    rq_queue *queue = QUEUE(.qos = RQ_QOS_BACKGROUND);
    run_on(queue, check_group_of_child, NULL);
    destroy(queue);
}

static void a_niced_process_stays_light_beside_others(void)
{
    assert_int_equal(setpriority(PRIO_PROCESS, 0, 19), 0);
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    status_now();
    assert_weight("", 1);
}

static void change_weights(void *unused)
{
    (void)unused;
    assert_ok(rq_class_set_weight(RQ_QOS_UTILITY, RQ_WEIGHT_MAX));
    assert_ok(rq_program_set_weight(1));
}

static void weights_are_configured_and_change_while_running(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .program_weight = 250, .classes[RQ_QOS_UTILITY].weight = 33);
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY);
    assert_weight("utility", 33);
    assert_weight("program", 250);

    run_on(queue, change_weights, NULL);
    assert_refused(rq_class_set_weight(RQ_QOS_UTILITY, RQ_WEIGHT_MAX + 1), -EINVAL, "utility");
    assert_refused(rq_class_set_weight(RQ_QOS_UNSET, 1), -EINVAL, "no class");
    assert_refused(rq_program_set_weight(-1), -EINVAL, "program");
    assert_weight("utility", RQ_WEIGHT_MAX);
    assert_weight("program", 1);
    assert_int_equal(status_now().classes[RQ_QOS_UTILITY].weight, RQ_WEIGHT_MAX);
    assert_int_equal(status_now().program_weight, 1);

    assert_ok(rq_class_set_weight(RQ_QOS_UTILITY, 0));
    assert_weight("utility", 33);
    destroy(queue);
}

static void a_weight_that_the_kernel_refuses_is_an_error(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    status_now();
    const char *file = is_v2() ? "utility/cpu.weight" : "utility/cpu.shares";
    assert_int_equal(chmod(ringq_group(getpid(), file).text, 0444), 0);
    assert_refused(rq_class_set_weight(RQ_QOS_UTILITY, 5), -EACCES, "Permission denied");
    assert_weight("utility", 10);
}

/* The runtime starts twice, with standard output caught as well. */
static void expect_fallback(int error, const char *cause)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    (void)fflush(stdout);
    int saved_stdout = dup(STDOUT_FILENO);
    capture_begin();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    status_now();
    assert_ok(rq_stop(patiently()));
    rq_status status = status_now();
    (void)fflush(stdout);
    dup2(saved_stdout, STDOUT_FILENO);
    const char *log = capture_end();

    assert_contains(log, cause);
    assert_string_equal(strchr(log, '\n'), "\n");
    assert_contains(status.cgroup_note, cause);
    assert_int_equal(status.cgroup_error, error);
    assert_int_equal(status.cgroup_version, 0);
    int worker = worker_in(RQ_QOS_BACKGROUND);
    assert_int_equal(thread_nice(worker), 19);
    assert_string_equal(group_of(worker).text, ".");
    assert_int_equal(count_child_groups(), 0);
    assert_refused(rq_program_set_weight(5), -ENOTSUP, cause);
}

static void without_delegation_it_says_why_once_and_uses_nice(void)
{
    become_outsider();
    expect_fallback(EACCES, "Permission denied");
}

static void without_the_cpu_controller_it_enables_none_above_itself(void)
{
    require_v2();
    write_setting("..", "cgroup.subtree_control", "-cpu");
    expect_fallback(ENOENT, "cpu controller");
    assert_string_equal(read_setting("..", "cgroup.subtree_control").text, "");
}

static void a_failure_half_way_is_undone(void)
{
    require_v2();
    write_setting(".", "cgroup.max.descendants", "4");
    expect_fallback(EAGAIN, "cannot make groups");
}

static void another_process_in_the_group_is_never_moved(void)
{
    int neighbour = start_sleeper();
    if (is_v2()) {
        expect_fallback(EBUSY, "other processes share");
    } else {
        CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
        assert_in_group(worker_in(RQ_QOS_DEFAULT), "default");
    }
    assert_string_equal(group_of(neighbour).text, ".");
    end_process(neighbour);
}

/* systemd runs ExecReload= and its kin in a child group of that name. */
static void systemds_control_group_takes_processes_while_weights_are_on(void)
{
    become_delegate();
    make_group(".control");
    int start_post = start_sleeper();
    place(start_post, ".control");
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    assert_in_group(worker_in(RQ_QOS_UTILITY), "utility");
    end_process(start_post);
    WAIT_UNTIL(rmdir(".control") == 0);

    make_group(".control");
    int reload = start_sleeper();
    place(reload, ".control");
    if (is_v2())
        assert_string_equal(read_setting(".control", "cgroup.type").text, "domain");
    assert_in_group(worker_in(RQ_QOS_DEFAULT), "default");
    assert_ok(rq_stop(patiently()));
    assert_string_equal(group_of(reload).text, "./.control");
    assert_string_equal(group_of(gettid()).text, ".");
    assert_int_equal(count_child_groups(), 1);
    end_process(reload);
}

static void flush_every_stream(void *unused)
{
    (void)unused;
    (void)fflush(NULL);
}

static void promise_5_workers_start_while_a_stuck_thread_holds_stdios_list(void)
{
    skip_under_tsan("it takes the streams' locks itself");
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .cpus = 1);
    rq_queue *queue = QUEUE(.concurrency = 16);
    struct user_thread flusher;
    flockfile(stdin);
    start_thread(&flusher, flush_every_stream, NULL);
    WAIT_UNTIL(flusher.tid && thread_awaits_foreign_lock(flusher.tid));
    sleep_ms(1100); /* so that the supervisor is also due to read the CPU quota again */

    struct hold hold = {0};
    for (int i = 0; i < 16; i++)
        post(queue, hold_blocked, &hold);
    gate_wait_count(&hold.started, 16);
    funlockfile(stdin);
    join_thread(&flusher);
    struct text members =
        read_setting(ringq_group(getpid(), "default").text, is_v2() ? "cgroup.threads" : "tasks");
    int count = 0;
    for (char *rest = members.text; strsep(&rest, "\n");)
        count++;
    assert_true(count >= 16);
    release_and_destroy(&hold, queue);
}

static int descriptor_within(const char *group)
{
    for (int fd = 0; fd < 256; fd++) {
        char link[32], target[PATH_MAX] = "";
        (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, group))
            return fd;
    }
    give_up("no descriptor is open in %s", group);
}

/* A full pipe in place of the group's list of threads makes the move last as long as it is left. */
static void a_worker_that_sleeps_in_its_move_is_not_taken_for_a_blocked_one(void)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .cpus = 1);
    rq_queue *queue = QUEUE(.concurrency = 4);
    static char page[1 << 16];
    int stall[2];
    assert_int_equal(pipe(stall), 0);
    int size = fcntl(stall[1], F_SETPIPE_SZ, 1);
    assert_int_equal(write(stall[1], page, (size_t)size), size);
    assert_true(dup2(stall[1], descriptor_within("/default/")) >= 0);

    struct gate runs = {0};
    for (int i = 0; i < 4; i++)
        post(queue, open_gate, &runs);
    WAIT_UNTIL(threads_named("rq-default").count);
    worker_in(RQ_QOS_USER_INITIATED);
    sleep_ms(2 * GRACE_MS);
    assert_false(gate_is_open(&runs));
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).blocked, 0);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).threads, 1);
    assert_int_equal(read(stall[0], page, (size_t)size), size);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cgroup_test(weights_are_off_unless_asked_for),
        cgroup_test(the_variable_may_be_typed_freely_and_the_program_overrides_it),
        cgroup_test(a_worker_process_joins_its_class_and_the_helper_moves_along),
        cgroup_test(every_thread_is_in_the_group_of_its_kind),
        cgroup_test(the_status_says_that_the_own_group_hides_the_limits),
        cgroup_test(with_weights_no_class_steps_down),
        cgroup_test(an_idle_background_class_gets_an_idle_group),
        cgroup_test(a_delegated_user_gets_the_same),
        cgroup_test(workers_still_enter_their_groups_after_privileges_are_dropped),
        cgroup_test(a_child_process_is_in_the_programs_group),
        cgroup_test(a_niced_process_stays_light_beside_others),
        cgroup_test(weights_are_configured_and_change_while_running),
        cgroup_test(a_weight_that_the_kernel_refuses_is_an_error),
        cgroup_test(without_delegation_it_says_why_once_and_uses_nice),
        cgroup_test(without_the_cpu_controller_it_enables_none_above_itself),
        cgroup_test(a_failure_half_way_is_undone),
        cgroup_test(another_process_in_the_group_is_never_moved),
        cgroup_test(systemds_control_group_takes_processes_while_weights_are_on),
        cgroup_test(promise_5_workers_start_while_a_stuck_thread_holds_stdios_list),
        cgroup_test(a_worker_that_sleeps_in_its_move_is_not_taken_for_a_blocked_one),
    };
    return RUN_TESTS(tests);
}
