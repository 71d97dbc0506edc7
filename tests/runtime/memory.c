/* memory.c - the allocator for tasks' arguments. */
#include "support/native.h"

#include <string.h>
#include <sys/resource.h>

struct block {
    size_t size;
    unsigned char bytes[];
};

static void check_and_free(void *arg)
{
    struct block *block = arg;
    for (size_t i = 0; i < block->size; i++)
        if (block->bytes[i] != (unsigned char)block->size)
            give_up("byte %zu of a block of %zu was overwritten", i, block->size);
    rq_free(block);
}

static void allocate_for_tasks(void *rng)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    for (int i = 0; i < 5000; i++) {
        size_t size = rng_below(rng, rng_one_in(rng, 20) ? 512U << rng_below(rng, 11) : 300);
        struct block *block = rq_alloc(sizeof *block + size);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % 16, 0);
        block->size = size;
        memset(block->bytes, (unsigned char)size, size);
        post(queue, check_and_free, block);
    }
    destroy(queue);
}

static void blocks_are_aligned_separate_and_freed_on_any_thread(void)
{
    struct rng rng = rng_seeded(), others = rng_split(&rng);
    struct user_thread other;
    start_thread(&other, allocate_for_tasks, &others);
    allocate_for_tasks(&rng);
    join_thread(&other);
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void a_freed_block_of_any_size_is_reused_with_its_pages(void)
{
    skip_under_asan("it has its own allocator");
    skip_under_tsan("shadow memory is resident too");
    for (size_t power = 16; power <= 16 << 20; power *= 2) {
        for (size_t size = power; size <= power + 1; size++) {
            long before = 0;
            for (int round = 0; round < 100; round++) {
                before = round == 10 ? page_faults() : before;
                volatile char *block = rq_alloc(size);
                block[0] = block[size - 1] = 1;
                rq_free((void *)block);
            }
            assert_in_range(page_faults() - before, 0, 20);
        }
    }
}

static void promise_7_blocks_of_every_size_go_back_after_a_burst(void)
{
    skip_under_asan("it has its own allocator");
    skip_under_tsan("shadow memory is resident too");
    static void *blocks[4096];
    rq_queue *queue = QUEUE(.concurrency = 2);
    run_on(queue, do_nothing, NULL);
    size_t before = process_bytes("VmRSS"), count = 0;
    for (size_t size = 5000; size < 8 << 20; size *= 2)
        for (size_t total = 0; total < 4 << 20; total += size)
            blocks[count++] = memset(rq_alloc(size), 1, size);
    assert_true(process_bytes("VmRSS") > before + (40 << 20));
    while (count)
        post(queue, rq_free, blocks[--count]);
    WAIT_UNTIL(process_bytes("VmRSS") < before + (3 << 20));
    destroy(queue);
}

static void allocate_greeting(void *greeting)
{
    *(char **)greeting = rq_alloc(sizeof "hello");
    memcpy(*(char **)greeting, "hello", sizeof "hello");
}

static void a_block_needs_no_runtime_and_outlives_its_thread(void)
{
    char *greeting;
    struct user_thread thread;
    start_thread(&thread, allocate_greeting, &greeting);
    join_thread(&thread);
    assert_string_equal(greeting, "hello");
    assert_int_equal(threads_named("rq-").count, 0);
    rq_free(greeting);
    rq_free(NULL);
}

static void promise_8_an_impossible_size_gives_null(void)
{
    skip_under_asan("its allocator aborts on such a size");
    for (volatile size_t size = SIZE_MAX; size > SIZE_MAX - 8192; size -= 63)
        assert_null(rq_alloc(size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(blocks_are_aligned_separate_and_freed_on_any_thread),
        ringq_test(a_freed_block_of_any_size_is_reused_with_its_pages),
        ringq_test(promise_7_blocks_of_every_size_go_back_after_a_burst),
        ringq_test(a_block_needs_no_runtime_and_outlives_its_thread),
        ringq_test(promise_8_an_impossible_size_gives_null),
    };
    return RUN_TESTS(tests);
}
