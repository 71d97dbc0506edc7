/* memory.c - the allocator for tasks' arguments. */
#include "support/native.h"

#include <string.h>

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
        size_t size = rng_below(rng, rng_one_in(rng, 20) ? 10000 : 300);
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
        ringq_test(a_block_needs_no_runtime_and_outlives_its_thread),
        ringq_test(promise_8_an_impossible_size_gives_null),
    };
    return RUN_TESTS(tests);
}
