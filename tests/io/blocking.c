/* blocking.c - rq_blocking() and rq_getaddrinfo(). No test asks a name server. */
#include "support/native.h"

#include <netdb.h>
#include <sys/wait.h>
#include <unistd.h>

static struct hold hold;
static struct gate abandoned;
static rq_scope *scope;

static void note_abandoned(void *arg)
{
    assert_ptr_equal(arg, &hold);
    assert_false(rq_current_is_asked_to_stop());
    gate_open(&abandoned);
}

static void call_and_finish(void *unused)
{
    (void)unused;
    int tid = 0, own = gettid();
    assert_ok(rq_blocking(note_thread, &tid, note_abandoned, RQ_FOREVER));
    assert_true(tid && tid != own);
}

static void any_caller_gets_another_thread(void)
{
    call_and_finish(NULL);
    for (int fibers = 0; fibers < 2; fibers++) {
        rq_queue *queue = QUEUE(.fibers = fibers);
        run_on(queue, call_and_finish, NULL);
        destroy(queue);
    }
    assert_refused(rq_blocking(NULL, NULL, note_abandoned, RQ_FOREVER), -EINVAL, "NULL");
}

static void call_until_stopped(void *unused)
{
    (void)unused;
    assert_returns(rq_blocking(hold_blocked, &hold, note_abandoned, RQ_FOREVER), -ECANCELED);
}

static void a_stop_abandons_the_call_and_the_runtime_does_not_wait_for_it(void)
{
    CONFIGURE(.max_threads = 1);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    rq_task *task = submit(queue, call_until_stopped, NULL, NULL);
    gate_wait(&hold.started);
    run_on(queue, do_nothing, NULL); /* the only worker is free */
    (void)rq_task_cancel(task);
    outcome(task);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_false(gate_is_open(&abandoned));
    gate_open(&hold.release);
    gate_wait(&abandoned);
}

static void a_call_that_is_too_late_is_abandoned_in_its_place(void)
{
    assert_refused(rq_blocking(hold_blocked, &hold, note_abandoned, 1), -ETIMEDOUT, "deadline");
    assert_ok(rq_scope_create(&scope, NULL));
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_run(scope, call_until_stopped, NULL));
    assert_ok(rq_scope_destroy(scope));
    assert_int_equal(gate_count(&abandoned), 2);
    assert_false(gate_is_open(&hold.started));
}

/* A deadline can pass before the call begins, so this tries until enough have. */
static unsigned abandon_calls(unsigned count)
{
    unsigned tries = 0;
    for (; tries - gate_count(&abandoned) < count; tries++)
        assert_returns(rq_blocking(hold_blocked, &hold, note_abandoned, rq_after(RQ_MS(1))),
                       -ETIMEDOUT);
    gate_wait_count(&hold.started, count);
    return tries;
}

static void callers_past_the_limit_wait_in_line_but_other_classes_do_not(void)
{
    unsigned tries = abandon_calls(RQ_BLOCKING_MAX);
    assert_returns(rq_blocking(hold_blocked, &hold, note_abandoned, rq_after(RQ_MS(GRACE_MS))),
                   -ETIMEDOUT);
    assert_int_equal(gate_count(&abandoned), tries + 1 - RQ_BLOCKING_MAX);
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, call_and_finish, NULL);
    destroy(queue);

    struct user_thread next;
    start_waiter(&next, call_and_finish, NULL);
    gate_open(&hold.release);
    join_thread(&next);
    gate_wait_count(&abandoned, tries + 1);
    assert_int_equal(gate_count(&hold.started), RQ_BLOCKING_MAX);
}

static void a_forked_child_has_all_its_threads_to_take(void)
{
    skip_under_tsan("a child of a process with threads cannot start any");
    skip_under_asan("a fork can catch its allocator's lock in another thread's hands");
    skip_under_qemu_user("a child of a process with threads cannot start any");
    unsigned tries = abandon_calls(RQ_BLOCKING_MAX);
    pid_t child = fork();
    if (!child)
        _exit(rq_blocking(do_nothing, NULL, NULL, patiently()) != 0);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    gate_open(&hold.release);
    gate_wait_count(&abandoned, tries);
}

static void compare_lookup(const char *host, const char *service, int error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *got, *wanted = NULL;
    assert_int_equal(getaddrinfo(host, service, &hints, &wanted) != 0, error != 0);
    assert_returns(rq_getaddrinfo(host, service, &hints, &got, RQ_FOREVER), error);
    const struct addrinfo *each = got;
    for (const struct addrinfo *other = wanted; other; other = other->ai_next) {
        assert_non_null(each);
        assert_int_equal(each->ai_socktype, other->ai_socktype);
        assert_memory_equal(each->ai_addr, other->ai_addr, other->ai_addrlen);
        each = each->ai_next;
    }
    assert_null(each);
    if (!error) {
        freeaddrinfo(got);
        freeaddrinfo(wanted);
    }
}

static void a_lookup_gives_what_getaddrinfo_gives(void)
{
    compare_lookup("127.0.0.1", "80", 0);
    compare_lookup("::1", NULL, 0);
    compare_lookup(NULL, "443", 0);
    compare_lookup("localhost", "80", -ENOENT);
    assert_contains(rq_last_error(), gai_strerror(EAI_NONAME));
    struct addrinfo *result;
    assert_returns(rq_getaddrinfo("127.0.0.1", NULL, NULL, &result, 1), -ETIMEDOUT);
    assert_null(result);
    assert_refused(rq_getaddrinfo("127.0.0.1", NULL, NULL, NULL, RQ_FOREVER), -EINVAL, "NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(any_caller_gets_another_thread),
        ringq_test(a_stop_abandons_the_call_and_the_runtime_does_not_wait_for_it),
        ringq_test(a_call_that_is_too_late_is_abandoned_in_its_place),
        ringq_test(callers_past_the_limit_wait_in_line_but_other_classes_do_not),
        ringq_test(a_forked_child_has_all_its_threads_to_take),
        ringq_test(a_lookup_gives_what_getaddrinfo_gives),
    };
    return RUN_TESTS(tests);
}
