-- For wrk. Each connection pauses between requests, so that the clients do not fill the CPUs.
function delay()
    return 1
end

-- One line: requests a second, errors, and the median, p99 and worst latency in microseconds.
function done(summary, latency)
    local e = summary.errors
    print(string.format("result %d %d %d %d %d", summary.requests * 1e6 / summary.duration,
        e.connect + e.read + e.write + e.status + e.timeout,
        latency:percentile(50), latency:percentile(99), latency.max))
end
