/* capture.h - collects what the process writes to standard error. cmocka reports failures there
 * too, so assert after capture_end(); if the process aborts first, the text is passed on. */
#ifndef TESTS_CAPTURE_H
#define TESTS_CAPTURE_H

#include <stdbool.h>

void capture_begin(void);

/** Whether @p part has been written so far; for WAIT_UNTIL(). */
bool captured(const char *part);

/** Restore standard error. Return: the first 64 KiB written, valid until the next capture. */
const char *capture_end(void);

#endif
