/* logger.cpp - an asynchronous logger in FFRT's C++, which loses no line at shutdown */
#include <ffrt/ffrt.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

/* Callers append to a buffer, and a serial queue writes it out, many lines at a time. */
class async_log
{
public:
    explicit async_log(std::FILE *file) : file_(file) {}

    /* Destroying an FFRT queue cancels its waiting tasks, so they have to be waited for first. */
    ~async_log() { flush(); }

    /* Waits only if the writer has fallen far behind, which bounds the memory. */
    void write(const std::string &line)
    {
        std::unique_lock<ffrt::mutex> lock(mutex_);
        has_room_.wait(lock, [this] { return pending_.size() < most_pending; });
        if (pending_.empty())
            writer_.submit([this] { write_pending(); });
        pending_.append(line).push_back('\n');
    }

    /* Wait for every earlier line. Return: whether all of them were written. */
    bool flush()
    {
        bool written = false;
        writer_.wait(writer_.submit_h([&] { written = !std::ferror(file_); }));
        return written;
    }

private:
    static constexpr size_t most_pending = 64 << 10;

    void write_pending()
    {
        std::string lines;
        {
            std::lock_guard<ffrt::mutex> lock(mutex_);
            lines.swap(pending_);
            has_room_.notify_all();
        }
        std::fwrite(lines.data(), 1, lines.size(), file_);
        std::fflush(file_);
    }

    std::FILE *file_;
    ffrt::mutex mutex_;
    ffrt::condition_variable has_room_;
    std::string pending_; /* while it is not empty, a task is on its way to take it */
    ffrt::queue writer_{"log writer"};
};

int main(int argc, char **argv)
{
    char *end = nullptr;
    long lines = argc > 1 ? std::strtol(argv[1], &end, 10) : 3;
    if (argc > 2 || lines < 1 || (end && *end)) {
        std::fputs("usage: logger [LINES_PER_THREAD], a number above 0\n", stderr);
        return 2;
    }

    async_log log(stdout);
    std::thread threads[4];
    for (int id = 0; id < 4; id++)
        threads[id] = std::thread([&log, id, lines] {
            for (long line = 1; line <= lines; line++)
                log.write("thread " + std::to_string(id) + " line " + std::to_string(line));
        });
    for (std::thread &thread : threads)
        thread.join();

    if (log.flush())
        return 0;
    std::fputs("logger: some lines could not be written\n", stderr);
    return 1;
}
