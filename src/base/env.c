/* env.c - parses settings. It avoids libc's locale-dependent parsers: "1.5" and "OFF" must mean
 * the same in every program. */
#include "base/env.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/error.h"
#include "base/text.h"

#include <stdlib.h>

static const char *value_of(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *rq_skip_spaces(value) ? rq_skip_spaces(value) : NULL;
}

const char *rq_env_text(const char *variable)
{
    return value_of(variable) ? secure_getenv(variable) : NULL;
}

static bool is_word(const char *text, const char *word)
{
    for (; *word; text++, word++)
        if (*word != (*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text))
            return false;
    return !*rq_skip_spaces(text);
}

static int refuse(const char *variable, const char *value, const char *expected)
{
    return rq_failf(EINVAL, "%s is \"%.40s\", but must be %s", variable, value, expected);
}

int rq_env_choice(const char *variable, const struct rq_env_choice *choices, const char *expected,
                  int *out)
{
    const char *value = value_of(variable);
    if (!value)
        return 0;
    for (; choices->word; choices++) {
        if (is_word(value, choices->word)) {
            *out = choices->value;
            return 0;
        }
    }
    return refuse(variable, value, expected);
}

static double read_decimal(const char **text)
{
    double digits = 0, divisor = 1;
    for (bool fraction = false;; ++*text) {
        if (**text == '.' && !fraction) {
            fraction = true;
        } else if (**text >= '0' && **text <= '9') {
            digits = digits * 10 + (**text - '0');
            divisor *= fraction ? 10 : 1;
        } else {
            return digits / divisor;
        }
    }
}

int rq_env_limit(const char *variable, uint64_t *out)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},    {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"ms", 1e6}, {"s", 1e9},
                 {"sec", 1e9}, {"m", 6e10}, {"min", 6e10},      {"h", 36e11}};

    const char *value = value_of(variable);
    if (!value)
        return 0;
    if (is_word(value, "off") || is_word(value, "0")) {
        *out = RQ_FOREVER;
        return 0;
    }
    const char *rest = value;
    double number = read_decimal(&rest);
    for (size_t i = 0; i < RQ_COUNT(units); i++) {
        double ns = number * units[i].ns + 0.5;
        if (ns >= 1 && is_word(rq_skip_spaces(rest), units[i].name)) {
            *out = ns < (double)RQ_FOREVER ? (uint64_t)ns : RQ_FOREVER;
            return 0;
        }
    }
    return refuse(variable, value, "\"off\" or a time with a unit (ns, us, ms, s, min, h)");
}
