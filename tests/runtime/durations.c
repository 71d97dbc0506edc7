/* durations.c - RQ_US(), RQ_MS() and RQ_SEC() with every kind of number. durations.cpp compiles
 * the same as C++. */
#include "support/support.h"

#include <assert.h>
#include <math.h>
#include <ringq/clock.h>

#ifdef __cplusplus
#define CHECK(duration, ns) static_assert((duration) == (ns), #duration)
#else /* C allows floating point in a static initializer, but not in a static assertion */
#define CHECK(duration, ns)                        \
    do {                                           \
        static const uint64_t constant = duration; \
        assert_int_equal(constant, ns);            \
    } while (0)
#endif

static_assert(RQ_MS(3) == 3000000, "an integer gives an integer constant");
static_assert(RQ_US(UINT64_MAX / 1000) == UINT64_MAX / 1000 * 1000, "that is exact to the last");
static_assert(RQ_US(UINT64_MAX / 1000 + 1) == RQ_FOREVER, "and then saturates");
static_assert(RQ_SEC(RQ_FOREVER) == RQ_FOREVER, "for ever stays so");
static_assert(RQ_SEC(0) == 0 && RQ_SEC(-1) == 1 && RQ_SEC(INT64_MIN) == 1, "only 0 gives 0");

static void fractions_count(void **state)
{
    (void)state;
    CHECK(RQ_SEC(0.5), 500000000);
    CHECK(RQ_SEC(1.9), 1900000000);
    CHECK(RQ_SEC(0.25F), 250000000);
    CHECK(RQ_MS(2.5L), 2500000);
    CHECK(RQ_US(0.0016), 2);
    CHECK(RQ_US(1.9999), 2000);
    CHECK(RQ_SEC(1.0 / 3), 333333333);
}

static void no_number_but_zero_means_no_limit(void **state)
{
    (void)state;
    CHECK(RQ_SEC(0.0), 0);
    CHECK(RQ_SEC(-0.0), 0);
    CHECK(RQ_US(1e-30), 1);
    CHECK(RQ_SEC(-0.5), 1);
    CHECK(RQ_SEC(-INFINITY), 1);
    CHECK(RQ_SEC(NAN), 1);
}

static void large_numbers_saturate(void **state)
{
    (void)state;
    CHECK(RQ_SEC(18446744073.5), UINT64_C(18446744073500000000));
    CHECK(RQ_SEC(18446744073.75), RQ_FOREVER);
    CHECK(RQ_US(1e30), RQ_FOREVER);
    CHECK(RQ_MS(INFINITY), RQ_FOREVER);
}

static void variables_of_any_type_give_the_same(void **state)
{
    (void)state;
    for (int eighths = -80; eighths <= 800; eighths += 3) {
        int whole = eighths / 8;
        uint64_t ns = eighths < 0 ? 1 : (uint64_t)eighths * 125000;
        assert_int_equal(RQ_MS(eighths / 8.0), ns);
        assert_int_equal(RQ_MS((float)eighths / 8), ns);
        assert_int_equal(RQ_US(eighths * 125), ns);
        assert_int_equal(RQ_SEC((int8_t)whole), RQ_SEC((double)whole));
        assert_int_equal(RQ_SEC((uint8_t)whole), (uint8_t)whole * UINT64_C(1000000000));
        assert_int_equal(RQ_US((unsigned)whole), (unsigned)whole * UINT64_C(1000));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fractions_count),
        cmocka_unit_test(no_number_but_zero_means_no_limit),
        cmocka_unit_test(large_numbers_saturate),
        cmocka_unit_test(variables_of_any_type_give_the_same),
    };
    return RUN_TESTS(tests);
}
