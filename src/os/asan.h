/* asan.h - what AddressSanitizer must be told of stacks. A program may be built with it although
 * ringq is not, so these are weak: each is NULL unless the process has the sanitizer. */
#ifndef RQ_OS_ASAN_H
#define RQ_OS_ASAN_H

#include <stddef.h>

#define RQ_IF_PRESENT __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-*) */
RQ_IF_PRESENT void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom,
                                                  size_t size);
RQ_IF_PRESENT void __sanitizer_finish_switch_fiber(void *fake_stack, const void **left_bottom,
                                                   size_t *left_size);
RQ_IF_PRESENT void __asan_unpoison_memory_region(const volatile void *start, size_t size);
RQ_IF_PRESENT void __lsan_register_root_region(const void *start, size_t size);
RQ_IF_PRESENT void __lsan_unregister_root_region(const void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-*) */

#endif
