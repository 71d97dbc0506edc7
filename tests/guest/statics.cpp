// statics.cpp - promise 9: queues in static objects, made before main() and destroyed after it.
#include "support/support.h"

#include <cstdlib>
#include <ffrt/ffrt.h>
#include <ringq/ringq.h>

namespace
{

struct service {
    rq_queue *queue = nullptr;
    gate runs{};

    service() noexcept
    {
        if (rq_queue_create(&queue, nullptr) || rq_post(queue, open_gate, &runs))
            give_up("%s", rq_last_error());
    }

    ~service()
    {
        if (rq_post(queue, open_gate, &runs) || rq_queue_destroy(queue) || gate_count(&runs) != 2)
            std::_Exit(EXIT_FAILURE);
    }
} native;

ffrt::queue face("static"); // NOLINT(cert-err58-cpp): being static is the point

void promise_9_static_queues_work_before_during_and_after_main(void **)
{
    gate_wait(&native.runs);
    static gate ran;
    face.submit([] { gate_open(&ran); });
    gate_wait(&ran);
    face.submit([] { std::abort(); }, ffrt::task_attr().delay(3600000000));
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(promise_9_static_queues_work_before_during_and_after_main),
    };
    return RUN_TESTS(tests);
}
