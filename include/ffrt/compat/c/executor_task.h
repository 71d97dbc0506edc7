/* The short path by which FFRT's own programs include this header. */
#include <ffrt/executor_task.h>
