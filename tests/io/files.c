/* files.c - file calls hold no worker, take few threads, and carry their class's priority. */
#include "support/backend.h"
#include "support/channel.h"
#include "support/fibers.h"
#include "support/filter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BLOCK = 4096,
    BLOCKS = 64,
    CROWD = 3 * RQ_FILE_THREADS_MAX
};

static struct hold disk;
static _Atomic int latest_flusher;
static int shared_fd;

/* The library calls this in place of the C library's, so a test decides how slow its disk is. */
int fdatasync(int fd) /* NOLINT(readability-inconsistent-*): the C library reserves its names */
{
    latest_flusher = gettid();
    hold_blocked(&disk);
    return (int)syscall(SYS_fdatasync, fd);
}

/* Likewise these two, which hold a call between its last check of the number and its transfer. */
static struct hold last_instant;
static _Atomic bool holds_last_instant;

/* NOLINTNEXTLINE(readability-inconsistent-*) */
int statx(int fd, const char *path, int flags, unsigned mask, struct statx *status)
{
    char name[16] = "";
    int result = (int)syscall(SYS_statx, fd, path, flags, mask, status);
    if (holds_last_instant && !prctl(PR_GET_NAME, name) && !strcmp(name, "rq-direct"))
        hold_blocked(&last_instant);
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-*) */
ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t size)
{
    if (holds_last_instant && size)
        hold_blocked(&last_instant);
    return syscall(SYS_sendfile, out_fd, in_fd, offset, size);
}

static int new_file(void)
{
    char name[] = "/tmp/ringq-files-XXXXXX";
    int fd = mkstemp(name);
    assert_ok(unlink(name));
    return fd;
}

static int patterned_file(void)
{
    static unsigned char bytes[BLOCKS * BLOCK];
    int fd = new_file();
    fill_pattern(bytes, sizeof bytes, 0);
    assert_returns(pwrite(fd, bytes, sizeof bytes, 0), sizeof bytes);
    assert_ok(fsync(fd));
    return fd;
}

static void open_direct_file(void)
{
    shared_fd = patterned_file();
    if (fcntl(shared_fd, F_SETFL, O_DIRECT))
        skip_with("on this file system: ", "there is no O_DIRECT");
}

static void flush(void *unused)
{
    (void)unused;
    assert_ok(rq_fdatasync(shared_fd, RQ_FOREVER));
}

/* Return: once every file thread of the default class is in a flush, a queue with room for more. */
static rq_queue *stall_disk(int callers)
{
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2 * CROWD, .watchdog_ns = RQ_FOREVER);
    shared_fd = new_file();
    for (int i = 0; i < callers; i++)
        post(queue, flush, NULL);
    gate_wait_count(&disk.started, RQ_FILE_THREADS_MAX);
    return queue;
}

static void a_stalled_disk_holds_no_worker_and_few_threads(void)
{
    CONFIGURE(.max_threads = 1);
    rq_queue *queue = stall_disk(CROWD);
    run_on(queue, do_nothing, NULL); /* so all before it have made their call */
    assert_returns(threads_named("rq-file").count, RQ_FILE_THREADS_MAX);
    assert_returns(gate_count(&disk.started), RQ_FILE_THREADS_MAX);
    release_and_destroy(&disk, queue);
    assert_returns(gate_count(&disk.started), CROWD);
    assert_ok(rq_stop(patiently()));
    WAIT_UNTIL(!threads_named("rq-").count);
}

struct attempt {
    int fd;
    uint64_t deadline;
    int result;
    struct gate began;
};

static void try_flush(void *arg)
{
    struct attempt *attempt = arg;
    gate_open(&attempt->began);
    attempt->result = rq_fdatasync(attempt->fd, attempt->deadline);
}

/* With one worker, the call is in line once a later task has run. */
static rq_task *line_up(rq_queue *queue, struct attempt *attempt)
{
    *attempt = (struct attempt){.fd = new_file(), .deadline = RQ_FOREVER};
    rq_task *task = submit(queue, try_flush, attempt, NULL);
    gate_wait(&attempt->began);
    run_on(queue, do_nothing, NULL);
    return task;
}

static void a_call_in_line_ends_with_its_deadline_stop_or_file(void)
{
    CONFIGURE(.max_threads = 1);
    rq_queue *queue = stall_disk(RQ_FILE_THREADS_MAX);
    struct attempt attempt = {.fd = shared_fd, .deadline = rq_after(RQ_MS(2))};
    run_on(queue, try_flush, &attempt);
    assert_returns(attempt.result, -ETIMEDOUT);

    rq_task *task = line_up(queue, &attempt);
    (void)rq_task_cancel(task);
    outcome(task);
    assert_returns(attempt.result, -ECANCELED);

    task = line_up(queue, &attempt);
    assert_ok(rq_close(attempt.fd));
    outcome(task);
    assert_returns(attempt.result, -EBADF);

    task = line_up(queue, &attempt);
    assert_returns(dup2(shared_fd, attempt.fd), attempt.fd);
    gate_open(&disk.release);
    outcome(task);
    assert_returns(attempt.result, -EBADF);
    destroy(queue);
    assert_returns(gate_count(&disk.started), RQ_FILE_THREADS_MAX);
}

static void assert_same_priority(int tid, int other)
{
    assert_int_not_equal(tid, other);
    assert_returns(thread_nice(tid), thread_nice(other));
    assert_returns(syscall(SYS_ioprio_get, 1, tid), syscall(SYS_ioprio_get, 1, other));
}

static void flush_and_compare(void *unused)
{
    (void)unused;
    flush(NULL);
    assert_same_priority(latest_flusher, gettid());
}

static void a_file_thread_has_the_priority_of_its_class(void)
{
    shared_fd = new_file();
    gate_open(&disk.release);
    for (rq_qos qos = RQ_QOS_DEFAULT; qos >= RQ_QOS_UTILITY; qos--) {
        rq_queue *queue = QUEUE(.fibers = true, .qos = qos);
        run_on(queue, flush_and_compare, NULL);
        destroy(queue);
    }
}

static void flush_often(void *unused)
{
    (void)unused;
    for (int i = 0; i < 500; i++)
        assert_ok(rq_fsync(shared_fd, 0));
}

static void a_past_deadline_tries_once_while_calls_are_fewer_than_threads(void)
{
    const int callers = 8;
    shared_fd = memfd_create("flushed", MFD_CLOEXEC);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = callers);
    for (int i = 0; i < callers; i++)
        post(queue, flush_often, NULL);
    drain(queue);
    assert_in_range(threads_named("rq-file").count, 0, callers);
    destroy(queue);
}

static void flush_with_no_thread(void *unused)
{
    (void)unused;
    assert_ok(filter_call(SCMP_SYS(clone3), SCMP_ACT_ERRNO(EAGAIN)));
    assert_ok(filter_call(SCMP_SYS(clone), SCMP_ACT_ERRNO(EAGAIN)));
    flush(NULL);
    assert_returns(latest_flusher, gettid());
}

static void with_no_thread_to_be_had_the_caller_makes_the_call(void)
{
    skip_under_qemu_user("it has no seccomp");
    skip_under_asan("its leak check needs a thread");
    shared_fd = new_file();
    gate_open(&disk.release);
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, flush_with_no_thread, NULL);
    destroy(queue);
}

static void read_random_ranges(void *rng)
{
    static unsigned char bytes[BLOCKS * BLOCK];
    for (int i = 0; i < 40; i++) {
        /* The cache holds a random part of the file, so a read may begin in it and leave it. */
        assert_ok(posix_fadvise(shared_fd, (off_t)rng_below(rng, BLOCKS) * BLOCK, 0,
                                POSIX_FADV_DONTNEED));
        size_t at = rng_below(rng, sizeof bytes), size = 1 + rng_below(rng, sizeof bytes);
        size_t there = size < sizeof bytes - at ? size : sizeof bytes - at;
        assert_returns(lseek(shared_fd, (off_t)at, SEEK_SET), at);
        memset(bytes, 0, size);
        assert_returns(i % 2 ? rq_read(shared_fd, bytes, size, 0)
                             : rq_pread(shared_fd, bytes, size, (int64_t)at, 0),
                       there);
        assert_pattern(bytes, there, at);
        assert_returns(lseek(shared_fd, 0, SEEK_CUR), i % 2 ? at + there : at);
    }
}

static void a_read_is_whole_whatever_part_is_cached(void)
{
    struct rng rng = rng_seeded();
    shared_fd = patterned_file();
    assert_ok(posix_fadvise(shared_fd, 0, 0, POSIX_FADV_RANDOM));
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, read_random_ranges, &rng);
    destroy(queue);
}

/* Copy a block of the pattern to the same place in the file's second half, and read it back. */
static void copy_block(void *arg)
{
    int64_t at = (intptr_t)arg % BLOCKS * BLOCK, copy = at + (int64_t)BLOCKS * BLOCK;
    unsigned char *bytes = aligned_alloc(BLOCK, BLOCK);
    assert_returns(rq_pread(shared_fd, bytes, BLOCK, at, RQ_FOREVER), BLOCK);
    assert_returns(rq_pwrite(shared_fd, bytes, BLOCK, copy, RQ_FOREVER), BLOCK);
    memset(bytes, 0, BLOCK);
    assert_returns(rq_pread(shared_fd, bytes, BLOCK, copy, RQ_FOREVER), BLOCK);
    assert_pattern(bytes, BLOCK, (size_t)at);
    free(bytes);
}

static void copy_blocks(rq_queue *queue, int count)
{
    for (intptr_t i = 0; i < count; i++)
        post(queue, copy_block, (void *)i); /* NOLINT(performance-no-int-to-ptr) */
    drain(queue);
}

static void compare_direct_reads(void *unused)
{
    (void)unused;
    static const int64_t end = (int64_t)2 * BLOCKS * BLOCK, offsets[] = {0, 1, end - BLOCK, end};
    const size_t size = (size_t)2 * BLOCK;
    void *bytes = aligned_alloc(BLOCK, size);
    for (size_t i = 0; i < COUNT(offsets); i++) {
        ssize_t right = pread(shared_fd, bytes, size, offsets[i]);
        right = right < 0 ? -errno : right;
        assert_returns(rq_pread(shared_fd, bytes, size, offsets[i], 0), right);
    }
    free(bytes);
}

static void direct_transfers_match_the_system_calls(void)
{
    open_direct_file();
    int descriptors = open_descriptors();
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 300); /* more than a ring holds */
    copy_blocks(queue, 300);
    run_on(queue, compare_direct_reads, NULL);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_returns(open_descriptors(), descriptors);
    WAIT_UNTIL(!threads_named("rq-").count);
}

/* The ring's thread ends after a quiet second, which a starved fiber might miss. */
static void read_and_compare_priority(void *unused)
{
    (void)unused;
    static _Alignas(BLOCK) unsigned char bytes[BLOCK];
    long nice = 0, priority = -1;
    while (priority < 0) {
        assert_returns(rq_pread(shared_fd, bytes, BLOCK, 0, RQ_FOREVER), BLOCK);
        assert_returns(threads_named("rq-file").count, 0);
        int tid = threads_named("rq-direct").tids[0];
        nice = getpriority(PRIO_PROCESS, (id_t)tid);
        priority = tid ? syscall(SYS_ioprio_get, 1, tid) : -1;
    }
    assert_returns(nice, thread_nice(gettid()));
    assert_returns(priority, syscall(SYS_ioprio_get, 1, 0));
}

static void direct_reads_use_a_ring_at_the_priority_of_their_class(void)
{
    require_io_uring();
    open_direct_file();
    rq_queue *queue = QUEUE(.fibers = true, .qos = RQ_QOS_UTILITY);
    run_on(queue, read_and_compare_priority, NULL);
    destroy(queue);
}

static void direct_transfers_outlast_a_filter_that_comes_late(void)
{
    require_io_uring();
    open_direct_file();
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = BLOCKS);
    copy_blocks(queue, BLOCKS);
    for (int i = 0; i < BLOCKS; i++)
        post(queue, copy_block, NULL);
    assert_ok(filter_io_uring(SCMP_ACT_ERRNO(EPERM)));
    copy_blocks(queue, BLOCKS);
    destroy(queue);
}

static void copy_in_child(void *unused)
{
    (void)unused;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = BLOCKS);
    copy_blocks(queue, BLOCKS);
    run_on(queue, flush, NULL);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
}

static void a_forked_child_has_file_threads_of_its_own(void)
{
    skip_under_tsan("a child of a process with threads can start none");
    skip_under_asan("its allocator may be locked in the child");
    open_direct_file();
    gate_open(&disk.release);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = BLOCKS);
    copy_blocks(queue, BLOCKS);
    run_on(queue, flush, NULL);
    run_in_child(copy_in_child, NULL);
    copy_blocks(queue, BLOCKS);
    destroy(queue);
}

static struct channel wire;

static void send_from_position(void *unused)
{
    (void)unused;
    const int64_t size = (int64_t)BLOCKS * BLOCK;
    int64_t offset = size;
    assert_returns(lseek(shared_fd, 5, SEEK_SET), 5);
    assert_returns(rq_sendfile(wire.in, shared_fd, NULL, 7, patiently()), 7);
    assert_returns(rq_sendfile(wire.in, shared_fd, NULL, SIZE_MAX / 2, patiently()), size - 12);
    assert_returns(lseek(shared_fd, 0, SEEK_CUR), size);
    assert_returns(rq_sendfile(wire.in, shared_fd, &offset, 1, patiently()), 0);
    assert_returns(rq_sendfile(wire.in, -1, &offset, 1, patiently()), -EBADF);
    assert_returns(rq_sendfile(wire.in, shared_fd, &(int64_t){-1}, 1, patiently()), -EINVAL);
}

static void sendfile_goes_from_the_position_to_the_end_of_an_uncached_file(void)
{
    static unsigned char bytes[BLOCKS * BLOCK - 5];
    rq_queue *queue = QUEUE(.fibers = true);
    shared_fd = patterned_file();
    for (int i = 0; i < 2 * (PIPE + 1); i++) {
        wire = open_channel(i / 2);
        if (i % 2)
            set_nonblocking(wire.in);
        assert_ok(posix_fadvise(shared_fd, 0, 0, POSIX_FADV_DONTNEED));
        post(queue, send_from_position, NULL);
        for (size_t got = 0; got < sizeof bytes;) {
            ssize_t count = read(wire.out, bytes + got, sizeof bytes - got);
            assert_true(count > 0);
            got += (size_t)count;
        }
        assert_pattern(bytes, sizeof bytes, 5);
        drain(queue);
        assert_returns(!!(fcntl(wire.in, F_GETFL) & O_NONBLOCK), i % 2);
        close_channel(wire);
    }
    destroy(queue);
}

static void sendfile_ends_at_its_deadline_with_what_it_has_sent(void)
{
    int file = patterned_file();
    for (int is_nonblocking = 0; is_nonblocking < 2; is_nonblocking++) {
        int64_t offset = 0, total = 0;
        ssize_t count;
        wire = open_channel(UNIX);
        assert_ok(setsockopt(wire.in, SOL_SOCKET, SO_SNDBUF, &(int){BLOCK}, sizeof(int)));
        if (is_nonblocking)
            set_nonblocking(wire.in);
        while ((count = rq_sendfile(wire.in, file, &offset, (size_t)BLOCKS * BLOCK,
                                    rq_after(RQ_MS(2)))) > 0)
            total += count;
        assert_returns(count, -ETIMEDOUT);
        assert_true(total > 0);
        assert_returns(offset, total);
        static unsigned char bytes[BLOCKS * BLOCK];
        assert_returns(recv(wire.out, bytes, sizeof bytes, MSG_DONTWAIT), total);
        assert_pattern(bytes, (size_t)total, 0);
        close_channel(wire);
    }
}

static void close_shared_file(void *unused)
{
    (void)unused;
    assert_ok(rq_close(shared_fd));
}

/* If the number were free by then, the transfer could go to the next file that is opened. */
static void assert_rq_close_waits_for(rq_fn transfer)
{
    struct user_thread closer;
    rq_queue *queue = QUEUE(.fibers = true, .watchdog_ns = RQ_FOREVER);
    holds_last_instant = true;
    post(queue, transfer, NULL);
    gate_wait(&last_instant.started);
    start_thread(&closer, close_shared_file, NULL);
    WAIT_UNTIL(rq_poll(shared_fd, POLLIN, 0) == -EBADF);
    int flags = fcntl(shared_fd, F_GETFD);
    release_and_destroy(&last_instant, queue);
    join_thread(&closer);
    assert_ok(flags);
}

static void write_block(void *unused)
{
    (void)unused;
    static _Alignas(BLOCK) unsigned char bytes[BLOCK];
    ssize_t count = rq_pwrite(shared_fd, bytes, BLOCK, 0, RQ_FOREVER);
    assert_true(count == BLOCK || count == -EBADF); /* the ring may hand it on to a thread */
}

static void rq_close_waits_for_a_direct_write_that_the_kernel_has_yet_to_get(void)
{
    require_io_uring();
    open_direct_file();
    assert_rq_close_waits_for(write_block);
}

static void send_byte(void *unused)
{
    (void)unused;
    assert_returns(rq_sendfile(wire.in, shared_fd, &(int64_t){0}, 1, RQ_FOREVER), 1);
}

static void rq_close_waits_for_a_piece_that_sendfile_has_begun(void)
{
    shared_fd = patterned_file();
    wire = open_channel(UNIX);
    set_nonblocking(wire.in);
    assert_rq_close_waits_for(send_byte);
}

static void send_all(void *count)
{
    *(ssize_t *)count =
        rq_sendfile(wire.in, shared_fd, &(int64_t){0}, (size_t)BLOCKS * BLOCK, RQ_FOREVER);
    assert_ok(shutdown(wire.in, SHUT_WR));
}

static void sendfile_ends_after_rq_close_even_if_its_file_is_opened_again(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    int copy = patterned_file();
    shared_fd = fcntl(copy, F_DUPFD, 200); /* ringq's own descriptors take the lowest numbers */
    for (int is_nonblocking = 0; is_nonblocking < 2; is_nonblocking++) {
        static unsigned char bytes[BLOCKS * BLOCK];
        ssize_t sent;
        wire = open_channel(UNIX);
        assert_ok(setsockopt(wire.in, SOL_SOCKET, SO_SNDBUF, &(int){BLOCK}, sizeof(int)));
        if (is_nonblocking)
            set_nonblocking(wire.in);
        post(queue, send_all, &sent);
        assert_returns(rq_poll(wire.out, POLLIN, patiently()), POLLIN);
        assert_ok(rq_close(shared_fd));
        assert_returns(dup2(copy, shared_fd), shared_fd);
        ssize_t got = rq_recv(wire.out, bytes, sizeof bytes, MSG_WAITALL, patiently());
        drain(queue);
        assert_returns(got, sent);
        assert_in_range(sent, 1, sizeof bytes - 1);
        close_channel(wire);
    }
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_stalled_disk_holds_no_worker_and_few_threads),
        ringq_test(a_call_in_line_ends_with_its_deadline_stop_or_file),
        ringq_test(a_past_deadline_tries_once_while_calls_are_fewer_than_threads),
        ringq_test(a_file_thread_has_the_priority_of_its_class),
        ringq_test(with_no_thread_to_be_had_the_caller_makes_the_call),
        ringq_test(a_read_is_whole_whatever_part_is_cached),
        ringq_test(direct_transfers_match_the_system_calls),
        ringq_test(direct_reads_use_a_ring_at_the_priority_of_their_class),
        ringq_test(direct_transfers_outlast_a_filter_that_comes_late),
        ringq_test(a_forked_child_has_file_threads_of_its_own),
        ringq_test(sendfile_goes_from_the_position_to_the_end_of_an_uncached_file),
        ringq_test(sendfile_ends_at_its_deadline_with_what_it_has_sent),
        ringq_test(rq_close_waits_for_a_direct_write_that_the_kernel_has_yet_to_get),
        ringq_test(rq_close_waits_for_a_piece_that_sendfile_has_begun),
        ringq_test(sendfile_ends_after_rq_close_even_if_its_file_is_opened_again),
    };
    return RUN_TESTS(tests);
}
