/* job_ids.c - UUIDs: their form, their text, and that none repeats. */
#include "job_fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char example_text[] = "00ff10a9-9b2c-4d3e-8f40-5a6b7c8d9e0f";
static const rq_job_id example = {{0x00, 0xff, 0x10, 0xa9, 0x9b, 0x2c, 0x4d, 0x3e, 0x8f, 0x40, 0x5a,
                                   0x6b, 0x7c, 0x8d, 0x9e, 0x0f}};

static void an_id_is_written_in_lower_case_and_read_as_people_type_it(void)
{
    char text[RQ_JOB_ID_TEXT_SIZE];
    assert_string_equal(rq_job_id_format(example, text), example_text);
    const char *typed[] = {example_text, " \t00FF10A9-9b2C-4D3E-8F40-5A6B7C8D9E0F \r\n"};
    for (size_t i = 0; i < COUNT(typed); i++) {
        rq_job_id id;
        assert_ok(rq_job_id_parse(typed[i], &id));
        assert_memory_equal(&id, &example, sizeof id);
    }
}

static void any_other_text_is_refused(void)
{
    char text[RQ_JOB_ID_TEXT_SIZE];
    rq_job_id id = example;
    for (size_t at = 0; at < strlen(example_text); at++) {
        for (int c = 0; c < 256; c++) {
            memcpy(text, example_text, sizeof text);
            bool fits = c && strchr(text[at] == '-' ? "-" : "0123456789abcdefABCDEF", c);
            text[at] = (char)c;
            assert_returns(rq_job_id_parse(text, &id), fits ? 0 : -EINVAL);
        }
    }
    assert_refused(rq_job_id_parse("00ff10a9-9b2c-4d3e-8f40-5a6b7c8d9e0f 0", &id), -EINVAL,
                   "the end at offset 37");
    assert_memory_equal(&id, &(rq_job_id){0}, sizeof id);
    assert_refused(rq_job_id_parse(NULL, &id), -EINVAL, "NULL");
}

enum {
    EACH = 300
};

static void submit_many(void *ids)
{
    for (int i = 0; i < EACH; i++)
        ((rq_job_id *)ids)[i] = JOB(STEP(succeed));
}

static void submit_to_another_dispatcher(void *ids)
{
    DISPATCHER(.concurrency = 1);
    submit_many(ids);
    destroy_dispatcher();
}

static void submit_in_child(void *ids)
{
    assert_refused(TRY_JOB(STEP(succeed)), -ESTALE, "forked");
    assert_returns(rq_job_wait(dispatcher, example, NULL, 0), -ESTALE);
    assert_returns(rq_dispatcher_destroy(dispatcher), -ESTALE);
    rq_dispatcher *inherited = dispatcher;
    submit_to_another_dispatcher(ids);
    dispatcher = inherited; /* a child cannot free it, so a leak check must still reach it */
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(rq_job_id));
}

static void assert_distinct_uuids(rq_job_id *ids, size_t count)
{
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(ids[i].bytes[6] >> 4, 4);
        assert_int_equal(ids[i].bytes[8] >> 6, 2);
        assert_true(i == 0 || compare_ids(&ids[i - 1], &ids[i]));
    }
}

static void ids_differ_across_threads_and_dispatchers(void)
{
    static rq_job_id ids[4 * EACH];
    struct user_thread threads[3];
    submit_to_another_dispatcher(ids);
    DISPATCHER(.concurrency = 2);
    assert_int_equal(status_of(ids[0]).state, RQ_JOB_UNKNOWN);
    for (size_t i = 0; i < COUNT(threads); i++)
        start_thread(&threads[i], submit_many, &ids[(i + 1) * EACH]);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
    destroy_dispatcher();
    assert_distinct_uuids(ids, COUNT(ids));
}

static void ids_differ_across_forks(void)
{
    skip_under_tsan("it cannot start threads in the child of a process that has some");
    rq_job_id *ids = mmap(NULL, sizeof *ids * 3 * EACH, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(ids != MAP_FAILED);
    CONFIGURE(.cpus = 1);
    DISPATCHER(.concurrency = 1);
    end_of(JOB(STEP(succeed)));
    run_in_child(submit_in_child, ids);
    run_in_child(submit_in_child, ids + EACH);
    submit_many(ids + 2 * EACH);
    destroy_dispatcher();
    assert_distinct_uuids(ids, 3 * EACH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(an_id_is_written_in_lower_case_and_read_as_people_type_it),
        ringq_test(any_other_text_is_refused),
        ringq_test(ids_differ_across_threads_and_dispatchers),
        ringq_test(ids_differ_across_forks),
    };
    return RUN_TESTS(tests);
}
