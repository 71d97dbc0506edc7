// graphs.h over oneTBB. Each call is the fastest of those tried: parallel_invoke beats a
// task_group, a flow graph beats task_group::set_task_order, and the static partitioner beats the
// other two.
#include "graphs/graphs.h"

#include <deque>
#include <oneapi/tbb.h>
#include <vector>

namespace
{
using message = tbb::flow::continue_msg;
using node = tbb::flow::continue_node<message>;

struct dependence_graph {
    tbb::flow::graph flow;
    std::deque<node> nodes;
    std::vector<node *> sources;
};

dependence_graph *graph; // never destroyed, which spares oneTBB that time
} // namespace

// A node counts only the messages that come after its edges, so none starts before all are made.
void tasks_enter(void (*root)(void *), void *arg)
{
    graph = new dependence_graph;
    root(arg);
    for (node *source : graph->sources)
        source->try_put({});
    graph->flow.wait_for_all();
}

void tasks_fork(void (*fn)(void *), void *first, void *second)
{
    tbb::parallel_invoke([=] { fn(second); }, [=] { fn(first); });
}

void tasks_add(void (*fn)(void *), void *arg, datum *first, datum *second, datum *result)
{
    node &task = graph->nodes.emplace_back(graph->flow, [=](message) { fn(arg); });
    bool is_source = true;
    for (void *writer :
         {first->writer, second == first ? nullptr : second->writer, result->writer}) {
        if (writer) {
            make_edge(*static_cast<node *>(writer), task);
            is_source = false;
        }
    }
    if (is_source)
        graph->sources.push_back(&task);
    result->writer = &task;
}

void tasks_loop(size_t rounds, size_t length, void (*body)(size_t, size_t, void *), void *arg)
{
    using range = tbb::blocked_range<size_t>;
    for (size_t i = 0; i < rounds; i++)
        tbb::parallel_for(
            range(0, length), [=](const range &part) { body(part.begin(), part.end(), arg); },
            tbb::static_partitioner());
}
