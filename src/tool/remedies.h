/* remedies.h - what holds the runtime back, and the settings that lift it. */
#ifndef RQ_TOOL_REMEDIES_H
#define RQ_TOOL_REMEDIES_H

#include <ringq/status.h>

/* Where a setting is made. */
enum place {
    SYSTEMD,
    CONTAINER,
    HOST,
    PLACES
};

struct limit {
    const char *topic;
    char cause[RQ_STATUS_NOTE_SIZE];
    char remedies[PLACES][RQ_STATUS_NOTE_SIZE]; /* "" where nothing helps */
};

struct limits {
    int count;
    struct limit list[12]; /* at least one for each topic */
};

struct limits find_limits(const rq_status *status);

#endif
