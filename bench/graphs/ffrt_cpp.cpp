// graphs.h over the FFRT C++ face.
#include "graphs/graphs.h"

#include <ffrt/ffrt.h>

void tasks_enter(void (*root)(void *), void *arg)
{
    ffrt::submit([=] {
        root(arg);
        ffrt::wait();
    });
    ffrt::wait();
}

void tasks_fork(void (*fn)(void *), void *first, void *second)
{
    ffrt::submit([=] { fn(second); });
    ffrt::submit([=] { fn(first); });
    ffrt::wait();
}

void tasks_add(void (*fn)(void *), void *arg, datum *first, datum *second, datum *result)
{
    ffrt::submit([=] { fn(arg); }, {first, second}, {result});
}
