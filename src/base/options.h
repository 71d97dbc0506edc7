/* options.h - takes in options: structs that cross the ABI with their size, and their values. */
#ifndef RQ_BASE_OPTIONS_H
#define RQ_BASE_OPTIONS_H

#include "base/compiler.h"

int rq_options_convert(void *ours, size_t our_size, const void *theirs, size_t their_size);

/* Point *@options at a struct of the library's own size: the caller's if it is one, else @copy.
 * Return: 0, or -E2BIG if a field that the library lacks is set. */
#define rq_options_read(options, size, copy)                                   \
    (rq_likely(*(options) && (size) == sizeof *(copy)) ? 0 : __extension__({   \
        int err_ = rq_options_convert(copy, sizeof *(copy), *(options), size); \
        *(options) = (copy);                                                   \
        err_;                                                                  \
    }))

/* Fill the caller's struct, with zero for the fields that the library lacks. */
void rq_results_write(void *theirs, size_t their_size, const void *ours, size_t our_size);

/* Check an option that must be 0 to @most. Return: 0 or -EINVAL. */
int rq_check_range(const char *option, int value, int most);

/* Check a name, which may be NULL. Return: its length, or -ENAMETOOLONG. */
int rq_name_length(const char *name);

#endif
