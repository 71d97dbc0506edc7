/* protocol.h - what the program, the helper and the worker processes say to each other.
 *
 *   program --a byte, with descriptors------------> helper --fork--> worker
 *   program <--rq_notice: started, ended----------- helper           on the worker's control socket
 *   program --rq_request--> worker --reply.h--> program              on the worker's data socket
 *
 * All three are copies of one process, so structs and function pointers cross as they are. */
#ifndef RQ_BATCH_ISOLATION_PROTOCOL_H
#define RQ_BATCH_ISOLATION_PROTOCOL_H

#include "base/compiler.h"

#include <ringq/batch.h>

/* A request for a worker is one byte, with these descriptors. */
enum rq_spawn_fd {
    RQ_FD_CONTROL, /* the helper's. A byte says "look at the slot", and the end "kill the worker".
                    */
    RQ_FD_DATA,
    RQ_FD_OUTPUT,
    RQ_FD_STOP, /* readable once the batch's units are stopped */
    RQ_FD_DIRECTORY,
    RQ_FD_INPUT, /* left out if the program has no standard input */
    RQ_SPAWN_FDS
};

/* Why the helper killed a worker. */
enum rq_verdict {
    RQ_NOT_KILLED,
    RQ_OUT_OF_TIME,
    RQ_OUT_OF_MEMORY,
    RQ_PRIVILEGE_GIVEN_UP
};

struct rq_notice {
    int error, pid, slot;     /* of the start */
    int wait_status, verdict; /* of the end */
};

/* How the helper learns of a unit with limits, in memory that no worker has. While units follow
 * each other with no earlier deadline, that takes no system call.
 *
 *   UNWATCHED --program, which then sends a byte--> the time at which the unit began
 *       ^                                              |  ^             |
 *     helper                                   program v  | program     v helper
 *       +--------------------------------------------- IDLE           KILLED
 *
 * Each arrow is one read-modify-write, so a unit either ends or is killed, and never its successor.
 */
struct rq_slot {
    RQ_OWN_LINE _Atomic uint64_t state;
    /* .state publishes these. They are UINT64_MAX for no limit. */
    _Atomic uint64_t deadline, most_memory;
};

enum {
    RQ_SLOT_UNWATCHED,
    RQ_SLOT_IDLE,
    RQ_SLOT_KILLED
};

enum rq_request_kind {
    RQ_SET_UP, /* comes first, with a struct rq_set_up */
    RQ_RUN,    /* with the unit's arguments */
    RQ_TEAR_DOWN
};

struct rq_request {
    uint64_t ticket; /* for the reply */
    uint64_t index;
    rq_unit_fn fn;
    uint64_t size; /* of what follows */
    int kind, is_stopped, nice, io_priority;
};

/* Three blocks follow it: the identities of the batch's creator and of the units, and the context.
 */
struct rq_set_up {
    int (*set_up)(void **state, void *context);
    void (*tear_down)(void *state, void *context);
    void *context;
    uint64_t deadline; /* of the batch's scope */
    uint32_t qos, nice_flags;
    uint64_t creator_size, identity_size, context_size;
};

#endif
