/* shutdown.h - what src/runtime needs of spawned tasks. */
#ifndef RQ_GRAPH_SHUTDOWN_H
#define RQ_GRAPH_SHUTDOWN_H

/* A shutdown is dropping tasks: end the delays of spawned ones. */
void rq_spawn_hasten_delays(void);

/* In a forked child, before the classes are forgotten. */
void rq_graph_forget(void);

#endif
