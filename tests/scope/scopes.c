/* scopes.c - what a scope holds, what a stop reaches, and what a destroy waits for. */
#include "support/native.h"

#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCOPE(...) new_scope(&(rq_scope_opts){__VA_ARGS__})
#define SPAWN(fn, arg, ...) assert_ok(rq_spawn_with(fn, arg, &(rq_spawn_opts){__VA_ARGS__}, NULL))

static struct hold hold;
static struct gate asleep, stopped;

static rq_scope *new_scope(const rq_scope_opts *opts)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, opts));
    return scope;
}

static rq_task *spawn(rq_fn fn, void *arg, const rq_spawn_opts *opts)
{
    rq_task *task;
    assert_ok(rq_spawn_with(fn, arg, opts, &task));
    return task;
}

static void sleep_until_cancelled(void *unused)
{
    (void)unused;
    gate_open(&asleep);
    assert_returns(rq_sleep(AN_HOUR), -ECANCELED);
    assert_true(rq_current_is_asked_to_stop());
    gate_open(&stopped);
}

static void expect_stop(void *error)
{
    assert_returns(rq_sleep(0), *(int *)error);
    assert_int_equal(rq_current_is_asked_to_stop(), *(int *)error != 0);
}

static void assert_state(rq_scope *scope, int error)
{
    assert_ok(rq_scope_run(scope, expect_stop, &error));
}

static void make_child(void *out)
{
    *(rq_scope **)out = SCOPE(.name = "child");
}

static rq_scope *child_of(rq_scope *parent)
{
    rq_scope *child;
    assert_ok(rq_scope_run(parent, make_child, &child));
    return child;
}

static void a_cancel_goes_down_the_tree_and_not_up(void)
{
    rq_scope *top = SCOPE(), *middle = child_of(top), *sibling = child_of(top),
             *bottom = child_of(middle);
    assert_state(bottom, 0);
    assert_ok(rq_scope_cancel(middle));
    assert_ok(rq_scope_cancel(middle));
    assert_state(bottom, -ECANCELED);
    assert_contains(rq_last_error(), "\"child\"");
    assert_state(top, 0);
    assert_state(sibling, 0);
    assert_false(rq_current_is_asked_to_stop());
    rq_scope *late = child_of(bottom);
    assert_state(late, -ECANCELED);

    assert_ok(rq_scope_destroy(top));
    assert_state(sibling, -ECANCELED);
    rq_scope *rest[] = {middle, sibling, bottom, late};
    for (size_t i = 0; i < COUNT(rest); i++)
        assert_ok(rq_scope_destroy(rest[i]));
}

static void sleep_past_the_deadline(void *deadline)
{
    assert_refused(rq_sleep(AN_HOUR), -ETIMEDOUT, "deadline");
    assert_true(now_ns() >= *(uint64_t *)deadline);
}

static void a_deadline_reaches_children_and_stays_the_cause(void)
{
    uint64_t deadline = rq_after(RQ_MS(20));
    rq_scope *parent = SCOPE(.deadline_ns = deadline), *child = child_of(parent);
    assert_ok(rq_scope_run(child, sleep_past_the_deadline, &deadline));
    assert_ok(rq_scope_destroy(parent));
    assert_state(child, -ETIMEDOUT);
    assert_ok(rq_scope_destroy(child));
}

static void a_cancel_stays_the_cause_past_the_deadline_for_later_children_too(void)
{
    rq_scope *parent = NULL;
    uint64_t deadline = 0;
    for (uint64_t time = RQ_MS(1); rq_now() >= deadline; time *= 2) { /* until it came first */
        assert_ok(rq_scope_destroy(parent));
        deadline = rq_after(time);
        parent = SCOPE(.deadline_ns = deadline);
        assert_ok(rq_scope_cancel(parent));
    }
    assert_ok(rq_sleep_until(deadline));
    rq_scope *child = child_of(parent);
    assert_state(parent, -ECANCELED);
    assert_state(child, -ECANCELED);
    assert_ok(rq_scope_destroy(child));
    assert_ok(rq_scope_destroy(parent));
}

static void keep_the_first_cause(void *deadline)
{
    gate_open(&hold.started);
    gate_wait(&hold.release);
    int first = rq_sleep(0);
    assert_true(first == -ECANCELED || first == -ETIMEDOUT);
    gate_open(&asleep);
    gate_wait(&stopped);
    WAIT_UNTIL(rq_now() >= *(uint64_t *)deadline);
    assert_returns(rq_sleep(0), first);
    assert_returns(rq_sleep(AN_HOUR), first);
}

static void meet_two_stops(bool deadline_is_first)
{
    rq_queue *queue = new_queue(NULL);
    for (uint64_t time = RQ_MS(GRACE_MS); !gate_is_open(&stopped); time *= 2) {
        uint64_t deadline = rq_after(time);
        rq_scope *scope = SCOPE(.deadline_ns = deadline);
        rq_task *task = SUBMIT(queue, keep_the_first_cause, &deadline, .scope = scope);
        WAIT_UNTIL(gate_is_open(&hold.started) || rq_task_state_get(task) == RQ_TASK_EXPIRED);
        if (gate_is_open(&hold.started)) {
            if (deadline_is_first)
                assert_ok(rq_sleep_until(deadline));
            else
                assert_returns(rq_task_cancel(task), -EBUSY);
            gate_open(&hold.release);
            gate_wait(&asleep);
            assert_returns(rq_task_cancel(task), -EBUSY);
            gate_open(&stopped);
        }
        outcome(task);
        assert_ok(rq_scope_destroy(scope));
    }
    destroy(queue);
}

static void a_task_that_has_never_waited_keeps_its_deadline_as_the_cause(void)
{
    meet_two_stops(true);
}

static void or_its_cancel(void)
{
    meet_two_stops(false);
}

static void nap(void *unused)
{
    (void)unused;
    assert_ok(rq_sleep(RQ_MS(1)));
}

static void clean_up(void *shared)
{
    sleep_until_cancelled(NULL);
    rq_scope *grace = SCOPE(.detached = true);
    assert_ok(rq_scope_run(grace, nap, NULL));
    assert_ok(rq_scope_destroy(grace));
    assert_ok(rq_scope_run(rq_scope_never(), nap, NULL));
    assert_state(shared, -ECANCELED);
}

static void only_a_detached_scope_shields_a_stopped_task(void)
{
    rq_scope *shared = SCOPE();
    rq_queue *queue = QUEUE(.fibers = true);
    rq_task *task = submit(queue, clean_up, shared, NULL);
    gate_wait(&asleep);
    assert_returns(rq_task_cancel(task), -EBUSY);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    assert_state(shared, 0);
    assert_ok(rq_scope_destroy(shared));
    destroy(queue);
}

static void a_cancel_drops_the_scopes_queued_tasks_at_once_and_in_order(void)
{
    rq_scope *scope = SCOPE();
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    occupy(queue, &hold);
    rq_task *first = SUBMIT(queue, note_run, "a", .scope = scope);
    post(queue, note_run, "x");
    POST(queue, note_run, "b", .scope = scope, .delay_ns = AN_HOUR);
    assert_returns(rq_scope_wait(scope, 0), -ETIMEDOUT);
    assert_ok(rq_scope_cancel(scope));
    assert_string_equal(dropped(), "ab");
    assert_int_equal(outcome(first), RQ_TASK_CANCELLED);
    assert_ok(rq_scope_wait(scope, 0));

    assert_int_equal(outcome(SUBMIT(queue, note_run, "c", .scope = scope, .delay_ns = AN_HOUR)),
                     RQ_TASK_CANCELLED);
    assert_ok(rq_scope_destroy(scope));
    release_and_destroy(&hold, queue);
    assert_string_equal(dropped(), "abc");
    assert_string_equal(ran(), "x");
}

static void a_deadline_drops_waiting_and_delayed_work(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    occupy(queue, &hold);
    rq_scope *scope = SCOPE(.deadline_ns = rq_after(RQ_MS(10)));
    rq_task *waiting = SUBMIT(queue, note_run, "d", .scope = scope);
    POST(queue, note_run, "d", .scope = scope, .delay_ns = AN_HOUR);
    SPAWN(note_run, "d", .scope = scope, .delay_ns = AN_HOUR, .on_drop = note_drop);
    assert_ok(rq_scope_wait(scope, patiently()));
    assert_string_equal(dropped(), "ddd");
    assert_int_equal(outcome(waiting), RQ_TASK_EXPIRED);
    assert_ok(rq_scope_destroy(scope));
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "");
}

static void post_a_log_line(void *queue)
{
    assert_int_equal(outcome(submit(queue, expect_stop, &(int){0}, NULL)), RQ_TASK_DONE);
}

static void a_submit_does_not_inherit_the_scope(void)
{
    rq_queue *queue = QUEUE();
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_run(scope, post_a_log_line, queue));
    assert_ok(rq_scope_destroy(scope));
    destroy(queue);
}

static void leave_descendants(void *depth)
{
    if (depth)
        assert_ok(rq_spawn(leave_descendants, (char *)depth - 1));
    else
        sleep_until_cancelled(NULL);
}

static void a_destroy_stops_and_awaits_descendants_whose_parents_have_ended(void)
{
    rq_scope *outer = SCOPE(), *inner = child_of(outer);
    SPAWN(leave_descendants, (void *)5, .scope = inner, .fibers = true);
    gate_wait(&asleep);
    assert_returns(rq_scope_wait(outer, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_ok(rq_scope_destroy(outer));
    assert_true(gate_is_open(&stopped));
    assert_ok(rq_scope_destroy(inner));
}

static void join_a_sleeper_and_a_delayed_child(void *unused)
{
    (void)unused;
    SPAWN(note_run, "d", .delay_ns = AN_HOUR, .on_drop = note_drop);
    SPAWN(sleep_until_cancelled, NULL, .fibers = true);
    assert_refused(rq_join(patiently()), -ECANCELED, "dropped");
    assert_ok(rq_join(patiently()));
}

static void every_kind_of_stop_reaches_children_and_shows_in_the_join(void)
{
    for (unsigned way = 0; way < 3; way++) {
        rq_queue *queue = QUEUE(.fibers = true);
        rq_task *task = way == 2 ? spawn(join_a_sleeper_and_a_delayed_child, NULL, NULL)
                                 : submit(queue, join_a_sleeper_and_a_delayed_child, NULL, NULL);
        gate_wait_count(&asleep, way + 1);
        if (way == 0)
            assert_ok(rq_queue_ask_to_stop(queue));
        else
            assert_returns(rq_task_cancel(task), -EBUSY);
        assert_int_equal(outcome(task), RQ_TASK_DONE);
        destroy(queue);
    }
    assert_int_equal(gate_count(&stopped), 3);
    assert_string_equal(dropped(), "ddd");
}

static void a_cancelled_spawn_is_given_back_at_once_and_keeps_its_place(void)
{
    rq_task *first = spawn(hold_blocked, &hold, NULL);
    rq_dep after_first = {.kind = RQ_DEP_TASK, .on = first};
    rq_task *second =
        spawn(note_run, "s",
              &(rq_spawn_opts){
                  .deps = &after_first, .dep_count = 1, .delay_ns = AN_HOUR, .on_drop = note_drop});
    rq_dep after_second = {.kind = RQ_DEP_TASK, .on = second};
    SPAWN(note_run, "t", .deps = &after_second, .dep_count = 1);
    assert_ok(rq_task_cancel(second));
    assert_string_equal(dropped(), "s");
    assert_int_equal(rq_task_state_get(second), RQ_TASK_CANCELLED);
    assert_returns(rq_task_wait(second, 0), -ECANCELED);
    assert_returns(rq_task_cancel(second), -EALREADY);
    assert_returns(rq_task_skip(second), -EALREADY);

    SPAWN(note_run, "t", .deps = &after_second, .dep_count = 1);
    assert_returns(rq_wait_for(&after_second, 1, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_string_equal(ran(), "");
    gate_open(&hold.release);
    assert_ok(rq_wait_for(&after_second, 1, patiently()));
    assert_ok(rq_join(patiently()));
    assert_string_equal(ran(), "tt");
    assert_string_equal(dropped(), "s");
    rq_task_release(first);
    rq_task_release(second);
}

static void count_stopped_parts(size_t begin, size_t end, void *count)
{
    assert_true(rq_current_is_asked_to_stop());
    atomic_fetch_add((atomic_size_t *)count, end - begin);
}

static void run_a_loop(void *count)
{
    assert_ok(rq_parallel_for(0, 1000, 1, count_stopped_parts, count));
}

static void a_stopped_parallel_loop_covers_its_range(void)
{
    atomic_size_t count = 0;
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_run(scope, run_a_loop, &count));
    assert_int_equal(count, 1000);
    assert_ok(rq_scope_destroy(scope));
}

static void count_a_stopped_half(void *count)
{
    count_stopped_parts(0, 1, count);
}

static void run_a_fork(void *count)
{
    assert_ok(rq_fork_join(count_a_stopped_half, count, count_a_stopped_half, count));
}

static void a_stopped_fork_calls_both_halves(void)
{
    atomic_size_t count = 0;
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_run(scope, run_a_fork, &count));
    assert_int_equal(count, 2);
    assert_ok(rq_scope_destroy(scope));
}

static void destroy_own_scope(void *scope)
{
    assert_refused(rq_scope_wait(scope, RQ_FOREVER), -EDEADLK, "part of");
    assert_ok(rq_scope_destroy(scope));
    gate_open(&stopped);
}

static void destroy_own_scope_while_shielded(void *scope)
{
    assert_ok(rq_scope_run(rq_scope_never(), destroy_own_scope, scope));
}

static void work_and_its_on_drop_may_destroy_their_scope(void)
{
    rq_queue *queue = QUEUE();
    rq_fn bodies[] = {destroy_own_scope, destroy_own_scope_while_shielded};
    for (size_t i = 0; i < COUNT(bodies); i++) {
        rq_scope *entered = SCOPE(), *submitted = SCOPE(), *spawned = SCOPE();
        assert_ok(rq_scope_run(entered, bodies[i], entered));
        POST(queue, bodies[i], submitted, .scope = submitted);
        SPAWN(bodies[i], spawned, .scope = spawned);
    }
    gate_wait_count(&stopped, 6);

    rq_scope *queued = SCOPE(), *delayed = SCOPE();
    POST(queue, do_nothing, queued, .scope = queued, .delay_ns = AN_HOUR,
         .on_drop = destroy_own_scope);
    SPAWN(do_nothing, delayed, .scope = delayed, .delay_ns = AN_HOUR, .on_drop = destroy_own_scope);
    assert_ok(rq_scope_cancel(queued));
    assert_ok(rq_scope_cancel(delayed));
    gate_wait_count(&stopped, 8);
    destroy(queue);
}

static void a_shutdown_cancels_the_scopes_that_ask_for_it_at_once(void)
{
    rq_scope *idle = SCOPE(.cancel_on_shutdown = true), *other = SCOPE();
    rq_queue *queue = QUEUE(.fibers = true);
    POST(queue, sleep_until_cancelled, NULL, .scope = idle);
    gate_wait(&asleep);
    assert_ok(rq_shutdown(RQ_FOREVER));
    assert_true(gate_is_open(&stopped));
    assert_state(other, 0);
    rq_scope *next = SCOPE(.cancel_on_shutdown = true);
    assert_state(next, 0);
    rq_scope *scopes[] = {idle, other, next};
    for (size_t i = 0; i < COUNT(scopes); i++)
        assert_ok(rq_scope_destroy(scopes[i]));
    destroy(queue);
}

static void a_shutdown_stops_the_rest_late(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    rq_scope *detached = SCOPE(.detached = true);
    post(queue, sleep_until_cancelled, NULL);
    SPAWN(sleep_until_cancelled, NULL, .fibers = true);
    SPAWN(sleep_until_cancelled, NULL, .scope = detached);
    gate_wait_count(&asleep, 3);
    uint64_t began = now_ns();
    capture_begin();
    (void)rq_shutdown(began + RQ_MS(200)); /* on a busy machine they may miss their 20 ms */
    assert_contains(capture_end(), "asked to stop: 3");
    assert_true(now_ns() - began >= RQ_MS(180));
    gate_wait_count(&stopped, 3);
    assert_ok(rq_shutdown(patiently()));
    assert_int_equal(outcome(spawn(expect_stop, &(int){0}, NULL)), RQ_TASK_DONE);
    assert_ok(rq_scope_destroy(detached));
    destroy(queue);
}

static void read_until_cancelled(void *fd)
{
    char byte;
    assert_returns(rq_read(*(int *)fd, &byte, 1, RQ_FOREVER), -ECANCELED);
    gate_open(&stopped);
}

static void read_in_a_scope(void *fd)
{
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_run(scope, read_until_cancelled, fd));
    assert_ok(rq_scope_destroy(scope));
}

static void a_shutdown_stops_a_thread_in_a_scope_although_no_task_is_left(void)
{
    int fds[2];
    assert_ok(pipe(fds));
    struct user_thread reader;
    start_thread(&reader, read_in_a_scope, &fds[0]);
    WAIT_UNTIL(rq_stop(0) == -ETIMEDOUT); /* its wait has started the runtime, and keeps it */
    uint64_t began = now_ns();
    (void)rq_shutdown(began + RQ_MS(200)); /* on a busy machine it may miss its 20 ms */
    assert_true(now_ns() - began >= RQ_MS(180));
    gate_wait(&stopped);
    join_thread(&reader);
    assert_ok(rq_shutdown(patiently()));
    close(fds[0]);
    close(fds[1]);
}

static void open_gate_if_stopped(const rq_overrun *overrun, void *gate)
{
    assert_true(overrun->is_asked_to_stop);
    assert_contains(overrun->message, "asked to stop");
    gate_open(gate);
}

static void a_report_says_that_a_task_ignores_its_stop(void)
{
    rq_queue *queue = QUEUE();
    assert_ok(rq_queue_ask_to_stop(queue));
    POST(queue, hold_blocked, &hold, .watchdog_ns = RQ_MS(5), .on_overrun = open_gate_if_stopped,
         .context = &hold.release);
    destroy(queue);
}

static atomic_int refusals;

static void submit_to_own_queue(void *queue)
{
    hold_blocked(&hold);
    int err = rq_submit_wait(queue, do_nothing, NULL, NULL, NULL, RQ_FOREVER);
    assert_true(err == 0 || err == -EDEADLK);
    refusals += err != 0;
    gate_open(&stopped);
}

static void one_of_the_slots_that_all_wait_for_room_is_refused(void)
{
    rq_queue *queue = QUEUE(.concurrency = 3, .capacity = 1);
    for (unsigned i = 1; i <= 3; i++) {
        post(queue, submit_to_own_queue, queue);
        gate_wait_count(&hold.started, i);
    }
    post(queue, do_nothing, NULL);
    gate_open(&hold.release);
    gate_wait_count(&stopped, 3);
    assert_int_equal(refusals, 1);
    destroy(queue);
}

static void nest(void *depth)
{
    rq_scope *scope;
    int err = rq_scope_create(&scope, NULL);
    if (err) {
        assert_refused(err, -ELOOP, "256");
        return;
    }
    ++*(int *)depth;
    assert_ok(rq_scope_run(scope, nest, depth));
    assert_ok(rq_scope_destroy(scope));
}

static void bad_arguments_and_deep_nesting_are_refused(void)
{
    int depth = 0;
    nest(&depth);
    assert_int_equal(depth, RQ_SCOPE_DEPTH_MAX);
    assert_refused(rq_scope_create(NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_scope_run(NULL, do_nothing, NULL), -EINVAL, "NULL");
    assert_refused(rq_scope_run(rq_scope_never(), NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_scope_cancel(rq_scope_never()), -EINVAL, "never");
    assert_refused(rq_scope_wait(NULL, 0), -EINVAL, "NULL");
    assert_ok(rq_scope_destroy(NULL));
}

static void fork_here(void *pid)
{
    *(pid_t *)pid = fork();
}

static void a_forked_child_leaves_its_scope_behind(void)
{
    pid_t pid;
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_run(scope, fork_here, &pid));
    if (pid == 0) {
        assert_refused(rq_scope_cancel(scope), -ESTALE, "forked");
        assert_state(SCOPE(), 0);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
    assert_ok(rq_scope_destroy(scope));
}

static void spawn_an_outsider_and_a_sibling(void *other_scope)
{
    SPAWN(hold_blocked, &hold, .scope = other_scope);
    SPAWN(sleep_until_cancelled, NULL, .fibers = true);
}

static void a_destroy_does_not_wait_for_a_child_in_another_scope(void)
{
    rq_scope *scope = SCOPE(), *other = SCOPE();
    SPAWN(spawn_an_outsider_and_a_sibling, other, .scope = scope);
    SPAWN(spawn_an_outsider_and_a_sibling, rq_scope_never(), .scope = scope);
    gate_wait_count(&hold.started, 2);
    gate_wait_count(&asleep, 2);
    assert_returns(rq_scope_wait(scope, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_wait(scope, rq_after(PATIENCE_NS / 2)));
    assert_int_equal(gate_count(&stopped), 2);
    assert_ok(rq_scope_destroy(scope));
    assert_returns(rq_scope_wait(other, 0), -ETIMEDOUT);
    gate_open(&hold.release);
    assert_ok(rq_scope_destroy(other));
}

static void await_and_destroy(void *scope)
{
    assert_ok(rq_scope_wait(scope, patiently()));
    assert_ok(rq_scope_destroy(scope));
}

static void an_on_drop_may_destroy_an_inner_scope(void)
{
    rq_queue *queue = QUEUE();
    rq_scope *outer = SCOPE(), *inner = child_of(outer);
    POST(queue, do_nothing, inner, .scope = outer, .delay_ns = AN_HOUR,
         .on_drop = await_and_destroy);
    POST(queue, note_run, "a", .scope = inner, .delay_ns = AN_HOUR, .on_drop = note_drop);
    assert_ok(rq_scope_destroy(outer));
    assert_contains(dropped(), "a");
    destroy(queue);
}

static rq_scope *relay_scopes[2];
static int relays_left = 20000;

static void relay(void *unused);

static void spawn_relay(void *unused)
{
    SPAWN(relay, unused, .fibers = true);
}

static void relay(void *unused)
{
    if (relays_left--)
        assert_ok(rq_scope_run(relay_scopes[relays_left & 1], spawn_relay, unused));
    else
        gate_open(&stopped);
}

static void a_long_line_of_scopes_is_freed_on_a_small_stack(void)
{
    relay_scopes[0] = SCOPE();
    relay_scopes[1] = SCOPE();
    spawn_relay(NULL);
    gate_wait(&stopped);
    assert_ok(rq_scope_destroy(relay_scopes[0]));
    assert_ok(rq_scope_destroy(relay_scopes[1]));
}

static void submit_to_a_stopped_scope_and_wait(void *unused)
{
    rq_scope *scope = SCOPE();
    assert_ok(rq_scope_cancel(scope));
    POST(rq_current_queue(), note_run, "a", .scope = scope, .on_drop = note_drop);
    await_and_destroy(scope);
    do_nothing(unused);
}

static void a_task_in_a_stopped_scope_needs_no_slot_to_be_dropped(void)
{
    rq_queue *queue = QUEUE();
    run_on(queue, submit_to_a_stopped_scope_and_wait, NULL);
    assert_contains(dropped(), "a");
    destroy(queue);
}

static void destroy_scope_and_note(void *scope)
{
    assert_ok(rq_scope_destroy(scope));
    note_drop("b");
}

static void an_on_drop_may_destroy_a_scope_whose_task_is_dropped_along_with_its_own(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_scope *scope = new_scope(NULL);
    assert_ok(rq_queue_pause(queue));
    POST(queue, do_nothing, scope, .on_drop = destroy_scope_and_note);
    POST(queue, do_nothing, "c", .on_drop = note_drop);
    POST(queue, do_nothing, "a", .on_drop = note_drop, .scope = scope);
    assert_returns(rq_queue_cancel_all(queue), 3);
    assert_string_equal(dropped(), "abc");
    destroy(queue);
}

static void create_scope_here(void *scope)
{
    *(rq_scope **)scope = new_scope(NULL);
}

static void so_it_may_when_one_deadline_ends_both(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_scope *outer = SCOPE(.deadline_ns = rq_after(RQ_MS(GRACE_MS)));
    rq_scope *inner;
    assert_ok(rq_scope_run(outer, create_scope_here, &inner));
    assert_ok(rq_class_set_max_threads(RQ_QOS_DEFAULT, 1));
    rq_queue *blocker = new_queue(NULL);
    occupy(blocker, &hold);
    POST(queue, do_nothing, inner, .on_drop = destroy_scope_and_note, .scope = outer);
    POST(queue, do_nothing, "a", .on_drop = note_drop, .scope = inner);
    sleep_ms(GRACE_MS);
    release_and_destroy(&hold, blocker);
    assert_ok(rq_scope_wait(outer, patiently()));
    assert_string_equal(dropped(), "ab");
    assert_ok(rq_scope_destroy(outer));
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_cancel_goes_down_the_tree_and_not_up),
        ringq_test(an_on_drop_may_destroy_a_scope_whose_task_is_dropped_along_with_its_own),
        ringq_test(so_it_may_when_one_deadline_ends_both),
        ringq_test(a_deadline_reaches_children_and_stays_the_cause),
        ringq_test(a_cancel_stays_the_cause_past_the_deadline_for_later_children_too),
        ringq_test(a_task_that_has_never_waited_keeps_its_deadline_as_the_cause),
        ringq_test(or_its_cancel),
        ringq_test(only_a_detached_scope_shields_a_stopped_task),
        ringq_test(a_cancel_drops_the_scopes_queued_tasks_at_once_and_in_order),
        ringq_test(a_deadline_drops_waiting_and_delayed_work),
        ringq_test(a_submit_does_not_inherit_the_scope),
        ringq_test(a_destroy_stops_and_awaits_descendants_whose_parents_have_ended),
        ringq_test(every_kind_of_stop_reaches_children_and_shows_in_the_join),
        ringq_test(a_cancelled_spawn_is_given_back_at_once_and_keeps_its_place),
        ringq_test(a_stopped_parallel_loop_covers_its_range),
        ringq_test(a_stopped_fork_calls_both_halves),
        ringq_test(work_and_its_on_drop_may_destroy_their_scope),
        ringq_test(a_shutdown_cancels_the_scopes_that_ask_for_it_at_once),
        ringq_test(a_shutdown_stops_the_rest_late),
        ringq_test(a_shutdown_stops_a_thread_in_a_scope_although_no_task_is_left),
        ringq_test(a_report_says_that_a_task_ignores_its_stop),
        ringq_test(one_of_the_slots_that_all_wait_for_room_is_refused),
        ringq_test(bad_arguments_and_deep_nesting_are_refused),
        ringq_test(a_destroy_does_not_wait_for_a_child_in_another_scope),
        ringq_test(an_on_drop_may_destroy_an_inner_scope),
        ringq_test(a_long_line_of_scopes_is_freed_on_a_small_stack),
        ringq_test(a_task_in_a_stopped_scope_needs_no_slot_to_be_dropped),
        ringq_test(a_forked_child_leaves_its_scope_behind),
    };
    return RUN_TESTS(tests);
}
