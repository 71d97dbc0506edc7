/* error.h - records why a call failed, for rq_last_error(). */
#ifndef RQ_BASE_ERROR_H
#define RQ_BASE_ERROR_H

#include <ringq/log.h>

void rq_set_error(const char *cause);
void rq_set_errorf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Both give -@code. The first keeps only a pointer, so it suits failures that happen in bulk. */
#define rq_fail(code, cause) (rq_set_error(cause), -(code))
#define rq_failf(code, ...) (rq_set_errorf(__VA_ARGS__), -(code))

enum {
    RQ_ERROR_SIZE = 192
};

/* For a fiber that takes its latest failure along to another thread. */
struct rq_saved_error {
    const char *literal; /* or NULL */
    char text[RQ_ERROR_SIZE];
};

void rq_save_error(struct rq_saved_error *saved);
void rq_restore_error(const struct rq_saved_error *saved);

/* What an errno value means. */
const char *rq_errno_text(int code);

#endif
