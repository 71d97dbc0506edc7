/* env.h - settings from the environment. Spaces, line ends and a pair of quotes around a value do
 * not count, since files of settings often leave them in. Nor does the letter case of words. A
 * blank value is no value, and set-user-id programs have none.
 * Each call leaves *out alone if there is no value, and returns 0 or -EINVAL. */
#ifndef RQ_BASE_ENV_H
#define RQ_BASE_ENV_H

#include <stdbool.h>
#include <stdint.h>

enum {
    RQ_ENV_SIZE = 4096 /* of the longest value, with its terminator */
};

struct rq_env_choice {
    const char *words; /* in lower case, with spaces between them */
    int value;
};

/* @choices ends with NULL words; @expected lists them for the error message. */
int rq_env_choice(const char *variable, const struct rq_env_choice *choices, const char *expected,
                  int *out);

/* "on" or "off", or another word for either. */
int rq_env_switch(const char *variable, bool *out);

/* A file's name. A word for "off" is no value, and one for "on" is refused. */
int rq_env_path(const char *variable, char out[RQ_ENV_SIZE]);

/* Numbers with units, such as "1.5 s" or "1m30s". A time of zero, or a word for "off", gives
 * RQ_FOREVER. A word for "on" is no value. */
int rq_env_limit(const char *variable, uint64_t *out);

#endif
