/* closing.c - how calls keep their files, in crowds and when descriptors are short. */
#include "support/backend.h"
#include "support/channel.h"
#include "support/fibers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CROWD = 300,
    ROUNDS = 300
};

struct reading {
    int fd;
    ssize_t result;
    struct gate begun, done;
};

static void read_word(void *arg)
{
    struct reading *reading = arg;
    gate_open(&reading->begun);
    reading->result = rq_read(reading->fd, &(uint64_t){0}, sizeof(uint64_t), RQ_FOREVER);
    gate_open(&reading->done);
}

static void write_word(int fd)
{
    assert_returns(write(fd, &(uint64_t){1}, sizeof(uint64_t)), sizeof(uint64_t));
}

static ssize_t result_of(struct reading *reading)
{
    gate_wait(&reading->done);
    return reading->result;
}

static rq_queue *fibers, *marker;

/* The class has one worker, so the reader has begun to wait once a later task has run. */
static void start_reading(struct reading *reading, int fd)
{
    *reading = (struct reading){.fd = fd};
    post(fibers, read_word, reading);
    gate_wait(&reading->begun);
    run_on(marker, do_nothing, NULL);
}

static struct reading crowd[CROWD];
static struct channel crowds_channel;

/* Those who wait first get all the copies of descriptors that there are. */
static void gather_crowd(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    fibers = QUEUE(.fibers = true, .concurrency = 2 * CROWD);
    marker = new_queue(NULL);
    crowds_channel = open_channel(PIPE);
    for (size_t i = 0; i < CROWD; i++)
        start_reading(&crowd[i], crowds_channel.out);
}

static void dismiss_crowd(void)
{
    assert_ok(close(crowds_channel.in));
    for (size_t i = 0; i < CROWD; i++)
        assert_ok(result_of(&crowd[i]));
    destroy(fibers);
    destroy(marker);
}

static void promise_9_waiting_fibers_take_few_descriptors(void)
{
    int before = open_descriptors();
    gather_crowd();
    assert_in_range(open_descriptors() - before, 1, 64);
    dismiss_crowd();
}

static struct channel open_any(int round)
{
    if (round % 5 < CHANNEL_KINDS)
        return open_channel(round % 5);
    int fd = eventfd(0, 0); /* all of these have one inode */
    return (struct channel){dup(fd), fd};
}

/* The old file becomes ready just as its number passes to another, which is ready too. */
static void promise_10_a_call_in_a_crowd_never_reads_the_numbers_next_owner(void)
{
    gather_crowd();
    for (int round = 0; round < ROUNDS; round++) {
        struct channel old = open_any(round), next = open_any(round);
        struct reading stale, fresh;
        start_reading(&stale, old.out);
        write_word(next.in);
        write_word(old.in);
        assert_returns(dup2(next.out, old.out), old.out);
        start_reading(&fresh, old.out);
        assert_returns(result_of(&fresh), sizeof(uint64_t));
        start_reading(&fresh, old.out); /* a wait for the number gives the change away */
        ssize_t result = result_of(&stale);
        assert_true(result == sizeof(uint64_t) || result == -EBADF);
        write_word(next.in);
        assert_returns(result_of(&fresh), sizeof(uint64_t));
        close_channel(old);
        close_channel(next);
    }
    dismiss_crowd();
}

static void require_pins(void)
{
    require_io_uring();
    struct utsname system;
    char *rest;
    assert_ok(uname(&system));
    long major = strtol(system.release, &rest, 10);
    if (major * 100 + strtol(rest + 1, NULL, 10) < 608)
        skip_with("", "a ring can pin files only since Linux 6.8");
}

static void promise_10_a_call_in_a_crowd_keeps_its_file_on_io_uring(void)
{
    require_pins();
    gather_crowd();
    for (int round = 0; round < 10; round++) {
        struct channel channel = open_any(round);
        struct reading reading;
        start_reading(&reading, channel.out);
        bool is_shut_down = round >= 5 && !shutdown(channel.out, SHUT_RDWR);
        /* Not close(), which TSan would report as racing with the wait, as it does with recv(). */
        assert_ok(syscall(SYS_close, channel.out));
        if (!is_shut_down)
            write_word(channel.in);
        assert_returns(result_of(&reading), is_shut_down ? 0 : sizeof(uint64_t));
        assert_ok(close(channel.in));
    }
    dismiss_crowd();
}

static void a_close_after_a_wait_takes_effect_at_once(void)
{
    gather_crowd();
    struct channel channel = open_channel(UNIX);
    struct reading reading;
    start_reading(&reading, channel.out);
    write_word(channel.in);
    assert_returns(result_of(&reading), sizeof(uint64_t));
    assert_ok(close(channel.out));
    assert_ok(recv(channel.in, &(char){0}, 1, MSG_DONTWAIT));
    dismiss_crowd();
}

static void calls_go_on_when_no_descriptor_is_free(void)
{
    gather_crowd();
    struct channel channels[] = {open_channel(UNIX), open_channel(PIPE)};
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, limit.rlim_max}));
    int first = dup(STDERR_FILENO), last = first;
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
        last = fd;
    for (size_t i = 0; i < COUNT(channels); i++) {
        struct reading reading;
        start_reading(&reading, channels[i].out);
        write_word(channels[i].in);
        assert_returns(result_of(&reading), sizeof(uint64_t));
        assert_returns(rq_read(channels[i].out, &(char){0}, 1, rq_after(RQ_MS(1))), -ETIMEDOUT);
    }
    assert_ok(close(first));
    assert_ok(close(last));
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    dismiss_crowd();
}

static void wait_in_vain(void *fd)
{
    assert_returns(rq_read(*(int *)fd, &(char){0}, 1, rq_after(RQ_MS(1))), -ETIMEDOUT);
    assert_returns(rq_poll(*(int *)fd, POLLIN, rq_after(RQ_MS(1))), -ETIMEDOUT);
}

/* Closing a copy of the descriptor would drop it. */
static void a_wait_keeps_the_programs_lock_on_a_terminal(void)
{
    struct channel channel = open_channel(TERMINAL);
    struct flock lock = {.l_type = F_WRLCK};
    assert_ok(fcntl(channel.in, F_SETLK, &lock));
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, wait_in_vain, &channel.in);
    wait_in_vain(&channel.in);
    assert_ok(fcntl(channel.in, F_OFD_GETLK, &lock));
    assert_int_equal(lock.l_type, F_WRLCK);
    destroy(queue);
}

static void read_number(void *number)
{
    int fd = (int)*(uint64_t *)number;
    assert_returns(rq_read(fd, number, sizeof(uint64_t), RQ_FOREVER), sizeof(uint64_t));
}

static void promise_10_an_eventfd_that_returns_to_its_number_does_not_get_anothers_read(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    int first = eventfd(0, EFD_NONBLOCK), second = eventfd(0, EFD_NONBLOCK), fd = dup(first);
    uint64_t number = (uint64_t)fd;
    struct reading reading;
    fibers = QUEUE(.fibers = true);
    marker = new_queue(NULL);
    start_reading(&reading, fd);
    write_word(first);
    drain(fibers);

    assert_returns(dup2(second, fd), fd);
    post(fibers, read_number, &number);
    WAIT_UNTIL(!rq_queue_count(fibers));
    run_on(marker, do_nothing, NULL);
    assert_returns(dup2(first, fd), fd);
    assert_ok(eventfd_write(first, 111));
    assert_ok(eventfd_write(second, 222));
    destroy(fibers);
    destroy(marker);
    assert_int_equal(number, 222);
}

static void a_forked_child_keeps_no_file_for_its_parents_waits(void)
{
    struct channel channel = open_channel(UNIX);
    struct reading reading = {.fd = channel.out};
    struct user_thread reader;
    int before = open_descriptors(), status;
    start_waiter(&reader, read_word, &reading);
    pid_t child = fork();
    if (!child)
        _exit(open_descriptors() != before);
    assert_returns(waitpid(child, &status, 0), child);
    assert_ok(status);
    write_word(channel.in);
    join_thread(&reader);
}

enum {
    SHARERS = 8,
    RECORDS = 500,
    RECORD = 64
};

static int shared_file;
static _Atomic int records_read;

static void write_records(void *unused)
{
    (void)unused;
    for (int i = 0; i < RECORDS; i++) /* a past deadline tries once */
        assert_returns(rq_write(shared_file, (char[RECORD]){0}, RECORD, 0), RECORD);
    assert_ok(rq_fsync(shared_file, 0));
}

static void read_records(void *unused)
{
    (void)unused;
    while (rq_read(shared_file, (char[RECORD]){0}, RECORD, 0) == RECORD)
        records_read++;
}

static void promise_10_fibers_share_a_files_position(void)
{
    char name[] = "/tmp/ringq-io-XXXXXX";
    shared_file = mkstemp(name);
    assert_ok(unlink(name));
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = SHARERS);
    for (int i = 0; i < SHARERS; i++)
        post(queue, write_records, NULL);
    drain(queue);
    assert_returns(lseek(shared_file, 0, SEEK_END), (int64_t)SHARERS * RECORDS * RECORD);
    assert_ok(lseek(shared_file, 0, SEEK_SET));
    for (int i = 0; i < SHARERS; i++)
        post(queue, read_records, NULL);
    destroy(queue);
    assert_int_equal(records_read, SHARERS * RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_9_waiting_fibers_take_few_descriptors),
        ringq_test(promise_10_a_call_in_a_crowd_never_reads_the_numbers_next_owner),
        ringq_test(promise_10_a_call_in_a_crowd_keeps_its_file_on_io_uring),
        ringq_test(a_close_after_a_wait_takes_effect_at_once),
        ringq_test(calls_go_on_when_no_descriptor_is_free),
        ringq_test(a_wait_keeps_the_programs_lock_on_a_terminal),
        ringq_test(promise_10_an_eventfd_that_returns_to_its_number_does_not_get_anothers_read),
        ringq_test(a_forked_child_keeps_no_file_for_its_parents_waits),
        ringq_test(promise_10_fibers_share_a_files_position),
    };
    return RUN_TESTS(tests);
}
