/* root.c - fills in the object from which `ringq dump` and `ringq top` find everything else. */
#include "runtime/root.h"

#include "runtime/layout.h"
#include "sched/monitor/reporter.h"

/* It has an initializer so that it lies in a mapping of the file, where the reader looks. Nothing
 * in the process reads it, so only `used` keeps the stores. */
__attribute__((used)) static struct rq_root_object root = {.magic = RQ_ROOT_MAGIC,
                                                           .version = RINGQ_VERSION};

void rq_root_publish(void)
{
    root.layout = rq_layout_stamp();
    root.runtime = &rq_runtime;
    root.ticker = &rq_ticker;
    root.classes = rq_classes;
    root.overdue = &rq_overdue_tasks;
    root.registry = rq_registry_locate();
    root.totals = rq_totals_locate();
    root.self = &root;
}
