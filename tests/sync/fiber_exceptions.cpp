// fiber_exceptions.cpp - a task's C++ exception state goes with it from thread to thread.
#include "support/fibers.h"

#include <exception>
#include <stdexcept>
#include <string>

namespace
{

constexpr int tasks = 4;

void change_threads()
{
    struct move move;
    move_prepare(&move);
    move_to_another_thread(&move);
    move_finish(&move);
}

void assert_no_exception_state(void * /*unused*/)
{
    assert_true(std::current_exception() == nullptr);
    assert_int_equal(std::uncaught_exceptions(), 0);
}

// Several run at once, with other tasks in between on the same threads.
void run_tasks(rq_fn body)
{
    rq_queue_opts opts{};
    opts.fibers = true;
    opts.concurrency = 2 * tasks;
    rq_queue *queue = nullptr;
    assert_int_equal(rq_queue_create(&queue, &opts), 0);
    for (int i = 0; i < tasks; i++) {
        assert_int_equal(rq_post(queue, assert_no_exception_state, nullptr), 0);
        assert_int_equal(rq_post(queue, body, nullptr), 0);
        assert_int_equal(rq_post(queue, assert_no_exception_state, nullptr), 0);
    }
    assert_int_equal(rq_queue_destroy(queue), 0);
    assert_int_equal(rq_stop(patiently()), 0);
}

std::string rethrown_text()
{
    try {
        throw;
    } catch (const std::exception &error) {
        return error.what();
    }
}

void wait_in_nested_handlers(void * /*unused*/)
{
    const std::string name = std::to_string(rq_current_task_id());
    try {
        throw std::runtime_error("outer " + name);
    } catch (const std::exception &) {
        change_threads();
        try {
            throw std::logic_error("inner " + name);
        } catch (const std::exception &) {
            change_threads();
            assert_true(rethrown_text() == "inner " + name);
        }
        assert_true(rethrown_text() == "outer " + name);
    }
    assert_no_exception_state(nullptr);
}

void a_wait_inside_a_catch_block_keeps_the_exception()
{
    run_tasks(wait_in_nested_handlers);
}

struct waits_when_destroyed {
    ~waits_when_destroyed()
    {
        assert_int_equal(std::uncaught_exceptions(), 1);
        change_threads();
        assert_int_equal(std::uncaught_exceptions(), 1);
    }
};

void wait_while_unwinding(void * /*unused*/)
{
    const std::string name = std::to_string(rq_current_task_id());
    try {
        const waits_when_destroyed first, second;
        throw std::runtime_error(name);
    } catch (const std::exception &error) {
        assert_true(name == error.what());
    }
    assert_no_exception_state(nullptr);
}

void a_wait_during_unwinding_lets_it_go_on()
{
    run_tasks(wait_while_unwinding);
}

} // namespace

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_wait_inside_a_catch_block_keeps_the_exception),
        isolated_test(a_wait_during_unwinding_lets_it_go_on),
    };
    return RUN_TESTS(tests);
}
