/* core.h - a core dump as a target. */
#ifndef RQ_TOOL_INSPECT_CORE_H
#define RQ_TOOL_INSPECT_CORE_H

/* Return: NULL, with the cause logged. */
struct target *core_open(const char *path);

#endif
