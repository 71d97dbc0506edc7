// lambda.cpp - what ringq.hpp adds to a post: the same tiny task by rq_post() and as a lambda.
#include <ringq/ringq.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

constexpr size_t tasks = 1000000, runs = 15;

struct alignas(64) counter {
    size_t count;
};

template <typename Post>
static double ns_per_task(Post post)
{
    counter done{};
    rq::queue queue;
    uint64_t began = rq_now();
    for (size_t i = 0; i < tasks; i++)
        post(queue, &done);
    queue.drain();
    if (done.count != tasks)
        std::abort();
    return static_cast<double>(rq_now() - began) / tasks;
}

int main() // NOLINT(bugprone-exception-escape): a failure should end it
{
    std::array<std::array<double, runs>, 3> times{};
    for (size_t run = 0; run < runs; run++) {
        times[0][run] = ns_per_task([](rq::queue &queue, counter *done) {
            auto count = [](void *arg) { static_cast<counter *>(arg)->count++; };
            rq::check(rq_post(queue.get(), count, done));
        });
        times[1][run] = ns_per_task(
            [](rq::queue &queue, counter *done) { queue.post([done] { done->count++; }); });
        times[2][run] = ns_per_task([](rq::queue &queue, counter *done) {
            queue.post([done, step = size_t{1}] { done->count += step; });
        });
    }
    const char *names[] = {"rq_post()", "a lambda of one word", "a lambda of two words"};
    for (size_t i = 0; i < times.size(); i++) {
        std::sort(times[i].begin(), times[i].end());
        std::printf("%-22s %5.1f ns/task\n", names[i], times[i][runs / 2]);
    }
}
