/* stacks.h - finds the frames of a target's tasks. */
#ifndef RQ_TOOL_INSPECT_STACKS_H
#define RQ_TOOL_INSPECT_STACKS_H

#include "tool/inspect/tasks.h"

/* With @may_stop, it stops a thread whose stack it cannot unwind in any other way. */
struct stacks *stacks_new(struct target *target, bool may_stop);
void stacks_free(struct stacks *stacks);

/* Return: frames that last as long as @stacks; or NULL if the task would not keep still. */
const struct rq_frames *stacks_unwind(struct stacks *stacks, const struct task *task);

#endif
