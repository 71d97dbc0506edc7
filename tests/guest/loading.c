/* loading.c - promise 9: dlopen() and dlclose(). This program is not linked with ringq. */
#include "support/support.h"

#include <dlfcn.h>
#include <ringq/ringq.h>
#include <stdlib.h>

#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static void promise_9_tasks_go_on_after_dlclose_and_a_second_dlopen_finds_them(void)
{
    static struct hold hold;
    static struct gate finished;
    const char *path = getenv("RINGQ_TEST_LIBRARY");
    assert_non_null(path);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        give_up("%s", dlerror());
    rq_queue *queue;
    assert_int_equal(FIND(library, rq_queue_create_sized)(&queue, NULL, 0), 0);
    assert_int_equal(FIND(library, rq_post)(queue, hold_blocked, &hold), 0);
    assert_int_equal(FIND(library, rq_post)(queue, open_gate, &finished), 0);
    gate_wait(&hold.started);

    assert_int_equal(dlclose(library), 0);
    gate_open(&hold.release);
    gate_wait(&finished);

    assert_non_null(library = dlopen(path, RTLD_NOW));
    assert_int_equal(FIND(library, rq_queue_destroy)(queue), 0);
    assert_int_equal(FIND(library, rq_stop)(patiently()), 0);
    assert_int_equal(dlclose(library), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(promise_9_tasks_go_on_after_dlclose_and_a_second_dlopen_finds_them),
    };
    return RUN_TESTS(tests);
}
