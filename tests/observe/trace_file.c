/* trace_file.c - which file a trace goes to, and that only a complete one replaces the last. */
#include "support/native.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EARLIER "{\"traceEvents\":[]}"
#define ENDING "\"lost_events\":0}}\n"

static char folder[] = "/tmp/ringq-trace-XXXXXX";

static void enter_new_folder(void)
{
    assert_non_null(mkdtemp(folder));
    assert_ok(chdir(folder));
}

/* Return: how many files there were. */
static int remove_folder(void)
{
    int count = 0;
    DIR *dir = opendir(folder);
    assert_non_null(dir);
    for (struct dirent *entry; (entry = readdir(dir));)
        count += unlinkat(dirfd(dir), entry->d_name, 0) == 0;
    closedir(dir);
    assert_ok(rmdir(folder));
    return count;
}

static const char *contents(const char *name)
{
    static char text[1 << 16];
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(fd, text, sizeof text - 1);
    assert_true(length >= 0);
    close(fd);
    text[length] = '\0';
    return text;
}

static void write_earlier_trace(void)
{
    int fd = open("trace", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(dprintf(fd, EARLIER) > 0);
    close(fd);
}

static void run_a_task(void *setting)
{
    assert_ok(setenv("RINGQ_TRACE", setting, 1));
    rq_queue *queue = QUEUE(.name = "traced-queue");
    run_on(queue, do_nothing, NULL);
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
}

static void assert_complete(const char *name)
{
    assert_contains(contents(name), "traced-queue");
    assert_contains(contents(name), ENDING);
    assert_string_equal(strstr(contents(name), ENDING), ENDING);
}

static void words_for_off_make_no_file(void)
{
    static char *const words[] = {"off", "OFF\r", "0", "false", "\"no\"", "none", "\"\"", " "};
    enter_new_folder();
    for (size_t i = 0; i < COUNT(words); i++)
        run_in_child(run_a_task, words[i]);
    assert_int_equal(remove_folder(), 0);
}

static void spaces_line_ends_and_quotes_are_no_part_of_the_name(void)
{
    static char *const names[] = {"My trace\r", " My trace\n", "\"My trace\"\r\n", "'My trace'"};
    enter_new_folder();
    for (size_t i = 0; i < COUNT(names); i++) {
        run_in_child(run_a_task, names[i]);
        assert_complete("My trace");
        assert_ok(unlink("My trace"));
    }
    run_in_child(run_a_task, "./off");
    assert_complete("off");
    assert_int_equal(remove_folder(), 1);
}

static void die_after_a_task(void *setting)
{
    run_a_task(setting);
    _exit(EXIT_SUCCESS);
}

static void a_process_that_dies_leaves_the_earlier_trace_or_an_empty_one(void)
{
    enter_new_folder();
    write_earlier_trace();
    run_in_child(die_after_a_task, "trace");
    assert_string_equal(contents("trace"), EARLIER);
    run_in_child(die_after_a_task, "new");
    assert_contains(contents("new"), ENDING);
    assert_int_equal(remove_folder(), 2);
}

static void fail_to_write(void *setting)
{
    run_a_task(setting);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100}));
    _exit(rq_trace_write() != -EFBIG);
}

static void a_write_that_fails_leaves_the_earlier_trace(void)
{
    enter_new_folder();
    write_earlier_trace();
    run_in_child(fail_to_write, "trace");
    assert_string_equal(contents("trace"), EARLIER);
    assert_int_equal(remove_folder(), 1);
}

static void wander_off(void *setting)
{
    run_a_task(setting);
    assert_ok(chdir("/"));
    assert_ok(rq_trace_write());
}

static void the_new_trace_keeps_the_place_the_link_and_the_mode(void)
{
    enter_new_folder();
    write_earlier_trace();
    assert_ok(chmod("trace", 0640));
    assert_ok(symlink("trace", "link"));
    int reader = open("trace", O_RDONLY | O_CLOEXEC);
    run_in_child(wander_off, "link");
    assert_complete("trace");
    struct stat status;
    assert_ok(stat("trace", &status));
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
    assert_ok(fstat(reader, &status)); /* one who was reading the earlier trace still has it */
    assert_int_equal(status.st_size, strlen(EARLIER));
    assert_int_equal(remove_folder(), 2);
}

static void lose_the_folder(void *setting)
{
    run_a_task(setting);
    assert_ok(chmod(".", 0555));
    drop_privileges();
}

static void a_trace_is_written_after_the_right_to_its_folder_is_lost(void)
{
    enter_new_folder();
    write_earlier_trace();
    assert_ok(truncate("trace", 50000));
    run_in_child(lose_the_folder, "trace");
    assert_ok(chmod(".", 0700));
    assert_complete("trace");
    struct stat status;
    assert_ok(stat("trace", &status));
    assert_int_equal(status.st_size, strlen(contents("trace")));
    assert_int_equal(remove_folder(), 1);
}

static void trace_to_standard_output(void *unused)
{
    (void)unused;
    assert_returns(dup2(open("trace", O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO), 1);
    run_a_task("/proc/self/fd/1");
}

static void a_trace_follows_what_standard_output_holds(void)
{
    enter_new_folder();
    write_earlier_trace();
    run_in_child(trace_to_standard_output, NULL);
    assert_complete("trace");
    assert_contains(contents("trace"), EARLIER "{");
    assert_int_equal(remove_folder(), 1);
}

static void a_pipe_that_has_lost_its_reader_raises_no_sigpipe(void)
{
    int ends[2];
    assert_ok(pipe(ends));
    char name[32];
    (void)snprintf(name, sizeof name, "/proc/self/fd/%d", ends[1]);
    (void)signal(SIGPIPE, SIG_DFL);
    run_a_task(name);
    close(ends[0]);
    assert_refused(rq_trace_write(), -EPIPE, "trace");
    _exit(EXIT_SUCCESS);
}

static void a_second_process_gets_a_file_of_its_own(void)
{
    enter_new_folder();
    int go[2], status;
    assert_ok(pipe(go));
    pid_t second = fork();
    if (!second) {
        assert_returns(read(go[0], &(char){0}, 1), 1);
        run_a_task("trace");
        exit(EXIT_SUCCESS);
    }
    run_a_task("trace");
    assert_ok(rq_trace_write());
    assert_returns(write(go[1], "x", 1), 1);
    assert_int_equal(waitpid(second, &status, 0), second);
    char name[32];
    (void)snprintf(name, sizeof name, "trace.%d", second);
    assert_complete(name);
    assert_int_equal(remove_folder(), 2);
    _exit(EXIT_SUCCESS); /* exit() would write the trace again */
}

static void a_signal_has_the_trace_written_while_every_worker_is_stuck(void)
{
    static struct hold hold;
    enter_new_folder();
    assert_ok(setenv("RINGQ_TRACE", "trace", 1));
    assert_ok(setenv("RINGQ_TRACE_SIGNAL", "SIGUSR2", 1));
    CONFIGURE(.cpus = 1, .max_threads = 1);
    for (int start = 0; start < 2; start++) {
        const char *name = start ? "after-a-restart" : "traced-queue";
        hold = (struct hold){0};
        rq_queue *queue = QUEUE(.name = name);
        occupy(queue, &hold);
        assert_null(strstr(contents("trace"), name));
        assert_ok(kill(getpid(), SIGUSR2));
        WAIT_UNTIL(strstr(contents("trace"), name));
        assert_complete("trace");
        release_and_destroy(&hold, queue);
        assert_ok(rq_shutdown(patiently()));
        WAIT_UNTIL(threads_named("rq-").count == 0);
    }
    assert_int_equal(remove_folder(), 1);
    _exit(EXIT_SUCCESS);
}

static void a_signal_that_is_unknown_or_taken_is_refused(void)
{
    rq_queue *queue;
    enter_new_folder();
    assert_ok(setenv("RINGQ_TRACE", "trace", 1));
    assert_ok(setenv("RINGQ_TRACE_SIGNAL", "KILL", 1));
    assert_refused(rq_queue_create(&queue, NULL), -EINVAL, "RINGQ_TRACE_SIGNAL");
    assert_ok(setenv("RINGQ_TRACE_SIGNAL", "usr1", 1));
    assert_true(signal(SIGUSR1, SIG_IGN) != SIG_ERR);
    assert_refused(rq_queue_create(&queue, NULL), -EBUSY, "RINGQ_TRACE_SIGNAL");
    assert_int_equal(remove_folder(), 1);
    _exit(EXIT_SUCCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(words_for_off_make_no_file),
        isolated_test(spaces_line_ends_and_quotes_are_no_part_of_the_name),
        isolated_test(a_process_that_dies_leaves_the_earlier_trace_or_an_empty_one),
        isolated_test(a_write_that_fails_leaves_the_earlier_trace),
        isolated_test(the_new_trace_keeps_the_place_the_link_and_the_mode),
        isolated_test(a_trace_is_written_after_the_right_to_its_folder_is_lost),
        isolated_test(a_trace_follows_what_standard_output_holds),
        isolated_test(a_pipe_that_has_lost_its_reader_raises_no_sigpipe),
        isolated_test(a_second_process_gets_a_file_of_its_own),
        isolated_test(a_signal_has_the_trace_written_while_every_worker_is_stuck),
        isolated_test(a_signal_that_is_unknown_or_taken_is_refused),
    };
    return RUN_TESTS(tests);
}
