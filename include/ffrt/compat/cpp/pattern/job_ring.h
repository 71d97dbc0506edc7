/* The short path by which FFRT's own programs include this header. */
#include <ffrt/cpp/pattern/job_ring.h>
