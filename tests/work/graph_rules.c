/* graph_rules.c - each rule by which keys and handles order tasks. */
#include "work/spawning.h"

#include <stdlib.h>

static struct hold hold, inner_hold;
static struct gate gate;
static int key, other_key;

static void release_and_finish(struct hold *held, rq_task *task)
{
    gate_open(&held->release);
    finish(task);
}

static void check_order(const rq_spawn_opts *earlier, const rq_spawn_opts *later, bool waits)
{
    struct hold first = {0};
    rq_task *held = spawn_task(hold_blocked, &first, earlier);
    rq_task *second = spawn_task(do_nothing, NULL, later);
    if (waits)
        assert_stays_waiting(second);
    else
        assert_ok(rq_task_wait(second, patiently()));
    release_and_finish(&first, held);
    finish(second);
}

#define assert_waits(earlier, later) check_order(OPTS(earlier), OPTS(later), true)
#define assert_overlaps(earlier, later) check_order(OPTS(earlier), OPTS(later), false)

static void a_writer_excludes_all_others_and_readers_overlap(void)
{
    assert_waits(DEPS(WRITES(&key)), DEPS(READS(&key)));
    assert_waits(DEPS(WRITES(&key)), DEPS(WRITES(&key)));
    assert_waits(DEPS(READS(&key)), DEPS(WRITES(&key)));
    assert_overlaps(DEPS(READS(&key)), DEPS(READS(&key)));
}

static void a_key_is_only_an_address_and_may_be_null(void)
{
    assert_waits(DEPS(WRITES(NULL)), DEPS(READS(NULL)));
    assert_waits(DEPS(WRITES(as_arg(SIZE_MAX))), DEPS(READS(as_arg(SIZE_MAX))));
    assert_overlaps(DEPS(WRITES(&key)), DEPS(WRITES((char *)&key + 1)));
}

static void repeats_merge_and_a_key_given_both_ways_is_written(void)
{
    assert_overlaps(DEPS(READS(&key), READS(&key)), DEPS(READS(&key), READS(&key)));
    assert_waits(DEPS(WRITES(&key), WRITES(&key)), DEPS(READS(&key)));
    assert_waits(DEPS(READS(&key), READS(&other_key), WRITES(&key)), DEPS(READS(&key)));
    assert_waits(DEPS(READS(&key)), DEPS(WRITES(&key), READS(&key)));
}

static void a_writer_waits_for_every_reader_and_later_readers_wait_for_it(void)
{
    rq_task *first = TASK(hold_blocked, &hold, DEPS(READS(&key)));
    rq_task *second = TASK(hold_blocked, &inner_hold, DEPS(READS(&key)));
    rq_task *writer = TASK(note_run, "w", DEPS(WRITES(&key)));
    rq_task *reader = TASK(note_run, "r", DEPS(READS(&key)));
    release_and_finish(&inner_hold, second);
    assert_stays_waiting(writer);
    release_and_finish(&hold, first);
    finish(reader);
    finish(writer);
    assert_string_equal(ran(), "wr");
}

static void spawn_held_writer(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold, DEPS(WRITES(&key)));
}

static void spawn_reader(void *handle)
{
    *(rq_task **)handle = TASK(do_nothing, NULL, DEPS(READS(&key)), .qos = RQ_QOS_USER_INITIATED);
}

static void keys_are_shared_by_all_threads_parents_and_classes(void)
{
    struct user_thread thread;
    rq_task *reader;
    start_thread(&thread, spawn_held_writer, NULL);
    join_thread(&thread);
    run_spawned(spawn_reader, &reader);
    assert_stays_waiting(reader);
    release_and_finish(&hold, reader);
}

static void a_task_may_have_very_many_dependences(void)
{
    size_t count = SCALED(RQ_DEPS_MAX / 8);
    rq_dep *deps = calloc(count, sizeof *deps);
    for (size_t i = 0; i < count; i++)
        deps[i] = (rq_dep)WRITES(as_arg(i * 7919 % count));
    check_order(OPTS(.deps = deps, .dep_count = count), OPTS(DEPS(READS(as_arg(count - 1)))), true);
    check_order(OPTS(DEPS(READS(as_arg(count / 2)))), OPTS(.deps = deps, .dep_count = count), true);
    free(deps);
}

static void order_children_within_the_turn(void *unused)
{
    (void)unused;
    assert_waits(DEPS(WRITES(&key)), DEPS(READS(&key)));
    assert_waits(DEPS(READS(&key)), DEPS(WRITES(&key)));
    assert_overlaps(DEPS(READS(&key), READS(&other_key)), DEPS(READS(&key), READS(&other_key)));
    assert_ok(WAIT_FOR(patiently(), WRITES(&key), READS(&other_key)));
    join_and_help();
    note_run("p");
}

static void children_work_within_their_parents_turn_ahead_of_its_successors(void)
{
    SPAWN(order_children_within_the_turn, NULL, DEPS(WRITES(&key), READS(&other_key)));
    SPAWN(note_run, "s", DEPS(WRITES(&key), WRITES(&other_key)));
    join();
    assert_string_equal(ran(), "ps");
}

struct lineage {
    rq_dep_kind kinds[3];
    size_t count;
};

static void beget(void *arg)
{
    struct lineage *lineage = arg;
    if (!lineage->count) {
        hold_blocked(&hold);
        return;
    }
    rq_dep_kind kind = lineage->kinds[--lineage->count];
    SPAWN(beget, lineage, DEPS({kind, &key}));
}

/* The last of @p kinds is the eldest's; the youngest outlives them all. */
static void check_prolonged(struct lineage lineage, rq_dep_kind successor, bool waits)
{
    hold = (struct hold){0};
    rq_dep eldest = {lineage.kinds[--lineage.count], &key};
    rq_task *parent = TASK(beget, &lineage, .deps = &eldest, .dep_count = 1);
    rq_task *next = TASK(do_nothing, NULL, DEPS({successor, &key}));
    finish(parent);
    gate_wait(&hold.started);
    if (waits)
        assert_stays_waiting(next);
    else
        assert_ok(rq_task_wait(next, patiently()));
    release_and_finish(&hold, next);
    assert_ok(WAIT_FOR(patiently(), WRITES(&key)));
}

static void descendants_that_name_a_key_prolong_the_turn(void)
{
    const rq_dep_kind read = RQ_DEP_READ, write = RQ_DEP_WRITE;
    check_prolonged((struct lineage){{write, write}, 2}, read, true);
    check_prolonged((struct lineage){{read, write}, 2}, write, true);
    check_prolonged((struct lineage){{read, read}, 2}, write, true);
    check_prolonged((struct lineage){{read, read}, 2}, read, false);
    check_prolonged((struct lineage){{read, write, write}, 3}, write, true);
    check_prolonged((struct lineage){{write, read, write}, 3}, read, true);
}

static void leave_a_child_without_the_key(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold, DEPS(WRITES(&other_key)));
}

static void a_child_without_the_key_delays_nobody(void)
{
    rq_task *parent = TASK(leave_a_child_without_the_key, NULL, DEPS(WRITES(&key)));
    finish(TASK(do_nothing, NULL, DEPS(WRITES(&key), AFTER(parent))));
    release_and_finish(&hold, parent);
}

static void write_what_is_only_read(void *unused)
{
    (void)unused;
    assert_refused(WAIT_FOR(RQ_FOREVER, WRITES(&key)), -EDEADLK, "caller");
    assert_ok(rq_join(0));
    rq_task *child = TASK(open_gate, &gate, DEPS(WRITES(&key)));
    assert_stays_waiting(child);
    rq_task_release(child);
    assert_refused(rq_join(RQ_FOREVER), -EDEADLK, "caller");
}

static void promise_8_a_child_that_writes_what_its_parent_reads_starts_after_it(void)
{
    finish(TASK(write_what_is_only_read, NULL, DEPS(READS(&key))));
    gate_wait(&gate);
}

static void a_handle_is_met_by_its_tasks_end_or_by_being_null(void)
{
    rq_task *done = TASK(do_nothing, NULL), *held = TASK(hold_blocked, &hold);
    assert_ok(rq_task_wait(done, patiently()));
    finish(TASK(do_nothing, NULL, DEPS(AFTER(done), AFTER(NULL))));
    rq_task *next =
        TASK(do_nothing, NULL, DEPS(AFTER(done), AFTER(held), AFTER(NULL), AFTER(held)));
    rq_task_release(held);
    assert_stays_waiting(next);
    release_and_finish(&hold, next);
    finish(done);
}

static void any_outcome_of_a_queues_task_meets_a_dependence(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task *runs = submit(queue, note_run, "q", NULL);
    rq_task *cancelled = submit(queue, note_run, "x", NULL);
    rq_task *expires = SUBMIT(queue, note_run, "x", .expire_ns = RQ_MS(1));
    rq_task *destroyed = SUBMIT(queue, note_run, "x", .delay_ns = AN_HOUR);
    rq_task *first = TASK(note_run, "a", DEPS(AFTER(runs), AFTER(cancelled), AFTER(expires)));
    rq_task *second = TASK(note_run, "b", DEPS(AFTER(destroyed)));
    assert_ok(rq_task_cancel(cancelled));
    assert_ok(WAIT_FOR(patiently(), AFTER(cancelled), AFTER(expires)));
    assert_int_equal(outcome(expires), RQ_TASK_EXPIRED);
    assert_stays_waiting(first);
    assert_ok(rq_queue_resume(queue));
    finish(first);
    destroy(queue);
    finish(second);
    assert_string_equal(ran(), "qab");
    finish(runs);
    await_cancellation(cancelled);
    await_cancellation(destroyed);
}

static void a_delayed_task_keeps_its_dependences_and_its_place(void)
{
    check_order(OPTS(DEPS(WRITES(&key))), OPTS(DEPS(READS(&key)), .delay_ns = 1), true);
    uint64_t due = now_ns() + RQ_MS(5);
    rq_task *delayed = TASK(note_run, "a", DEPS(WRITES(&key)), .delay_ns = RQ_MS(5));
    SPAWN(note_run, "b", DEPS(READS(&key)));
    SPAWN(note_run, "b", DEPS(AFTER(delayed)));
    join();
    assert_true(now_ns() >= due);
    assert_string_equal(ran(), "abb");
    finish(delayed);
}

static void wait_for_writers_and_handles(void *unused)
{
    (void)unused;
    struct hold writing = {0}, reading = {0};
    rq_task *writer = TASK(hold_blocked, &writing, DEPS(WRITES(&key)));
    SPAWN(hold_blocked, &reading, DEPS(READS(&key)));
    assert_ok(WAIT_FOR(0, READS(&other_key), AFTER(NULL)));
    assert_refused(WAIT_FOR(rq_after(RQ_MS(1)), READS(&key)), -ETIMEDOUT, "deadline");
    assert_returns(WAIT_FOR(rq_after(RQ_MS(1)), READS(&other_key), AFTER(writer)), -ETIMEDOUT);
    gate_open(&writing.release);
    assert_ok(WAIT_FOR(patiently(), READS(&key)));
    assert_int_equal(rq_task_state_get(writer), RQ_TASK_DONE);
    assert_returns(WAIT_FOR(rq_after(RQ_MS(1)), WRITES(&key)), -ETIMEDOUT);
    gate_open(&reading.release);
    assert_ok(WAIT_FOR(patiently(), WRITES(&key), AFTER(writer)));
    finish(writer);
}

static void a_wait_to_read_is_for_writers_and_a_wait_to_write_for_readers_too(void)
{
    wait_for_writers_and_handles(NULL);
    run_spawned(wait_for_writers_and_handles, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_both(a_writer_excludes_all_others_and_readers_overlap),
        test_on_both(a_key_is_only_an_address_and_may_be_null),
        test_on_both(repeats_merge_and_a_key_given_both_ways_is_written),
        test_on_both(a_writer_waits_for_every_reader_and_later_readers_wait_for_it),
        test_on_both(keys_are_shared_by_all_threads_parents_and_classes),
        test_on(threads, a_task_may_have_very_many_dependences),
        test_on_both(children_work_within_their_parents_turn_ahead_of_its_successors),
        test_on_both(descendants_that_name_a_key_prolong_the_turn),
        test_on_both(a_child_without_the_key_delays_nobody),
        test_on_both(promise_8_a_child_that_writes_what_its_parent_reads_starts_after_it),
        test_on_both(a_handle_is_met_by_its_tasks_end_or_by_being_null),
        test_on_both(any_outcome_of_a_queues_task_meets_a_dependence),
        test_on_both(a_delayed_task_keeps_its_dependences_and_its_place),
        test_on_both(a_wait_to_read_is_for_writers_and_a_wait_to_write_for_readers_too),
    };
    return RUN_TESTS(tests);
}
