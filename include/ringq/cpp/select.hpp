// A wait for the first of several things; see rq_select().
#ifndef RINGQ_CPP_SELECT_HPP
#define RINGQ_CPP_SELECT_HPP

#include <ringq/cpp/channel.hpp>
#include <ringq/cpp/future.hpp>

#include <array>

namespace rq
{

namespace internal
{

// A case gives its C form, is told if that has succeeded, and ends before any handler is called.
template <typename T, typename F>
struct receive_case {
    rq_channel *channel;
    F handler;
    parcel<T> item;

    rq_case begin() { return {RQ_CASE_RECEIVE, 0, channel, item.bytes(), nullptr, 0, 0}; }
    void happen(int returned)
    {
        if (returned)
            handler(result<T>(status(returned)));
        else
            handler(result<T>(std::in_place, item.open()));
    }
    void succeed() {}
    void end() {}
};

template <typename T, typename F>
struct send_case {
    rq_channel *channel;
    T &value;
    F handler;
    std::optional<parcel<T>> own_item;
    std::optional<parcel<T>> *item; // the same for all cases that offer this value

    rq_case begin()
    {
        void *bytes = (*item ? **item : item->emplace(std::move(value))).bytes();
        return {RQ_CASE_SEND, 0, channel, bytes, nullptr, 0, 0};
    }
    void happen(int returned) { handler(status(returned)); }
    void succeed() { item->reset(); }
    void end()
    {
        if (auto unsent = std::exchange(*item, std::nullopt))
            unsent->give_back(value);
    }
};

// A value can be moved from only once, so it goes into the item of the last case that offers it.
template <typename Case, typename Other>
void share_item(Case & /*one*/, Other & /*other*/)
{
}

template <typename T, typename F, typename G>
void share_item(send_case<T, F> &one, send_case<T, G> &other)
{
    if (std::addressof(one.value) == std::addressof(other.value))
        one.item = &other.own_item;
}

template <typename Case, typename... Cases>
void find_item(Case &one, Cases &...all)
{
    (share_item(one, all), ...);
}

template <typename F>
struct plain_case {
    rq_case awaited;
    F handler;

    rq_case begin() { return awaited; }
    void happen(int returned) { handler(returned); }
    void succeed() {}
    void end() {}
};

} // namespace internal

/// handler(rq::result<T>) gets the item, or std::errc::broken_pipe.
template <typename T, typename F>
auto on_receive(const channel<T> &from, F handler)
{
    return internal::receive_case<T, F>{from.get(), std::move(handler), {}};
}

/// handler(rq::status). @p value is moved from only if it is sent. Several cases may offer it.
template <typename T, typename F>
auto on_send(const channel<T> &to, T &value, F handler)
{
    return internal::send_case<T, F>{to.get(), value, std::move(handler), {}, nullptr};
}

/// handler(int) gets the events that hold, or -EBADF.
template <typename F>
auto on_poll(int fd, int events, F handler)
{
    return internal::plain_case<F>{{RQ_CASE_POLL, 0, nullptr, nullptr, nullptr, fd, events},
                                   std::move(handler)};
}

/// handler() may call get() on the future without waiting.
template <typename T, typename F>
auto on_done(const future<T> &awaited, F handler)
{
    auto call = [handler = std::move(handler)](int /*returned*/) mutable { handler(); };
    return internal::plain_case<decltype(call)>{
        {RQ_CASE_TASK, 0, nullptr, nullptr, awaited.task(), 0, 0}, std::move(call)};
}

/// Make exactly one of @p cases happen, and call its handler. Return: failure if none has.
template <typename... Cases>
status select(deadline until, Cases... cases)
{
    std::array<rq_case, sizeof...(Cases)> all{};
    (internal::find_item(cases, cases...), ...);
    try {
        all = {cases.begin()...};
    } catch (...) {
        (cases.end(), ...);
        throw;
    }
    int chosen = rq_select(all.data(), all.size(), until), index = 0;
    int returned = chosen < 0 ? chosen : all[static_cast<size_t>(chosen)].result;
    ((index++ == chosen && returned >= 0 ? cases.succeed() : void()), ...);
    (cases.end(), ...);
    index = 0;
    ((index++ == chosen ? cases.happen(returned) : void()), ...);
    return status(chosen);
}

} // namespace rq

#endif
