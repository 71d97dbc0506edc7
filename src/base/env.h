/* env.h - settings from the environment. Letter case and surrounding spaces do not matter; a
 * blank value is no value; set-user-id programs have none.
 * Each call leaves *out alone if there is no value, and returns 0 or -EINVAL. */
#ifndef RQ_BASE_ENV_H
#define RQ_BASE_ENV_H

#include <stdint.h>

struct rq_env_choice {
    const char *word;
    int value;
};

/* @choices ends with a NULL word; @expected lists them for the error message. */
int rq_env_choice(const char *variable, const struct rq_env_choice *choices, const char *expected,
                  int *out);

/* Return: the value as it is, or NULL. */
const char *rq_env_text(const char *variable);

/* A positive number and a unit, such as "1.5 s"; or "off" or "0", which give RQ_FOREVER. */
int rq_env_limit(const char *variable, uint64_t *out);

#endif
