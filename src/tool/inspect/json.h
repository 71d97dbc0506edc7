/* json.h - prints a dump as JSON: a beginning, its entries, and an end. */
#ifndef RQ_TOOL_INSPECT_JSON_H
#define RQ_TOOL_INSPECT_JSON_H

#include "tool/inspect/entry.h"

void json_begin(int pid, const rq_snapshot *snapshot);
void json_entry(const struct entry *entry, const struct task *task, bool is_first);
void json_end(void);

#endif
