/* adapter.h over the FFRT C face's `_f` calls, which take a function and its argument. */
#include <ffrt/ffrt.h>

#define submit ffrt_queue_submit_f
#define submit_with_handle ffrt_queue_submit_h_f

#include "adapters/ffrt_common.h"
