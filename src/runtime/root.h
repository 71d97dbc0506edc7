/* root.h - makes the runtime's state known to a reader outside the process. */
#ifndef RQ_RUNTIME_ROOT_H
#define RQ_RUNTIME_ROOT_H

/* Once, as the library is loaded. */
void rq_root_publish(void);

#endif
