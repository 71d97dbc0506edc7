/* filter.h - seccomp filters such as sandboxes install. They bind every thread, for good. */
#ifndef TESTS_FILTER_H
#define TESTS_FILTER_H

#include <seccomp.h>

/* @p action is such as SCMP_ACT_ERRNO(EPERM). Return: 0 or a negative errno. */
int filter_call(int system_call, uint32_t action);
int filter_io_uring(uint32_t action);

#endif
