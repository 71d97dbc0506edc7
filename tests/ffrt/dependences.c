/* dependences.c - how keys and handles order general tasks. */
#include "fixture.h"

#include <pthread.h>

static struct hold hold;
static char key, other_key;

/* Submit a task, and see that it starts only once `hold` has been released. */
static void assert_held_up(const ffrt_deps_t *in, const ffrt_deps_t *out,
                           const ffrt_task_attr_t *attr)
{
    struct probe task = {0};
    ffrt_task_handle_t handle = ffrt_submit_h_base(function_for(&task), in, out, attr);
    gate_wait(&hold.started);
    dawdle(NULL);
    assert_calls(&task, 0, 0);
    gate_open(&hold.release);
    wait_and_destroy(handle);
    assert_calls(&task, 1, 1);
}

static void assert_ready(const ffrt_deps_t *in, const ffrt_deps_t *out)
{
    struct probe task = {0};
    ffrt_task_handle_t handle = ffrt_submit_h_base(function_for(&task), in, out, NULL);
    gate_wait(&task.ran);
    wait_and_destroy(handle);
}

static void a_reader_waits_for_the_writer_even_of_null(void)
{
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(KEY(NULL)), NULL);
    assert_ready(DEPS(KEY(&key), TASK(NULL)), DEPS(KEY(&other_key)));
    assert_held_up(DEPS(KEY(NULL)), NULL, NULL);
}

static void readers_overlap_and_a_writer_waits_for_them(void)
{
    ffrt_submit_f(hold_blocked, &hold, DEPS(KEY(&key)), NULL, NULL);
    assert_ready(DEPS(KEY(&key), KEY(&key)), NULL);
    ffrt_wait_deps(DEPS(KEY(&key)));
    assert_held_up(NULL, DEPS(KEY(&key), KEY(&key)), NULL);
}

static void a_key_in_both_lists_is_written(void)
{
    ffrt_submit_f(hold_blocked, &hold, DEPS(KEY(&key)), DEPS(KEY(&key)), NULL);
    assert_held_up(DEPS(KEY(&key)), NULL, NULL);
}

static void hold_as_writer(void *unused)
{
    (void)unused;
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(KEY(&key)), NULL);
}

static void hold_as_reader(void *unused)
{
    (void)unused;
    ffrt_submit_f(hold_blocked, &hold, DEPS(KEY(&key)), NULL, NULL);
}

static void hold_without_a_key(void *unused)
{
    (void)unused;
    ffrt_submit_f(hold_blocked, &hold, NULL, NULL, NULL);
}

static void *write_from_a_thread(void *unused)
{
    hold_as_writer(unused);
    return NULL;
}

static void a_writer_waits_for_another_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_from_a_thread, NULL);
    pthread_join(thread, NULL);
    assert_held_up(NULL, DEPS(KEY(&key)), NULL);
}

static void a_long_list_is_honoured_to_its_end(void)
{
    static char keys[1000];
    static ffrt_dependence_t items[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++)
        items[i] = KEY(&keys[i]);
    ffrt_deps_t list = {COUNT(items), items};
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(items[COUNT(items) - 1]), NULL);
    assert_held_up(&list, DEPS(KEY(&key)), NULL);
    ffrt_wait_deps(&list);
}

static void a_child_prolongs_its_parents_write(void)
{
    wait_and_destroy(ffrt_submit_h_f(hold_as_writer, NULL, NULL, DEPS(KEY(&key)), NULL));
    assert_held_up(DEPS(KEY(&key)), NULL, NULL);
}

static void a_child_prolongs_its_parents_read(void)
{
    wait_and_destroy(ffrt_submit_h_f(hold_as_reader, NULL, DEPS(KEY(&key)), NULL, NULL));
    assert_held_up(NULL, DEPS(KEY(&key)), NULL);
}

static void m12_the_next_writer_waits_for_a_child_that_reads_its_parents_output(void)
{
    wait_and_destroy(ffrt_submit_h_f(hold_as_reader, NULL, NULL, DEPS(KEY(&key)), NULL));
    assert_held_up(NULL, DEPS(KEY(&key)), NULL);
}

static void a_child_without_the_key_delays_nobody(void)
{
    ffrt_task_handle_t parent =
        ffrt_submit_h_f(hold_without_a_key, NULL, NULL, DEPS(KEY(&key)), NULL);
    assert_ready(DEPS(TASK(parent)), DEPS(KEY(&key)));
    assert_ready(DEPS(TASK(parent)), NULL);
    gate_open(&hold.release);
    ffrt_task_handle_destroy(parent);
}

static struct probe child;

static void wait_for_a_writing_child(void *expected_runs)
{
    ffrt_submit_base(function_for(&child), NULL, DEPS(KEY(&key)), NULL);
    ffrt_wait();
    assert_int_equal(gate_count(&child.ran), *(unsigned *)expected_runs);
}

static void a_child_works_within_its_parents_write(void)
{
    wait_and_destroy(
        ffrt_submit_h_f(wait_for_a_writing_child, &(unsigned){1}, NULL, DEPS(KEY(&key)), NULL));
}

static void a_child_that_writes_what_its_parent_reads_follows_it_and_the_wait_is_logged(void)
{
    capture_begin();
    wait_and_destroy(
        ffrt_submit_h_f(wait_for_a_writing_child, &(unsigned){0}, DEPS(KEY(&key)), NULL, NULL));
    assert_contains(capture_end(), "ffrt_wait did not wait");
    gate_wait(&child.destroyed);
}

static void m5_a_handle_among_the_outputs_destroys_the_task(void)
{
    static struct probe task;
    ffrt_task_handle_t earlier = ffrt_submit_h_f(NULL, NULL, NULL, NULL, NULL);
    capture_begin();
    ffrt_submit_base(function_for(&task), NULL, DEPS(TASK(earlier)), NULL);
    ffrt_task_handle_t handle =
        ffrt_submit_h_base(function_for(&task), NULL, DEPS(KEY(&key), TASK(earlier)), NULL);
    assert_contains(capture_end(), "among its outputs");
    assert_null(handle);
    ffrt_wait();
    assert_calls(&task, 0, 2);
    ffrt_task_handle_destroy(earlier);
}

static void m11_a_delayed_task_keeps_its_inputs(void)
{
    ffrt_task_attr_t attr = delayed(1);
    hold_as_writer(NULL);
    assert_held_up(DEPS(KEY(&key)), NULL, &attr);
}

static void m11_a_delayed_task_keeps_its_outputs_and_its_handle_is_a_dependence(void)
{
    static struct probe task;
    ffrt_task_attr_t attr = delayed(20 * MS_US);
    ffrt_submit_base(function_for(&task), NULL, DEPS(KEY(&key)), &attr);
    ffrt_wait_deps(DEPS(KEY(&key)));
    assert_calls(&task, 1, 1);
    ffrt_task_handle_t handle = ffrt_submit_h_base(function_for(&task), NULL, NULL, &attr);
    assert_ready(DEPS(TASK(handle)), NULL);
    assert_calls(&task, 2, 2);
    ffrt_task_handle_destroy(handle);
}

static void m11_a_queue_tasks_handle_is_a_dependence(void)
{
    static struct probe slow = {.on_exec = dawdle};
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t first = ffrt_queue_submit_h_f(queue, hold_blocked, &hold, NULL);
    ffrt_task_handle_t second = ffrt_queue_submit_h(queue, function_for(&slow), NULL);
    assert_held_up(DEPS(TASK(first)), NULL, NULL);
    ffrt_wait_deps(DEPS(TASK(first), TASK(second)));
    assert_calls(&slow, 1, 1);
    wait_and_destroy(first);
    wait_and_destroy(second);
    ffrt_queue_destroy(queue);
}

enum {
    STEPS = 50000,
    CELLS = 8,
    MOST_KEYS = 3,
};

/* A task of a random graph. What it computes depends on all that it waits for. */
static struct step {
    ffrt_dependence_t in[MOST_KEYS + 1], out[MOST_KEYS];
    uint32_t reads, writes;
    const struct step *earlier; /* by its handle; or NULL */
    bool nests;                 /* it leaves the work to a child with the same keys */
    uint64_t result, expected;
    ffrt_task_handle_t handle;
} steps[STEPS];
static uint64_t cells[CELLS];

static void compute(void *arg)
{
    struct step *step = arg;
    uint64_t sum = (uint64_t)(step - steps) + (step->earlier ? step->earlier->result : 0);
    for (uint32_t i = 0; i < step->reads; i++)
        sum = sum * 31 + *(const uint64_t *)step->in[i].ptr;
    for (uint32_t i = 0; i < step->writes; i++)
        sum = *(uint64_t *)step->out[i].ptr += sum * 33 + 1;
    step->result = sum;
}

static void compute_in_a_child(void *arg)
{
    struct step *step = arg;
    ffrt_submit_f(compute, step, &(ffrt_deps_t){step->reads, step->in},
                  &(ffrt_deps_t){step->writes, step->out}, NULL);
}

static void invent(struct step *step, struct rng *rng)
{
    step->reads = rng_below(rng, MOST_KEYS + 1);
    step->writes = rng_below(rng, MOST_KEYS + 1) / 2 + rng_one_in(rng, 8);
    for (int i = 0; i < MOST_KEYS; i++) {
        step->in[i] = KEY(&cells[rng_below(rng, CELLS)]);
        step->out[i] = KEY(&cells[rng_below(rng, CELLS)]);
    }
    step->nests = rng_one_in(rng, 8);
    const struct step *earlier = step - steps > 16 ? step - 1 - rng_below(rng, 16) : NULL;
    if (earlier && !earlier->nests && rng_one_in(rng, 4))
        step->earlier = earlier;
}

static void submit_step(struct step *step, struct rng *rng)
{
    ffrt_task_attr_t attr =
        classed(rng_one_in(rng, 50) ? ffrt_qos_user_initiated : ffrt_qos_inherit);
    ffrt_task_attr_set_delay(&attr, rng_one_in(rng, 500) ? 50 : 0);
    step->in[step->reads] = TASK(step->earlier ? step->earlier->handle : NULL);
    step->handle = ffrt_submit_h_f(
        step->nests ? compute_in_a_child : compute, step, &(ffrt_deps_t){step->reads + 1, step->in},
        &(ffrt_deps_t){step->writes, step->out}, rng_one_in(rng, 2) ? &attr : NULL);
}

static void random_graphs_match_sequential_execution(void)
{
    struct rng rng = rng_seeded();
    size_t count = UNDER_TSAN || under_qemu_user() ? STEPS / 10 : STEPS;
    for (struct step *step = steps; step < steps + count; step++) {
        invent(step, &rng);
        step->nests &= step->reads + step->writes > 0; /* nothing could wait for that child */
        compute(step);
        step->expected = step->result;
    }
    ffrt_dependence_t all[CELLS];
    for (int i = 0; i < CELLS; i++) {
        cells[i] = 0;
        all[i] = KEY(&cells[i]);
    }
    for (size_t i = 0; i < count; i++)
        steps[i].result = 0;

    for (size_t i = 0; i < count; i++)
        submit_step(&steps[i], &rng);
    ffrt_submit_f(NULL, NULL, NULL, &(ffrt_deps_t){CELLS, all}, NULL);
    ffrt_wait();
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(steps[i].result, steps[i].expected);
        ffrt_task_handle_destroy(steps[i].handle);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_reader_waits_for_the_writer_even_of_null),
        isolated_test(readers_overlap_and_a_writer_waits_for_them),
        isolated_test(a_key_in_both_lists_is_written),
        isolated_test(a_writer_waits_for_another_threads),
        isolated_test(a_long_list_is_honoured_to_its_end),
        isolated_test(a_child_prolongs_its_parents_write),
        isolated_test(a_child_prolongs_its_parents_read),
        isolated_test(m12_the_next_writer_waits_for_a_child_that_reads_its_parents_output),
        isolated_test(a_child_without_the_key_delays_nobody),
        isolated_test(a_child_works_within_its_parents_write),
        isolated_test(a_child_that_writes_what_its_parent_reads_follows_it_and_the_wait_is_logged),
        isolated_test(m5_a_handle_among_the_outputs_destroys_the_task),
        isolated_test(m11_a_delayed_task_keeps_its_inputs),
        isolated_test(m11_a_delayed_task_keeps_its_outputs_and_its_handle_is_a_dependence),
        isolated_test(m11_a_queue_tasks_handle_is_a_dependence),
        isolated_test(random_graphs_match_sequential_execution),
    };
    return RUN_TESTS(tests);
}
