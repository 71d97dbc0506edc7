/* faults.h - makes calls of the library fail. The linker sends them here; see meson.build. */
#ifndef TESTS_FAULTS_FAULTS_H
#define TESTS_FAULTS_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

enum fault {
    FAULT_ALLOCATION,
    FAULT_MAPPING,
    FAULT_THREAD,
    FAULT_DESCRIPTOR,
    FAULT_RING,
    FAULT_FULL_RING, /* io_uring_enter() has no room for a request or a completion */
    FAULT_INTERRUPTION,
    FAULTS
};

/* Fail the @nth call of this kind, counted from 1, and all others for @spell_ns after it. */
void fault_arrange(enum fault kind, unsigned nth, uint64_t spell_ns);
bool fault_has_struck(void);

#endif
