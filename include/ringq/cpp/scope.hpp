// Scopes; see scope.h.
#ifndef RINGQ_CPP_SCOPE_HPP
#define RINGQ_CPP_SCOPE_HPP

#include <ringq/cpp/closure.hpp>

namespace rq
{

/// The destructor cancels its work and waits for it. So work may use whatever was declared before
/// the scope, even if an exception leaves the block.
class scope : public internal::owner<rq_scope, rq_scope_destroy>
{
public:
    explicit scope(const rq_scope_opts &opts = {}) { check(rq_scope_create(out(), &opts)); }
    explicit scope(deadline until, rq_scope_opts opts = {})
    {
        opts.deadline_ns = until;
        check(rq_scope_create(out(), &opts));
    }

    /// Call @p body here and now, inside the scope. Its value or exception comes out.
    template <typename F>
    internal::result_of<F> run(F &&body) const
    {
        internal::outcome<internal::result_of<F>> outcome;
        auto capture = [&] { outcome.capture(body); };
        auto call = [](void *arg) noexcept { (*static_cast<decltype(capture) *>(arg))(); };
        check(rq_scope_run(get(), call, &capture));
        return outcome.take();
    }

    void cancel() const { check(rq_scope_cancel(get())); }
    void wait() const { check(rq_scope_wait(get(), RQ_FOREVER)); }
    status wait(deadline until) const noexcept { return status(rq_scope_wait(get(), until)); }
};

} // namespace rq

#endif
