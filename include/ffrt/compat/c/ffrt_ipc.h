/* The short path by which FFRT's own programs include this header. */
#include <ffrt/ffrt_ipc.h>
