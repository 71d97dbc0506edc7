/* limits.c - the stress episodes under the kernel's own limits, and rings that really overflow. */
#include "stress/stress.h"
#include "support/native.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SIZE = 8,
    CROWD = 600 /* several times what a ring's queues hold */
};

static struct rng rng;
static struct gate may_play, has_played;

static void *play_each(void *unused)
{
    gate_wait(&may_play);
    for (size_t i = 0; i < episode_count; i++)
        play_alone(&episodes[i], &rng);
    gate_open(&has_played);
    return unused;
}

/* The limit comes and goes. The episodes have a thread, since a main stack could not grow. */
static void play_while_squeezed(int resource, rlim_t limit)
{
    skip_under_qemu_user("the emulator ignores some limits, and may hang under others");
    struct rlimit usual;
    pthread_t player;
    int descriptors = open_descriptors();
    rng = rng_seeded();
    episode_size = SIZE;
    shortages_are_arranged = true;
    configure_gently(&(rq_config){.cpus = 2});
    assert_ok(getrlimit(resource, &usual));
    assert_ok(pthread_create(&player, NULL, play_each, NULL));
    assert_ok(rq_log_set_sink(ignore_line, NULL));
    while (!gate_is_open(&has_played)) {
        assert_ok(setrlimit(resource, &(struct rlimit){limit, usual.rlim_max}));
        gate_open(&may_play);
        sleep_ms(3);
        assert_ok(setrlimit(resource, &usual));
        sleep_ms(2);
    }
    pthread_join(player, NULL);
    stop_runtime(descriptors);
}

static void promise_8_every_part_outlasts_a_lack_of_address_space(void)
{
    skip_under_asan("it aborts when address space runs out");
    skip_under_tsan("it aborts when address space runs out");
    play_while_squeezed(RLIMIT_AS, 0);
}

static void promise_8_every_part_outlasts_a_lack_of_descriptors(void)
{
    play_while_squeezed(RLIMIT_NOFILE, 3); /* poll() refuses more entries than this */
}

static void promise_8_every_part_outlasts_a_lack_of_threads(void)
{
    drop_privileges(); /* the limit does not bind root */
    play_while_squeezed(RLIMIT_NPROC, 0);
}

/* Some workers get a ring and some do not. */
static void promise_8_every_part_outlasts_a_lack_of_locked_memory(void)
{
    drop_privileges();
    play_while_squeezed(RLIMIT_MEMLOCK, 0);
}

static int file;

static void write_own_byte(void *mark)
{
    static atomic_int writers;
    int offset = writers++;
    assert_returns(rq_pwrite(file, "x", 1, offset, patiently()), 1);
    assert_ok(rq_fsync(file, patiently()));
    gate_open(mark);
}

static void the_file_transfers_of_a_crowd_all_complete(void)
{
    static struct gate written;
    CONFIGURE(.cpus = 1);
    file = memfd_create("crowd", MFD_CLOEXEC);
    rq_queue *queue = QUEUE(.concurrency = CROWD, .fibers = true);
    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < CROWD; i++)
        post(queue, write_own_byte, &written);
    destroy(queue);
    assert_int_equal(gate_count(&written), CROWD);

    char text[CROWD + 1] = "";
    assert_returns(pread(file, text, sizeof text, 0), CROWD);
    assert_int_equal(strspn(text, "x"), CROWD);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_8_every_part_outlasts_a_lack_of_address_space),
        ringq_test(promise_8_every_part_outlasts_a_lack_of_descriptors),
        ringq_test(promise_8_every_part_outlasts_a_lack_of_threads),
        ringq_test(promise_8_every_part_outlasts_a_lack_of_locked_memory),
        ringq_test(the_file_transfers_of_a_crowd_all_complete),
    };
    return RUN_TESTS(tests);
}
