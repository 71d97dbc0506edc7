/* dump.h - `ringq dump`. */
#ifndef RQ_TOOL_INSPECT_DUMP_H
#define RQ_TOOL_INSPECT_DUMP_H

#include <stdbool.h>

/* Print the dump of @core, or of process @pid if that is NULL.
 * Return: false if there is none or it is incomplete, with the cause logged. */
bool dump(int pid, const char *core, bool as_json);

#endif
