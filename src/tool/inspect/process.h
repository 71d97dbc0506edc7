/* process.h - a live process as a target. */
#ifndef RQ_TOOL_INSPECT_PROCESS_H
#define RQ_TOOL_INSPECT_PROCESS_H

/* Return: NULL, with the cause logged. */
struct target *process_open(int pid);

#endif
