/* batch_identity.c - a unit has its adder's identity, and its worker keeps nothing of it.
 * The ids here belong to nobody, and the one file is in a temporary directory. */
#include "batch_support.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CLIENT = 61001,
    OWNER = 61002,
    STAFF = 61003,
    DAEMON = 61004,
    MANY_GROUPS = 100
};

static int directory;
static char directory_path[] = "/tmp/ringq-identity-XXXXXX";
static struct hold hold;

/* Make the file "secret", once the test has been found able to run. */
static void need_root(uid_t owner, mode_t mode)
{
    if (geteuid() != 0)
        skip_because("only root can take on other identities");
    int fd = openat(directory, "secret", O_CREAT | O_WRONLY, 0);
    if (fchown(fd, owner, STAFF))
        skip_because("root cannot use other ids here");
    assert_int_equal(fchmod(fd, mode), 0);
    close(fd);
}

static int open_secret(rq_unit *unit, void *args)
{
    (void)args;
    int fd = openat(directory, "secret", O_RDONLY), status = fd < 0 ? -errno : close(fd);
    rq_unit_set_result(unit, &(int){gettid()}, sizeof(int));
    return status;
}

/* As a server does it: for this thread alone. */
static void become(id_t id)
{
    assert_int_equal(syscall(SYS_setresuid, -1, 0, -1), 0);
    assert_int_equal(syscall(SYS_setresgid, -1, id, -1), 0);
    assert_int_equal(syscall(SYS_setresuid, -1, id, -1), 0);
}

static void set_effective_caps(uint32_t keep)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2];
    assert_int_equal(syscall(SYS_capget, &header, caps), 0);
    caps[0].effective = caps[0].permitted & keep;
    assert_int_equal(syscall(SYS_capset, &header, caps), 0);
}

struct identity {
    char text[2048];
};

static struct identity identity_of(int tid)
{
    static const char *const keys[] = {"\nUid:", "\nGid:", "\nGroups:", "\nCapEff:", "\nCapPrm:"};
    char status[8192];
    struct identity identity = {""};
    read_proc(status, sizeof status, "/proc/self/task/%d/status", tid);
    for (size_t i = 0; *status && i < COUNT(keys); i++) {
        const char *line = strstr(status, keys[i]);
        strncat(identity.text, line, strcspn(line + 1, "\n") + 1);
    }
    return identity;
}

static void expect_workers_to_be_like_the_caller(void)
{
    struct thread_list threads = threads_named("rq-");
    assert_true(threads.count > 1);
    for (int i = 0; i < threads.count; i++) {
        struct identity theirs = identity_of(threads.tids[i]), own = identity_of(gettid());
        if (*theirs.text)
            assert_string_equal(theirs.text, own.text);
    }
}

static void expect_identity(void *expected)
{
    struct identity own = identity_of(gettid());
    assert_string_equal(own.text, ((struct identity *)expected)->text);
}

static int access_through(rq_batch *batch)
{
    struct identity own = identity_of(gettid());
    add_call(batch, expect_identity, &own);
    assert_ok(next_outcome(batch).status);
    add_number(batch, open_secret, 0);
    return next_outcome(batch).status;
}

static void a_unit_is_denied_what_its_caller_was_and_the_next_is_unaffected(void)
{
    need_root(0, 0600);
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_batch *batch = BATCH(.concurrency = 1);
    assert_ok(rq_batch_pause(batch));
    become(CLIENT);
    add_number(batch, open_secret, 0);
    become(0);
    add_number(batch, open_secret, 0);
    assert_ok(rq_batch_resume(batch));

    rq_unit_outcome outcome = next_outcome(batch);
    assert_int_equal(outcome.status, -EACCES);
    int worker = *(const int *)outcome.result;
    outcome = next_outcome(batch);
    assert_int_equal(outcome.status, 0);
    assert_int_equal(*(const int *)outcome.result, worker);
    expect_workers_to_be_like_the_caller();
    finish(batch, 1);
}

static void filesystem_ids_are_carried(void)
{
    need_root(0, 0640);
    rq_batch *batch = new_batch(NULL);
    setfsuid(CLIENT);
    assert_returns(access_through(batch), -EACCES);
    setfsgid(STAFF);
    assert_ok(access_through(batch));
    setfsuid(0);
    setfsgid(0);
    expect_workers_to_be_like_the_caller();
    finish(batch, 1);
}

static void supplementary_groups_are_carried(void)
{
    need_root(0, 0640);
    assert_int_equal(setgroups(1, &(gid_t){STAFF}), 0);
    rq_batch *batch = new_batch(NULL);
    gid_t groups[MANY_GROUPS];
    for (int i = 0; i < MANY_GROUPS; i++)
        groups[i] = (gid_t)(STAFF + MANY_GROUPS - 1 - i);
    for (int has_staff = 0; has_staff < 2; has_staff++) {
        assert_int_equal(syscall(SYS_setgroups, MANY_GROUPS - !has_staff, groups), 0);
        become(CLIENT);
        assert_returns(access_through(batch), has_staff ? 0 : -EACCES);
        become(0);
    }
    assert_int_equal(syscall(SYS_setgroups, 1, &(gid_t){STAFF}), 0);
    expect_workers_to_be_like_the_caller();
    finish(batch, 1);
}

static void effective_capabilities_are_carried(void)
{
    need_root(OWNER, 0600);
    rq_batch *batch = new_batch(NULL);
    set_effective_caps(~(1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH));
    assert_returns(access_through(batch), -EACCES);
    become(CLIENT);
    set_effective_caps(1U << CAP_DAC_OVERRIDE);
    assert_ok(access_through(batch));
    become(0);
    expect_workers_to_be_like_the_caller();
    finish(batch, 1);
}

static void leave_root_for_good_and_add(void *batch)
{
    assert_int_equal(syscall(SYS_setresgid, CLIENT, CLIENT, CLIENT), 0);
    assert_int_equal(syscall(SYS_setresuid, CLIENT, CLIENT, CLIENT), 0);
    add_number(batch, open_secret, 0);
    add_number(batch, open_secret, 0);
}

static void a_thread_that_can_never_be_root_again_gains_nothing(void)
{
    need_root(0, 0600);
    rq_batch *batch = new_batch(NULL);
    struct user_thread thread;
    start_thread(&thread, leave_root_for_good_and_add, batch);
    join_thread(&thread);
    assert_int_equal(next_outcome(batch).status, -EACCES);
    finish(batch, 2);
}

static void note_part(size_t begin, size_t end, void *label)
{
    (void)begin, (void)end;
    note_run(label);
}

static int note_step(rq_job *job, void *arg)
{
    (void)job, (void)arg;
    note_run("job");
    return 0;
}

static void try_a_job(void)
{
    rq_dispatcher *dispatcher;
    assert_ok(rq_dispatcher_create(&dispatcher, NULL));
    rq_job_opts job = {.steps = &(rq_job_step){.fn = note_step}, .step_count = 1};
    assert_returns(rq_job_submit(dispatcher, &job, &(rq_job_id){0}), -EPERM);
    assert_ok(rq_dispatcher_destroy(dispatcher));
}

static void try_other_work(void *queue)
{
    try_a_job();
    assert_refused(rq_post(queue, note_run, "post"), -EPERM, "borrowed identity");
    assert_returns(rq_submit(queue, note_run, "submit", &(rq_task_opts){.name = "n"}, NULL),
                   -EPERM);
    assert_returns(rq_timer_start(queue, note_run, "timer", NULL, NULL), -EPERM);
    assert_refused(rq_spawn(note_run, "spawn"), -EPERM, "borrowed identity");
    assert_returns(rq_spawn_with(note_run, "spawn", &(rq_spawn_opts){.name = "n"}, NULL), -EPERM);
    assert_returns(rq_parallel_for(0, 1, 1, note_part, "loop"), -EPERM);
    for (int run_inline = 0; run_inline < 2; run_inline++) {
        rq_batch *inner = BATCH(.run_inline = run_inline);
        assert_returns(access_through(inner), -EACCES);
        finish(inner, 1);
    }
}

static void post_own_work(void *queue)
{
    post(queue, note_run, "own");
}

static void nested_batches_carry_the_identity_and_other_work_is_refused(void)
{
    need_root(0, 0600);
    rq_queue *queue = new_queue(NULL);
    rq_batch *batch = BATCH(.concurrency = 1);
    become(CLIENT);
    add_call(batch, try_other_work, queue);
    become(0);
    add_call(batch, post_own_work, queue);
    finish(batch, 0);
    destroy(queue);
    assert_string_equal(ran(), "own");
}

static void expect_root(void *unused)
{
    (void)unused;
    assert_int_equal(geteuid(), 0);
}

static void join_children(void *unused)
{
    (void)unused;
    assert_ok(rq_join(RQ_FOREVER));
}

static void join_within_a_unit(void *unused)
{
    (void)unused;
    rq_batch *batch = BATCH(.run_inline = true);
    become(CLIENT);
    add_call(batch, join_children, NULL);
    become(0);
    assert_ok(rq_spawn(expect_root, NULL));
    finish(batch, 0);
}

static void a_join_runs_no_child_under_a_borrowed_identity(void)
{
    need_root(0, 0600);
    CONFIGURE(.cpus = 1, .max_threads = 1);
    assert_ok(rq_spawn(join_within_a_unit, NULL));
    join_children(NULL);
}

static void use_a_queue_as_the_client(void *unused)
{
    (void)unused;
    struct identity own = identity_of(gettid());
    rq_queue *queue = new_queue(NULL);
    assert_int_equal(geteuid(), CLIENT);
    run_on(queue, expect_identity, &own);
    _exit(0); /* the parent's memory would count as leaked */
}

static void fork_a_child(void *unused)
{
    run_in_child(use_a_queue_as_the_client, unused);
}

static void a_units_child_process_has_the_identity_for_its_own(void)
{
    skip_under_asan("another thread may hold its allocator's lock at the fork");
    skip_under_tsan("a child of a threaded process cannot start threads");
    need_root(0, 0600);
    rq_batch *batch = new_batch(NULL);
    become(CLIENT);
    add_call(batch, fork_a_child, NULL);
    become(0);
    finish(batch, 0);
}

static int set_up_with_secret(void **state, void *context)
{
    (void)state, (void)context;
    return open_secret(NULL, NULL);
}

static void set_up_has_the_identity_of_the_batchs_creator(void)
{
    need_root(0, 0600);
    finish(new_batch(NULL), 0);
    become(CLIENT);
    rq_batch *batch = BATCH(.set_up = set_up_with_secret);
    become(0);
    add_number(batch, return_number, 0);
    assert_int_equal(next_outcome(batch).status, -EACCES);
    finish(batch, 1);
}

static void expect_refusal_on_fiber(void *batch)
{
    assert_contains(next_outcome(batch).message, "fiber");
}

static void an_inline_unit_has_its_adders_identity_or_does_not_run(void)
{
    need_root(0, 0600);
    rq_queue *fibers = QUEUE(.fibers = true);
    rq_batch *batch = BATCH(.run_inline = true);
    become(CLIENT);
    add_number(batch, open_secret, 0);
    add_call(batch, note_run, "on a fiber");
    become(0);
    assert_int_equal(next_outcome(batch).status, -EACCES);
    run_on(fibers, expect_refusal_on_fiber, batch);
    expect_workers_to_be_like_the_caller();
    finish(batch, 2);
    destroy(fibers);
    assert_string_equal(ran(), "");
}

static void drop_root(void)
{
    assert_int_equal(setgroups(0, NULL), 0);
    assert_int_equal(setgid(DAEMON), 0);
    assert_int_equal(setuid(DAEMON), 0);
    prctl(PR_SET_DUMPABLE, 1);
}

static bool is_holding_up_a_change(void)
{
    uint64_t pending = 0;
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
}

static int outlast_the_start_of_a_drop(rq_unit *unit, void *args)
{
    gate_open(&hold.started);
    WAIT_UNTIL(is_holding_up_a_change());
    assert_int_equal(geteuid(), CLIENT);
    return open_secret(unit, args);
}

static void dropping_root_under_a_running_unit_leaves_no_privilege(void)
{
    need_root(DAEMON, 0600);
    rq_batch *batch = new_batch(NULL);
    become(CLIENT);
    add_number(batch, outlast_the_start_of_a_drop, 0);
    gate_wait(&hold.started);
    assert_ok(rq_batch_pause(batch));
    add_call(batch, note_run, "client's");
    become(0);
    add_call(batch, note_run, "root's");

    drop_root();
    assert_int_equal(next_outcome(batch).status, -EACCES);
    assert_ok(rq_batch_resume(batch));
    for (int i = 0; i < 2; i++) {
        rq_unit_outcome outcome = next_outcome(batch);
        assert_int_equal(outcome.status, -EPERM);
        assert_contains(outcome.message, "cannot take on the identity");
    }
    assert_ok(access_through(batch));
    expect_workers_to_be_like_the_caller();
    finish(batch, 3);
    assert_string_equal(ran(), "");
}

static int nest_during_a_drop(rq_unit *unit, void *args)
{
    rq_batch *inner = new_batch(NULL);
    outlast_the_start_of_a_drop(unit, args);
    add_number(inner, return_number, 0);
    int result = rq_batch_wait(inner, RQ_FOREVER);
    assert_returns(rq_batch_destroy(inner), 1); /* no thread can start for its unit */
    return result;
}

static void a_nested_wait_that_would_block_a_drop_for_ever_gives_up(void)
{
    need_root(0, 0600);
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_batch *batch = new_batch(NULL);
    become(CLIENT);
    add_number(batch, nest_during_a_drop, 0);
    become(0);
    gate_wait(&hold.started);
    drop_root();
    assert_int_equal(next_outcome(batch).status, -EAGAIN);
    finish(batch, 1);
}

static int expect_own_user(rq_unit *unit, void *user)
{
    (void)unit;
    uid_t now = geteuid(); /* one that borrowed nothing changes with the process */
    assert_true(now == (uid_t) * (int *)user || (!*(int *)user && now == DAEMON));
    return 0;
}

static void dropping_root_amid_many_changes_of_identity_leaves_no_privilege(void)
{
    need_root(0, 0600);
    rq_batch *batch = BATCH(.concurrency = 4);
    assert_ok(rq_batch_pause(batch));
    for (int i = 0; i < 1500; i++) {
        int user = i % 3 ? CLIENT + i % 2 : 0;
        become((id_t)user);
        add_number(batch, expect_own_user, user);
    }
    become(0);
    assert_ok(rq_batch_resume(batch));
    next_outcome(batch);
    drop_root();
    assert_true(rq_batch_wait(batch, patiently()) >= 0);
    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
        assert_int_equal(error.status, -EPERM);
    expect_workers_to_be_like_the_caller();
    assert_ok(rq_batch_destroy(batch));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_unit_is_denied_what_its_caller_was_and_the_next_is_unaffected),
        ringq_test(filesystem_ids_are_carried),
        ringq_test(supplementary_groups_are_carried),
        ringq_test(effective_capabilities_are_carried),
        ringq_test(a_thread_that_can_never_be_root_again_gains_nothing),
        ringq_test(nested_batches_carry_the_identity_and_other_work_is_refused),
        ringq_test(a_join_runs_no_child_under_a_borrowed_identity),
        ringq_test(a_units_child_process_has_the_identity_for_its_own),
        ringq_test(set_up_has_the_identity_of_the_batchs_creator),
        ringq_test(an_inline_unit_has_its_adders_identity_or_does_not_run),
        ringq_test(dropping_root_under_a_running_unit_leaves_no_privilege),
        ringq_test(a_nested_wait_that_would_block_a_drop_for_ever_gives_up),
        ringq_test(dropping_root_amid_many_changes_of_identity_leaves_no_privilege),
    };
    if (!mkdtemp(directory_path) || chmod(directory_path, 0711) ||
        (directory = open(directory_path, O_PATH)) < 0)
        give_up("cannot make a temporary directory");
    int status = RUN_TESTS(tests);
    unlinkat(directory, "secret", 0);
    rmdir(directory_path);
    return status;
}
