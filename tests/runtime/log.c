/* log.c - the lines that rq_log() writes. */
#include "support/native.h"

static const char *logged(const char *text)
{
    capture_begin();
    rq_log("%s", text);
    return capture_end();
}

static void a_line_is_formatted_and_signed(void)
{
    capture_begin();
    rq_log("%d of %s", 3, "caf\xc3\xa9 \xf0\x9f\x8d\xb5");
    assert_string_equal(capture_end(), "ringq: 3 of caf\xc3\xa9 \xf0\x9f\x8d\xb5\n");
}

static void control_characters_and_invalid_utf8_are_escaped(void)
{
    assert_string_equal(logged("a\nb\r\x1b\x7f"), "ringq: a\\x0ab\\x0d\\x1b\\x7f\n");
    assert_string_equal(logged("\xc2\x9b"), "ringq: \\xc2\\x9b\n");          /* a C1 control */
    assert_string_equal(logged("\xc0\x8a"), "ringq: \\xc0\\x8a\n");          /* overlong */
    assert_string_equal(logged("\xed\xa0\x80"), "ringq: \\xed\\xa0\\x80\n"); /* a surrogate */
    assert_string_equal(logged("\xe2\x82"), "ringq: \\xe2\\x82\n");          /* cut short */
}

static void any_text_of_any_length_makes_exactly_one_line(void)
{
    static char text[10000];
    struct rng rng = rng_seeded();
    for (int round = 0; round < 200; round++) {
        size_t length = rng_below(&rng, sizeof text);
        for (size_t i = 0; i < length; i++)
            text[i] = (char)(1 + rng_below(&rng, 255));
        text[length] = '\0';
        const char *line = logged(text);
        for (; (unsigned char)*line >= ' '; line++)
            continue;
        assert_string_equal(line, "\n");
    }
}

static void ordinary_use_logs_nothing(void)
{
    capture_begin();
    rq_queue *queue = new_queue(NULL);
    run_on(queue, do_nothing, NULL);
    assert_returns(rq_post(queue, NULL, NULL), -EINVAL);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_string_equal(capture_end(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_line_is_formatted_and_signed),
        ringq_test(control_characters_and_invalid_utf8_are_escaped),
        ringq_test(any_text_of_any_length_makes_exactly_one_line),
        ringq_test(ordinary_use_logs_nothing),
    };
    return RUN_TESTS(tests);
}
