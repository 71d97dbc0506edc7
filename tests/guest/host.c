/* host.c - ringq raises no false alarm on its host, and fits in with how the process was set up.
 * Much of this depends on the kernel's version, so scripts/test-vm runs it on each that it has. */
#include "observe/listener.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ffrt/ffrt.h>
#include <limits.h>
#include <sched.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool in_guest(void)
{
    return getenv("RINGQ_TEST_GUEST");
}

static long figure_in(const char *file, const char *label)
{
    static char text[1 << 20];
    FILE *stream = fopen(file, "re");
    assert_non_null(stream);
    text[fread(text, 1, sizeof text - 1, stream)] = '\0';
    (void)fclose(stream);
    assert_contains(text, label);
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

/* The kernel charges a CPU's idle time to iowait while it has one of these. */
static long threads_in_iowait(void)
{
    return figure_in("/proc/stat", "procs_blocked");
}

/* The figures are the whole machine's, and only the guest has nothing else to do. */
static void assert_no_iowait_beyond(long others)
{
    WAIT_UNTIL(runtime_stays_quiet());
    WAIT_UNTIL(threads_in_iowait() <= others);
    if (in_guest()) {
        long stalled_us = figure_in("/proc/pressure/io", "total=");
        sleep_ms(200);
        assert_int_equal(figure_in("/proc/pressure/io", "total="), stalled_us);
    }
}

static void await_byte(void *fd)
{
    assert_returns(rq_recv(*(int *)fd, &(char){0}, 1, 0, RQ_FOREVER), 1);
}

static int sockets[2];

static void make_sockets(void)
{
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
}

/* Return: a queue with an exempt task that waits for a socket, and a delay. */
static rq_queue *wait_for_socket_and_timer(void)
{
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2, .watchdog_ns = RQ_FOREVER);
    post(queue, await_byte, &sockets[0]);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    WAIT_UNTIL(has(rq_dump_text, "a descriptor"));
    return queue;
}

static void end_the_wait(rq_queue *queue)
{
    assert_returns(write(sockets[1], "x", 1), 1);
    destroy(queue);
}

static void promise_7_an_idle_runtime_shows_no_iowait(void)
{
    long others = threads_in_iowait();
    rq_queue *queue = new_queue(NULL);
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(5))), RQ_TASK_DONE);
    assert_no_iowait_beyond(others);
    destroy(queue);
}

static void promise_7_waits_for_timers_and_sockets_show_no_iowait(void)
{
    long others = threads_in_iowait();
    make_sockets();
    rq_queue *queue = wait_for_socket_and_timer();
    assert_no_iowait_beyond(others);
    end_the_wait(queue);
}

static void keep_time(void *unused)
{
    (void)unused;
    rq_queue *queue = new_queue(NULL);
    uint64_t start = now_ns();
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(200))),
                     RQ_TASK_DONE);
    assert_true(now_ns() - start >= RQ_MS(200));
    assert_in_range(stats_of(RQ_QOS_DEFAULT).wakeups.timeouts, 0, 10); /* early ones would spin */

    struct hold hold = {0};
    POST(queue, hold_blocked, &hold, .watchdog_ns = RQ_MS(20), .on_overrun = open_gate_on_overrun,
         .context = &hold.release);
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
}

static void keep_time_with_offset(const char *offset)
{
    skip_under_qemu_user("the emulator has threads, and those rule out a new namespace");
    skip_under_tsan("it has a thread, which rules out a new namespace");
    if (unshare(CLONE_NEWTIME) && unshare(CLONE_NEWUSER | CLONE_NEWTIME))
        skip_because("no time namespace can be made here");
    int offsets = open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC);
    assert_true(dprintf(offsets, "monotonic %s 0", offset) > 0);
    close(offsets);
    run_in_child(keep_time, NULL);
}

static void timers_work_in_a_time_namespace_that_is_ahead(void)
{
    keep_time_with_offset("3600");
}

static void timers_work_in_a_time_namespace_that_is_behind(void)
{
    keep_time_with_offset("-1");
}

static void promise_9_no_descriptor_of_ringqs_is_0_1_or_2(void)
{
    char trace[] = "/tmp/ringq-trace-XXXXXX";
    close(mkostemp(trace, O_CLOEXEC));
    assert_ok(setenv("RINGQ_TRACE", trace, 1));
    if (in_guest())
        CONFIGURE(.cgroup = RQ_CGROUP_ON);
    make_sockets();
    int saved[3];
    for (int fd = 0; fd < 3; fd++)
        saved[fd] = dup(fd);
    for (int fd = 0; fd < 3; fd++)
        close(fd);

    rq_queue *queue = wait_for_socket_and_timer(), *driven = new_queue(NULL);
    rq_completions *completions;
    rq_driver *driver;
    rq_batch *batch;
    assert_ok(rq_completions_create(&completions));
    assert_ok(rq_driver_create(&driver, driven));
    assert_ok(rq_batch_create(&batch, NULL));
    assert_true(rq_batch_fd(batch) > 2);
    ffrt_queue_t ffrt_queue = ffrt_queue_create(ffrt_queue_concurrent, "loop", NULL);
    ffrt_loop_t loop = ffrt_loop_create(ffrt_queue);
    assert_non_null(loop);
    assert_ok(rq_trace_write());

    WAIT_UNTIL(runtime_stays_quiet()); /* or the supervisor may be reading a file of /proc */
    int taken = 0;
    for (int fd = 0; fd < 3; fd++) {
        taken += fcntl(fd, F_GETFD) >= 0;
        dup2(saved[fd], fd);
    }
    assert_int_equal(taken, 0);

    assert_ok(ffrt_loop_destroy(loop));
    ffrt_queue_destroy(ffrt_queue);
    assert_ok(rq_batch_destroy(batch));
    rq_driver_destroy(driver);
    rq_completions_destroy(completions);
    destroy(driven);
    end_the_wait(queue);
    unlink(trace);
    _exit(EXIT_SUCCESS); /* exit() would write the trace again */
}

static void promise_9_workers_beyond_the_cpus_take_no_descriptor(void)
{
    CONFIGURE(.cpus = 1);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 20);
    occupy(queue, &hold);
    int descriptors = open_descriptors();
    for (int i = 1; i < 20; i++)
        occupy(queue, &hold);
    WAIT_UNTIL(open_descriptors() <= descriptors); /* the supervisor reads /proc now and then */
    release_and_destroy(&hold, queue);
}

/* Return: the seconds for which a worker sleeps in ppoll(), or 0 if none does. */
static long seconds_of_ppoll(void)
{
    struct thread_list workers = threads_named("rq-default");
    struct timespec span = {0};
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    for (int i = 0; i < workers.count; i++) {
        struct system_call call = thread_system_call(workers.tids[i]);
        if (call.number == SYS_ppoll && call.args[2])
            assert_returns(pread(memory, &span, sizeof span, (off_t)call.args[2]), sizeof span);
    }
    close(memory);
    return span.tv_sec;
}

/* The kernel may add 1/200 to the timeout. */
static void without_a_ring_a_long_delay_allows_for_the_lateness_of_ppoll(void)
{
    skip_under_qemu_user("the kernel sees the emulator's system calls");
    assert_ok(setenv("RINGQ_BACKEND", "poll", 1));
    CONFIGURE(.cpus = 1, .max_threads = 1);
    make_sockets();
    rq_queue *queue = wait_for_socket_and_timer();
    WAIT_UNTIL(runtime_stays_quiet());
    assert_in_range(seconds_of_ppoll(), 3500, 3600 - 3600 / 200);
    end_the_wait(queue);
}

static GUILTY void oversleep(void *unused)
{
    (void)unused;
    rq_sleep(AN_HOUR);
    do_nothing(NULL); /* so that the call before is no tail call */
}

/* It runs from copies of the program and the library, and removes both, as an upgrade would. */
static void report_after_an_upgrade(const char *program, const char *library)
{
    static struct listener heard;
    assert_ok(unlink(program));
    assert_ok(unlink(library));
    CONFIGURE(.max_threads = 1);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    post(queue, oversleep, NULL);
    run_on(queue, do_nothing, NULL); /* on the one worker, so the first task is suspended by now */
    rq_watchdog_set_on_overrun(hear, &heard);
    rq_watchdog_set_limit(RQ_MS(1));
    const char *backtrace = report(&heard, 0)->backtrace;
    assert_contains(backtrace, "libringq.so.0 (deleted)");
    assert_contains(backtrace, " oversleep (");
}

static void copy_program(const char *from, const char *to)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    assert_true(sendfile(copy, source, NULL, INT_MAX) > 0);
    close(source);
    close(copy);
}

static void a_backtrace_outlasts_the_replacement_of_the_programs_files(void)
{
    if (!in_guest())
        skip_with("outside scripts/test-vm: ", "a fault here would read another process's memory");
    char folder[] = "/tmp/ringq-upgrade-XXXXXX", program[64], library[64];
    Dl_info loaded;
    assert_non_null(mkdtemp(folder));
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "rq_now"), &loaded));
    (void)snprintf(program, sizeof program, "%s/program", folder);
    (void)snprintf(library, sizeof library, "%s/libringq.so.0", folder);
    copy_program("/proc/self/exe", program);
    copy_program(loaded.dli_fname, library);

    /* The copy's run path leads nowhere, so it needs to be shown the FFRT face too. */
    char path[PATH_MAX];
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "ffrt_loop_create"), &loaded));
    (void)snprintf(path, sizeof path, "%s:%s", folder, loaded.dli_fname);
    *strrchr(path, '/') = '\0';
    assert_ok(setenv("LD_LIBRARY_PATH", path, 1));
    pid_t child = fork();
    if (!child) {
        execl(program, program, library, NULL);
        _exit(EXIT_FAILURE);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(rmdir(folder));
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        report_after_an_upgrade(argv[0], argv[1]);
        return EXIT_SUCCESS;
    }
    const struct CMUnitTest tests[] = {
        ringq_test(promise_7_an_idle_runtime_shows_no_iowait),
        ringq_test(promise_7_waits_for_timers_and_sockets_show_no_iowait),
        isolated_test(timers_work_in_a_time_namespace_that_is_ahead),
        isolated_test(timers_work_in_a_time_namespace_that_is_behind),
        isolated_test(promise_9_no_descriptor_of_ringqs_is_0_1_or_2),
        ringq_test(promise_9_workers_beyond_the_cpus_take_no_descriptor),
        ringq_test(without_a_ring_a_long_delay_allows_for_the_lateness_of_ppoll),
        isolated_test(a_backtrace_outlasts_the_replacement_of_the_programs_files),
    };
    return RUN_TESTS(tests);
}
