/* env.c - parses settings. It avoids libc's locale-dependent parsers: "1.5" and "OFF" must mean
 * the same in every program. */
#include "base/env.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/error.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define ON_WORDS "on true yes enable enabled"
#define OFF_WORDS "off false no disable disabled none never 0"
#define SPACES " \t\n\v\f\r"
#define DIGITS "0123456789"

struct span {
    const char *start;
    size_t length;
};

static struct span trim(const char *start, size_t length)
{
    for (; length && strchr(SPACES, *start); length--)
        start++;
    while (length && strchr(SPACES, start[length - 1]))
        length--;
    return (struct span){start, length};
}

static int read_value(const char *variable, char value[RQ_ENV_SIZE])
{
    const char *raw = secure_getenv(variable);
    struct span text = raw ? trim(raw, strlen(raw)) : (struct span){"", 0};
    if (text.length >= 2 && strchr("\"'", *text.start) &&
        text.start[text.length - 1] == *text.start)
        text = trim(text.start + 1, text.length - 2);
    *value = '\0';
    if (text.length >= RQ_ENV_SIZE)
        return rq_failf(EINVAL, "%s is longer than %d bytes", variable, RQ_ENV_SIZE - 1);
    memcpy(value, text.start, text.length);
    value[text.length] = '\0';
    return 0;
}

/* @words are in lower case, with spaces between them. */
static bool span_is_one_of(struct span text, const char *words)
{
    char word[16];
    if (!text.length || text.length >= sizeof word)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.start[i];
        word[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    word[text.length] = '\0';
    return rq_has_word(words, " ", word);
}

static bool is_one_of(const char *value, const char *words)
{
    return span_is_one_of((struct span){value, strlen(value)}, words);
}

static int refuse(const char *variable, const char *value, const char *expected)
{
    return rq_failf(EINVAL, "%s is \"%.40s\", but must be %s", variable, value, expected);
}

int rq_env_choice(const char *variable, const struct rq_env_choice *choices, const char *expected,
                  int *out)
{
    char value[RQ_ENV_SIZE];
    int err = read_value(variable, value);
    if (err || !*value)
        return err;
    for (; choices->words; choices++) {
        if (is_one_of(value, choices->words)) {
            *out = choices->value;
            return 0;
        }
    }
    return refuse(variable, value, expected);
}

int rq_env_switch(const char *variable, bool *out)
{
    static const struct rq_env_choice choices[] = {
        {ON_WORDS " 1", true}, {OFF_WORDS, false}, {NULL, 0}};
    int is_on = *out;
    int err = rq_env_choice(variable, choices, "\"on\" or \"off\"", &is_on);
    *out = is_on;
    return err;
}

int rq_env_path(const char *variable, char out[RQ_ENV_SIZE])
{
    char value[RQ_ENV_SIZE];
    int err = read_value(variable, value);
    if (err || !*value || is_one_of(value, OFF_WORDS))
        return err;
    if (is_one_of(value, ON_WORDS " 1"))
        return refuse(variable, value, "\"off\" or the name of a file, such as \"trace.json\"");
    memcpy(out, value, strlen(value) + 1);
    return 0;
}

/* Return: whether there was a digit. */
static bool read_decimal(const char **text, double *number)
{
    size_t digits = 0;
    for (*number = 0; **text >= '0' && **text <= '9'; ++*text, digits++)
        *number = *number * 10 + (**text - '0');
    if (**text == '.') {
        double place = 1;
        for (++*text; **text >= '0' && **text <= '9'; ++*text, digits++)
            *number += (**text - '0') * (place /= 10);
    }
    return digits;
}

/* Return: its nanoseconds, or 0 if it is no unit. */
static double read_unit(const char **text)
{
    static const struct {
        const char *names;
        double ns;
    } units[] = {{"ns nsec nsecs nanosecond nanoseconds", 1},
                 {"us \xc2\xb5s \xce\xbcs usec usecs microsecond microseconds", 1e3},
                 {"ms msec msecs millisecond milliseconds", 1e6},
                 {"s sec secs second seconds", 1e9},
                 {"m min mins minute minutes", 6e10},
                 {"h hr hrs hour hours", 36e11},
                 {"d day days", 864e11}};
    struct span name = {*text, strcspn(*text, SPACES DIGITS)};
    *text += name.length;
    for (size_t i = 0; i < RQ_COUNT(units); i++)
        if (span_is_one_of(name, units[i].names))
            return units[i].ns;
    return 0;
}

int rq_env_limit(const char *variable, uint64_t *out)
{
    char value[RQ_ENV_SIZE];
    int err = read_value(variable, value);
    if (err || !*value || is_one_of(value, ON_WORDS))
        return err;
    double ns = 0;
    for (const char *rest = is_one_of(value, OFF_WORDS) ? "" : value; *rest;) {
        double number;
        bool has_number = read_decimal(&rest, &number);
        rest = rq_skip_spaces(rest);
        double unit = read_unit(&rest);
        if (!has_number || unit <= 0)
            return refuse(variable, value,
                          "\"off\" or a time with a unit (ns, us, ms, s, min, h, d)");
        ns += number * unit;
        rest = rq_skip_spaces(rest);
    }
    *out = ns > 0 ? RQ_US(ns / 1000) : RQ_FOREVER;
    return 0;
}
