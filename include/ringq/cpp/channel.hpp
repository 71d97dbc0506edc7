// Typed channels; see channel.h.
#ifndef RINGQ_CPP_CHANNEL_HPP
#define RINGQ_CPP_CHANNEL_HPP

#include <ringq/cpp/closure.hpp>

namespace rq
{

namespace internal
{

// The bytes that a C channel copies for a T: the T itself, or else a pointer to one.
template <typename T>
class parcel
{
    struct box : allocated {
        T value;
    };

public:
    static constexpr bool is_plain = std::is_trivially_copyable_v<T> && sizeof(T) <= 256;
    static constexpr size_t size = is_plain ? sizeof(T) : sizeof(void *);

    parcel() noexcept = default;
    explicit parcel(T &&value)
    {
        if constexpr (is_plain)
            new (bytes_) T(std::move(value));
        else
            new (bytes_) box *(new box{{}, std::move(value)});
    }

    void *bytes() noexcept { return bytes_; }

    // Exactly one of these two ends an item.
    T open()
    {
        if constexpr (is_plain)
            return std::move(*std::launder(reinterpret_cast<T *>(bytes_)));
        else
            return std::move(box_at(bytes_)->value);
    }
    static void drop(void *bytes, void * /*context*/) noexcept
    {
        if constexpr (!is_plain)
            box_at(bytes);
    }

    // A send has failed. What cannot be assigned, such as a lambda, is destroyed instead.
    void give_back(T &value)
    {
        if constexpr (std::is_move_assignable_v<T>)
            value = open();
        else
            drop(bytes_, nullptr);
    }

private:
    static std::unique_ptr<box> box_at(void *bytes) noexcept
    {
        box *pointer = nullptr;
        std::memcpy(&pointer, bytes, sizeof(void *));
        return std::unique_ptr<box>(pointer);
    }

    alignas(T) alignas(void *) unsigned char bytes_[size]{};
};

// Freeing it under a waiter is not possible, so the waits are ended first.
inline void end_channel(rq_channel *channel) noexcept
{
    if (channel)
        rq_channel_close(channel);
    rq_channel_destroy(channel);
}

} // namespace internal

/// T must be movable. The destructor destroys the items that are left.
template <typename T>
class channel : public internal::owner<rq_channel, internal::end_channel>
{
    using parcel = internal::parcel<T>;

public:
    /// With no capacity, each send waits for its receiver.
    explicit channel(size_t capacity = 0)
    {
        rq_channel_opts opts{};
        opts.item_size = parcel::size;
        opts.capacity = capacity;
        opts.on_drop = parcel::is_plain ? nullptr : parcel::drop;
        check(rq_channel_create(out(), &opts));
    }

    /// After a failure @p value is still the caller's.
    status send(T &&value, deadline until = {}) const
    {
        parcel item(std::move(value));
        status sent(rq_channel_send(get(), item.bytes(), until));
        if (!sent)
            item.give_back(value); // NOLINT(bugprone-use-after-move)
        return sent;
    }
    status send(const T &value, deadline until = {}) const { return send(T(value), until); }

    result<T> receive(deadline until = {}) const
    {
        parcel item;
        status received(rq_channel_receive(get(), item.bytes(), until));
        return received ? result<T>(std::in_place, item.open()) : result<T>(received);
    }

    void close() const { check(rq_channel_close(get())); }
};

} // namespace rq

#endif
