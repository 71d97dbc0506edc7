/* batch_isolation.c - an isolated unit is like any other, and a bad one fails alone. */
#include "batch_support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define MIB ((size_t)1 << 20)
#define MEMORY_LIMIT (32 * MIB)

enum {
    FILES = 40
};

static struct shared {
    atomic_int runs[FILES];
    atomic_int looping, started, inside, set_ups, tear_downs;
    _Atomic uint64_t returned_at;
} * shared;

static char output[4096];

static void begin(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    shared = map_shared(sizeof *shared);
    assert_ok(rq_isolation_start());
}

static void keep_output(const char *text, size_t size, void *context)
{
    (void)context;
    size_t used = strlen(output);
    snprintf(output + used, sizeof output - used, "<%.*s>", (int)size, text);
}

static rq_unit_outcome outcome_of(rq_batch *batch, rq_unit_fn fn, int number)
{
    add_number(batch, fn, number);
    return next_outcome(batch);
}

static void expect_failure(rq_unit_outcome outcome, int status, const char *part)
{
    assert_contains(outcome.message, part);
    assert_int_equal(outcome.status, status);
}

static NOINLINE void write_to_no_page(void)
{
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static NOINLINE void loop_for_ever(void)
{
    for (;;)
        shared->looping = 1;
}

static void leak(size_t bytes)
{
    char *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < bytes; i += 4096)
        ((volatile char *)block)[i] = 1;
}

static NOINLINE void leak_and_hang(void)
{
    leak(2 * MEMORY_LIMIT);
    for (;;)
        pause();
}

static uint64_t hash(const char *text)
{
    uint64_t sum = 5381;
    while (*text)
        sum = sum * 33 + (unsigned char)*text++;
    return sum;
}

/* As a parser with bugs: some contents are too much for it. */
static int digest_file(rq_unit *unit, void *path)
{
    char text[256] = "";
    shared->runs[rq_unit_index(unit)]++;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0 || close(fd))
        return -errno;
    if (strstr(text, "crash"))
        write_to_no_page();
    if (strstr(text, "loop"))
        loop_for_ever();
    if (strstr(text, "exit"))
        exit(3);
    if (strstr(text, "leak"))
        leak_and_hang();
    return rq_unit_set_result(unit, &(uint64_t){hash(text)}, sizeof(uint64_t));
}

static void of_a_batch_of_files_exactly_the_four_bad_ones_fail(void)
{
    static const struct {
        const char *text;
        int status;
        const char *cause, *frame;
    } bad[FILES] = {[3] = {"crash", -EFAULT, "SIGSEGV", " write_to_no_page"},
                    [11] = {"loop", -ETIMEDOUT, "kill_after_ns", " loop_for_ever"},
                    [12] = {"exit", -ECHILD, "exited with status 3", ""},
                    [30] = {"leak", -ENOMEM, "memory_limit", "\n#0 "}};
    begin();
    char directory[] = "/tmp/ringq-isolation-XXXXXX", names[FILES][16], texts[FILES][32];
    assert_non_null(mkdtemp(directory));
    assert_ok(chdir(directory)); /* the helper is elsewhere */
    rq_batch *batch =
        BATCH(.isolate = true, .concurrency = 3, .ordered = true, .memory_limit = MEMORY_LIMIT);
    for (int i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof *names, "file%d", i);
        snprintf(texts[i], sizeof *texts, "%d %s", i, bad[i].text ? bad[i].text : "good");
        FILE *file = fopen(names[i], "w");
        assert_true(fputs(texts[i], file) >= 0 && fclose(file) == 0);
        /* No limit that a test could wait out is safe for the others on a slow machine. */
        rq_unit_opts opts = {.name = names[i],
                             .kill_after_ns = bad[i].status == -ETIMEDOUT ? RQ_MS(100) : AN_HOUR};
        assert_ok(rq_batch_add(batch, digest_file, names[i], sizeof *names, &opts));
    }
    for (int i = 0; i < FILES; i++) {
        rq_unit_outcome outcome = next_outcome(batch);
        assert_ok(unlink(names[i]));
        assert_string_equal(outcome.name, names[i]);
        expect_failure(outcome, bad[i].status, bad[i].text ? bad[i].cause : "");
        if (bad[i].status == -ETIMEDOUT && !shared->looping)
            continue; /* it was killed on its way to the loop */
        assert_int_equal(shared->runs[i], 1);
        if (bad[i].text)
            assert_contains(outcome.message, bad[i].frame);
        else
            assert_int_equal(*(const uint64_t *)outcome.result, hash(texts[i]));
    }
    assert_ok(rmdir(directory));
    finish(batch, 4);
}

static int hang(rq_unit *unit, void *is_deaf)
{
    (void)unit;
    sigset_t all;
    sigfillset(&all);
    if (*(int *)is_deaf)
        sigprocmask(SIG_BLOCK, &all, NULL);
    while (pause()) {
    }
    return 0;
}

static void the_batchs_time_limit_kills_even_a_deaf_unit_and_never_early(void)
{
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .kill_after_ns = RQ_MS(30));
    for (int is_deaf = 0; is_deaf < 2; is_deaf++) {
        uint64_t start = now_ns();
        expect_failure(outcome_of(batch, hang, is_deaf), -ETIMEDOUT, "0.03 s");
        assert_true(now_ns() - start >= RQ_MS(30));
    }
    finish(batch, 2);
}

static void ignore_signal(int number)
{
    (void)number;
}

static int sleep_until_a_signal(rq_unit *unit, void *unused)
{
    (void)unit, (void)unused;
    (void)signal(SIGABRT, ignore_signal);
    sleep(3600);
    return 0;
}

static void a_unit_that_outlives_its_time_limit_fails_though_it_answers(void)
{
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .kill_after_ns = RQ_MS(100));
    expect_failure(outcome_of(batch, sleep_until_a_signal, 0), -ETIMEDOUT, "kill_after_ns");
    finish(batch, 1);
}

static bool is_stopped(int pid)
{
    char status[256];
    read_proc(status, sizeof status, "/proc/%d/status", pid);
    return strstr(status, "\nState:\tT");
}

static int return_once_stopped(rq_unit *unit, void *program)
{
    shared->started = 1;
    WAIT_UNTIL(is_stopped(*(int *)program));
    shared->returned_at = now_ns();
    return give_pid(unit, NULL);
}

static void a_unit_that_is_in_time_succeeds_though_the_program_hears_of_it_late(void)
{
    const unsigned limit_ms = 1000;
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .kill_after_ns = RQ_MS(limit_ms));
    uint64_t added = now_ns();
    add_number(batch, return_once_stopped, getpid());
    WAIT_UNTIL(shared->started || progress_of(batch).failed);
    stand_still_for(limit_ms + 200);
    int status = next_outcome(batch).status;
    if (!shared->returned_at || shared->returned_at - added > RQ_MS(limit_ms / 2)) {
        rq_batch_destroy(batch);
        skip_with("on a machine this slow: ", "the unit itself may have been late");
    }
    assert_ok(status);
    rq_unit_opts unlimited = {.kill_after_ns = RQ_FOREVER};
    assert_ok(rq_batch_add(batch, give_pid, NULL, 0, &unlimited));
    finish(batch, 0);
}

static int leak_mib(rq_unit *unit, void *count)
{
    leak((size_t) * (int *)count * MIB);
    return give_pid(unit, NULL);
}

static void small_leaks_fail_no_unit_and_their_process_is_replaced(void)
{
    skip_under_tsan("its shadow memory multiplies what a unit touches");
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .memory_limit = MEMORY_LIMIT);
    int first = next_worker_pid(batch);
    for (int i = 0; i < 5; i++)
        assert_ok(outcome_of(batch, leak_mib, 8).status);
    assert_int_not_equal(next_worker_pid(batch), first);
    expect_failure(outcome_of(batch, leak_mib, 36), -ENOMEM, "memory_limit");
    finish(batch, 1);
}

static NOINLINE int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
    static int (*volatile again)(int) = recurse;
    volatile char frame[256];
    frame[depth % 256] = 1;
    return again(depth + 1) + frame[depth % 256];
}

static int overflow_stack(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    setrlimit(RLIMIT_STACK, &(struct rlimit){MIB, MIB});
    return recurse(0);
}

static void an_overflow_of_the_stack_has_a_backtrace(void)
{
    skip_under_tsan("the overflow would come inside its own code");
    begin();
    rq_batch *batch = BATCH(.isolate = true);
    expect_failure(outcome_of(batch, overflow_stack, 0), -EFAULT, "\n#9 recurse");
    finish(batch, 1);
}

static int print_and_end(rq_unit *unit, void *how)
{
    printf("a");
    fprintf(stderr, "b");
    rq_unit_printf(unit, "c");
    assert_int_equal(write(STDOUT_FILENO, "d", 1), 1);
    printf("%d", *(int *)how);
    if (*(int *)how == 1)
        close(STDOUT_FILENO);
    if (*(int *)how == 2)
        exit(0);
    if (*(int *)how == 3)
        raise(SIGKILL);
    return 0;
}

static void print_at_exit(void)
{
    if (shared->started)
        printf("the program's exit handler");
}

static void output_is_whole_and_in_order_however_the_unit_ends(void)
{
    atexit(print_at_exit);
    begin();
    shared->started = 1;
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .on_output = keep_output);
    assert_ok(outcome_of(batch, print_and_end, 1).status);
    assert_ok(outcome_of(batch, print_and_end, 0).status);
    expect_failure(outcome_of(batch, print_and_end, 2), -ECHILD, "status 0");
    expect_failure(outcome_of(batch, print_and_end, 3), -EFAULT, "SIGKILL");
    finish(batch, 2);
    shared->started = 0;
    assert_string_equal(output, "<abcd1><abcd0><abcd2><abcd3>");
}

static int misuse_streams(rq_unit *unit, void *how)
{
    (void)unit;
    static char buffer[BUFSIZ];
    switch (*(int *)how) {
    case 0:
        return fclose(stdout);
    case 1:
        return fclose(stderr);
    case 2:
        return !freopen("/dev/null", "w", stdout);
    default:
        return setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    }
}

static void what_a_unit_does_to_its_streams_costs_the_next_no_output(void)
{
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .on_output = keep_output);
    for (int how = 0; how < 4; how++) {
        assert_ok(outcome_of(batch, misuse_streams, how).status);
        assert_ok(outcome_of(batch, print_and_end, 0).status);
    }
    finish(batch, 0);
    assert_string_equal(output, "<abcd0><abcd0><abcd0><abcd0>");
}

static int leak_descriptors(rq_unit *unit, void *count)
{
    (void)unit;
    for (int i = 0; i < *(int *)count; i++)
        if (open("/dev/null", O_RDONLY) < 0)
            return -errno;
    return 0;
}

static void leaked_descriptors_fail_no_other_unit(void)
{
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = 128;
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1);
    assert_int_equal(outcome_of(batch, leak_descriptors, 200).status, -EMFILE);
    for (int i = 0; i < 20; i++)
        assert_ok(outcome_of(batch, leak_descriptors, 10).status);
    finish(batch, 1);
}

static int end_thread(rq_unit *unit, void *args)
{
    (void)unit;
    pthread_exit(args);
}

static int close_descriptors(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    return 0;
}

static void a_unit_that_ends_its_thread_or_closes_every_descriptor_fails_alone(void)
{
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .on_output = keep_output);
    expect_failure(outcome_of(batch, end_thread, 0), -ECHILD, "status 0");
    expect_failure(outcome_of(batch, close_descriptors, 0), -ECHILD, "status 1");
    assert_contains(output, "the unit has closed descriptor");
    assert_ok(outcome_of(batch, print_and_end, 0).status);
    finish(batch, 2);
}

struct block {
    size_t size;
    unsigned char bytes[MIB / 2];
};

static int echo(rq_unit *unit, void *args)
{
    struct block *block = args;
    assert_int_equal((uintptr_t)args % 16, 0);
    fwrite(block->bytes, 1, block->size, stdout);
    rq_unit_set_result(unit, block->bytes, block->size);
    for (size_t i = 0; i < block->size; i++)
        block->bytes[i]++;
    return rq_unit_fail(unit, (int)block->size % 2, "unit %d, %%s", (int)rq_unit_index(unit));
}

static struct block sent;

static void expect_echo(const char *text, size_t size, void *count)
{
    assert_int_equal(size, sent.size);
    assert_memory_equal(text, sent.bytes, size);
    ++*(int *)count;
}

static void arguments_results_messages_and_output_of_any_size_cross_unchanged(void)
{
    begin();
    struct rng rng = rng_seeded();
    int outputs = 0, failures = 0;
    rq_batch *batch = BATCH(.isolate = true, .on_output = expect_echo, .context = &outputs);
    for (int round = 0; round < 20; round++) {
        sent.size = round ? (1U << (round - 1)) + rng_below(&rng, 1U << (round - 1)) : 0;
        for (size_t i = 0; i < sent.size; i++)
            sent.bytes[i] = (unsigned char)rng_next(&rng);
        assert_ok(rq_batch_add(batch, echo, &sent, sizeof sent.size + sent.size, NULL));
        rq_unit_outcome outcome = next_outcome(batch);
        char message[32];
        snprintf(message, sizeof message, "unit %d, %%s", round);
        assert_string_equal(outcome.message, message);
        assert_int_equal(outcome.status, sent.size % 2);
        assert_int_equal(outcome.result_size, sent.size);
        assert_memory_equal(outcome.result, sent.bytes, sent.size);
        const unsigned char *changed = (unsigned char *)outcome.args + sizeof sent.size;
        for (size_t i = 0; i < sent.size; i++)
            assert_int_equal(changed[i], (unsigned char)(sent.bytes[i] + 1));
        assert_int_equal(outputs, round);
        failures += outcome.status;
    }
    finish(batch, failures);
}

static int set_up(void **state, void *context)
{
    int count = ++shared->set_ups;
    if (count == 2)
        abort();
    *state = context;
    return count == 1 ? -EIO : 0;
}

static void tear_down(void *state, void *context)
{
    shared->tear_downs++;
    printf("%s %s", (char *)state, (char *)context);
}

static int give_state(rq_unit *unit, void *args)
{
    (void)args;
    return rq_unit_fail(unit, 0, "%s", (char *)rq_unit_worker_state(unit));
}

static void each_process_is_set_up_once_with_a_copy_of_the_context(void)
{
    begin();
    char context[] = "text";
    rq_batch *batch =
        BATCH(.isolate = true, .concurrency = 1, .set_up = set_up, .tear_down = tear_down,
              .context = context, .context_size = sizeof context, .on_output = keep_output);
    context[0] = 'n';
    expect_failure(outcome_of(batch, give_state, 0), -EIO, "set-up failed");
    expect_failure(outcome_of(batch, give_state, 0), -EFAULT,
                   "set-up, its process crashed with signal SIGABRT");
    assert_int_equal(progress_of(batch).worker_processes, 0);
    for (int i = 0; i < 3; i++)
        assert_string_equal(outcome_of(batch, give_state, 0).message, "text");
    assert_int_equal(progress_of(batch).worker_processes, 1);
    output[0] = '\0'; /* an emulator tells of the abort */
    finish(batch, 2);
    assert_int_equal(shared->set_ups, 3);
    assert_int_equal(shared->tear_downs, 1);
    assert_string_equal(output, "<text text>");
}

static int sleep_until_stopped(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    shared->started++;
    int err = rq_sleep(AN_HOUR);
    return rq_current_is_asked_to_stop() ? err : 0;
}

static int say_if_stopped(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    return rq_current_is_asked_to_stop();
}

static void a_stop_ends_the_waits_of_running_units_and_later_ones_start_stopped(void)
{
    begin();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 3);
    assert_int_equal(outcome_of(batch, say_if_stopped, 0).status, false);
    for (int i = 0; i < 2; i++)
        add_number(batch, sleep_until_stopped, 0);
    WAIT_UNTIL(shared->started == 2);
    assert_ok(rq_batch_ask_to_stop(batch));
    for (int i = 0; i < 2; i++)
        assert_int_equal(next_outcome(batch).status, -ECANCELED);
    assert_int_equal(outcome_of(batch, say_if_stopped, 0).status, true);
    finish(batch, 3);
}

static void a_scopes_cancel_and_deadline_reach_the_unit(void)
{
    begin();
    for (int has_deadline = 0; has_deadline < 2; has_deadline++) {
        rq_scope *scope;
        assert_ok(rq_scope_create(
            &scope, &(rq_scope_opts){.deadline_ns = has_deadline ? rq_after(RQ_MS(100)) : 0}));
        rq_batch *batch = BATCH(.isolate = true, .scope = scope);
        add_number(batch, sleep_until_stopped, 0);
        if (!has_deadline) {
            WAIT_UNTIL(shared->started);
            assert_ok(rq_scope_cancel(scope));
        }
        rq_unit_outcome outcome = next_outcome(batch);
        assert_int_equal(outcome.status,
                         has_deadline && !outcome.dropped ? -ETIMEDOUT : -ECANCELED);
        assert_ok(rq_batch_destroy(batch));
        assert_ok(rq_scope_destroy(scope));
    }
}

static int be_alone(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    int others = shared->inside++;
    sleep_ms(1);
    shared->inside--;
    return others;
}

static void a_category_limits_isolated_batches_together(void)
{
    begin();
    CATEGORY("one", .total_concurrency = 1);
    rq_batch *batches[2];
    for (int i = 0; i < 2; i++)
        batches[i] = BATCH(.isolate = true, .category = "one", .concurrency = 2);
    for (int i = 0; i < 20; i++)
        add_number(batches[i % 2], be_alone, 0);
    for (int i = 0; i < 2; i++)
        finish(batches[i], 0);
}

static int add_to_own_batch(rq_unit *unit, void *args)
{
    return rq_batch_add(rq_unit_batch(unit), return_number, args, sizeof(int), NULL);
}

static void wait_at_gate(void *gate)
{
    gate_wait(gate);
}

static void what_cannot_cross_a_process_is_refused(void)
{
    rq_batch *batch;
#define CREATE(...) rq_batch_create(&batch, &(rq_batch_opts){__VA_ARGS__})
    assert_refused(CREATE(.isolate = true), -EINVAL, "rq_isolation_start()");
    assert_refused(CREATE(.kill_after_ns = 1), -EINVAL, "isolate");
    assert_refused(CREATE(.memory_limit = 1), -EINVAL, "isolate");
    begin();
    assert_ok(rq_isolation_start());
    assert_refused(CREATE(.isolate = true, .run_inline = true), -EINVAL, "run_inline");
    assert_refused(CREATE(.isolate = true, .context_size = 1), -EINVAL, "context_size");
    void *later = mmap(NULL, 64 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_refused(CREATE(.isolate = true, .set_up = set_up, .context = later), -EINVAL,
                   "context_size");
    assert_refused(CREATE(.isolate = true, .tear_down = (void (*)(void *, void *))later), -EINVAL,
                   "tear_down");

    batch = BATCH(.name = "threads");
    assert_refused(rq_batch_add(batch, give_pid, NULL, 0, &(rq_unit_opts){.kill_after_ns = 1}),
                   -EINVAL, "isolate");
    finish(batch, 0);
    batch = BATCH(.isolate = true, .context = later);
    assert_refused(rq_batch_add(batch, (rq_unit_fn)later, NULL, 0, NULL), -EINVAL, "loaded after");
    assert_int_equal(outcome_of(batch, add_to_own_batch, 0).status, -ESTALE);
    finish(batch, 1);
}

static void the_start_is_refused_once_there_are_threads(void)
{
    static struct gate gate;
    struct user_thread thread;
    start_thread(&thread, wait_at_gate, &gate);
    assert_refused(rq_isolation_start(), -EBUSY, "first in main()");
    gate_open(&gate);
    join_thread(&thread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(of_a_batch_of_files_exactly_the_four_bad_ones_fail),
        ringq_test(the_batchs_time_limit_kills_even_a_deaf_unit_and_never_early),
        ringq_test(a_unit_that_is_in_time_succeeds_though_the_program_hears_of_it_late),
        ringq_test(a_unit_that_outlives_its_time_limit_fails_though_it_answers),
        ringq_test(small_leaks_fail_no_unit_and_their_process_is_replaced),
        ringq_test(an_overflow_of_the_stack_has_a_backtrace),
        ringq_test(output_is_whole_and_in_order_however_the_unit_ends),
        ringq_test(what_a_unit_does_to_its_streams_costs_the_next_no_output),
        ringq_test(leaked_descriptors_fail_no_other_unit),
        ringq_test(a_unit_that_ends_its_thread_or_closes_every_descriptor_fails_alone),
        ringq_test(arguments_results_messages_and_output_of_any_size_cross_unchanged),
        ringq_test(each_process_is_set_up_once_with_a_copy_of_the_context),
        ringq_test(a_stop_ends_the_waits_of_running_units_and_later_ones_start_stopped),
        ringq_test(a_scopes_cancel_and_deadline_reach_the_unit),
        ringq_test(a_category_limits_isolated_batches_together),
        ringq_test(what_cannot_cross_a_process_is_refused),
        ringq_test(the_start_is_refused_once_there_are_threads),
    };
    return RUN_TESTS(tests);
}
