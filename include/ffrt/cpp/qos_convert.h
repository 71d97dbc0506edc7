/* FFRT's questions to OpenHarmony's kernel. On Linux they give -1, and leave @p level alone. */
#ifndef RINGQ_FFRT_CPP_QOS_CONVERT_H
#define RINGQ_FFRT_CPP_QOS_CONVERT_H

#include <ffrt/type_def.h>

namespace ffrt
{

int GetStaticQos(qos &level);
int GetDynamicQos(qos &level);

} // namespace ffrt

#endif
