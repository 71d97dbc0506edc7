/* support.h - everything that a test program needs, cmocka included. For C and C++. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

#include "support/capture.h"
#include "support/child.h"
#include "support/gate.h"
#include "support/proc.h"
#include "support/random.h"
#include "support/suite.h"
#include "support/wait.h"

#ifdef __cplusplus
}
#endif

#endif
