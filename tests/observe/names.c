/* names.c - that reports find the right names while the process's files and threads change. */
#include "observe/listener.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <unistd.h>

static char path[] = "/tmp/ringq-plugin-XXXXXX";
static rq_mutex mutex;

static GUILTY void take_the_mutex(void *unused)
{
    (void)unused;
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_mutex_unlock(&mutex));
}

/* Return: the report on @task, which is held up in take_the_mutex(). By then its end has been
 * reported too, so the reporter reads no file. */
static const rq_overrun *report_on(rq_fn task)
{
    static rq_fn pause = take_the_mutex;
    static struct listener heard, ended;
    rq_watchdog_set_on_overrun_end(NULL, NULL);
    heard = ended = (struct listener){0};
    rq_watchdog_set_on_overrun_end(hear, &ended);
    rq_watchdog_set_limit(RQ_FOREVER);
    assert_ok(rq_mutex_lock(&mutex));
    rq_queue *queue = QUEUE(.fibers = true, .on_overrun = hear, .context = &heard);
    post(queue, task, &pause);
    WAIT_UNTIL(has(rq_dump_text, "suspended"));
    rq_watchdog_set_limit(RQ_MS(100));
    const rq_overrun *overrun = report(&heard, 0);
    assert_ok(rq_mutex_unlock(&mutex));
    destroy(queue);
    report(&ended, 0);
    return overrun;
}

/* Write over the file at path, as cp does, and load it. */
static void *install_and_load(const char *source)
{
    int from = open(source, O_RDONLY | O_CLOEXEC), to = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    assert_true(sendfile(to, from, NULL, 1 << 30) > 0);
    close(from);
    close(to);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    return library;
}

static rq_fn task_of(void *library)
{
    return *(const rq_fn *)dlsym(library, "plugin_task");
}

static void assert_names(const rq_overrun *overrun, const char *name)
{
    assert_string_equal(overrun->function_name, name);
    assert_contains(overrun->backtrace, name);
}

static void a_library_that_is_unloaded_and_written_over_is_read_again(void)
{
    close(mkstemp(path));
    void *library = install_and_load(PLUGINS "/first_task.so");
    assert_names(report_on(task_of(library)), "first_task");
    assert_ok(dlclose(library));
    library = install_and_load(PLUGINS "/task_of_a_later_version.so");
    assert_names(report_on(task_of(library)), "task_of_a_later_version");
    assert_ok(unlink(path));
}

static void a_library_that_is_loaded_after_a_report_has_names(void)
{
    report_on(take_the_mutex);
    void *library = dlopen(PLUGINS "/first_task.so", RTLD_NOW);
    assert_non_null(library);
    assert_names(report_on(task_of(library)), "first_task");
}

static void a_deleted_library_keeps_its_exported_names(void)
{
    skip_under_qemu_user("the kernel has the emulator's view of the memory");
    close(mkstemp(path));
    void *library = install_and_load(PLUGINS "/first_task.so");
    assert_ok(unlink(path));
    assert_names(report_on(task_of(library)), "first_task");
}

static void *report_after_main(void *unused)
{
    (void)unused;
    WAIT_UNTIL(readlink("/proc/self/exe", &(char){0}, 1) < 0);
    assert_names(report_on(take_the_mutex), "take_the_mutex");
    _exit(EXIT_SUCCESS);
}

static void names_outlast_the_main_thread(void)
{
    skip_under_tsan("it does not let the main thread end");
    skip_under_qemu_user("the emulator answers for /proc/self");
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, report_after_main, NULL));
    pthread_exit(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_library_that_is_unloaded_and_written_over_is_read_again),
        isolated_test(a_library_that_is_loaded_after_a_report_has_names),
        isolated_test(a_deleted_library_keeps_its_exported_names),
        isolated_test(names_outlast_the_main_thread),
    };
    return RUN_TESTS(tests);
}
