# shellcheck shell=bash
# The step of .ci/run that kills the example worker, and its Redis, amid 10,000 jobs.
# shellcheck source=scripts/lib/redis.sh
source "${root:?}/scripts/lib/redis.sh"

redis() {
    redis-cli -h 127.0.0.1 -p "$redis_port" --raw "$@"
}

# start_worker SLOT ARGS...: sets worker_pids[SLOT].
start_worker() {
    "${build_dir:?}/docs/examples/worker" --redis "$redis_address" --claim-ms 500 "${@:2}" \
        >>"$redis_dir/out" 2>>"$redis_dir/errors" &
    worker_pids[$1]=$!
}

# kill_outright PID: fails if it had already ended in some other way.
kill_outright() {
    local status=0
    kill -KILL "$1"
    wait "$1" 2>/dev/null || status=$?
    ((status == 128 + 9))
}

add_orders() {
    redis EVAL "for i = 1, $1 do redis.call('XADD', 'orders', '*', 'item', 'soup') end" 0 >/dev/null
}

orders_left_at_most() {
    [[ $(redis XLEN orders) =~ ^[0-9]+$ ]] && ((BASH_REMATCH[0] <= $1))
}

orders_held() {
    redis XPENDING orders workers | sed -n 1p
}

# A sign of life is the only use of XCLAIM.
has_shown_life() {
    [[ $(redis INFO commandstats) =~ cmdstat_xclaim:calls=([0-9]+) ]] && ((BASH_REMATCH[1] >= $1))
}

# Print how many orders have each kind of history. In a right one, each step runs at least once and
# is then recorded, and no step runs after its record.
audit_orders() {
    redis EVAL "
        local counts, lines = {}, {}
        for _, key in ipairs(redis.call('KEYS', 'orders:*')) do
            local state, result, history = unpack(redis.call('HMGET', key, 'state', 'result', 'history'))
            local events, last = {}, nil
            for event in (history or ''):gmatch('%S+') do
                if event ~= last then table.insert(events, event) end
                last = event
            end
            local kind = table.concat({state or 'unfinished', result or '-', unpack(events)}, ' ')
            counts[kind] = (counts[kind] or 0) + 1
        end
        for kind, count in pairs(counts) do table.insert(lines, count .. ' ' .. kind) end
        return lines" 0 | sort
}

kill_workers_at_random() {
    local round slot options=(--concurrency 16 --step-ms 3)
    for slot in 0 1 2; do
        start_worker "$slot" "${options[@]}"
    done
    for round in {1..33}; do
        add_orders 300
        await orders_left_at_most $((100 + RANDOM % 200))
        if ((round % 16)); then
            slot=$((RANDOM % 3))
            kill_outright "${worker_pids[slot]}"
            start_worker "$slot" "${options[@]}"
        else
            # No worker is replaced until those that saw the outage have finished every order.
            kill_outright "$redis_pid"
            await grep -q 'waiting for Redis' "$redis_dir/errors"
            launch_redis
            await orders_left_at_most 0
        fi
    done
    await orders_left_at_most 0
    for slot in 0 1 2; do
        await grep -q -- "-${worker_pids[slot]} takes orders" "$redis_dir/errors"
        kill -TERM "${worker_pids[slot]}"
    done
    for slot in 0 1 2; do
        wait "${worker_pids[slot]}"
    done
}

step_worker() {
    local worker_pids=()
    same 20 "$(scripts/run worker | grep -c ' completed$')"
    start_redis

    # A worker whose steps never end takes four orders and no more. The others will claim them.
    add_orders 100
    start_worker 0 --concurrency 4 --step-ms 3600000
    await has_shown_life 12
    same 4 "$(orders_held)"
    kill_outright "${worker_pids[0]}"

    redis XADD orders '*' colour red >/dev/null
    kill_workers_at_random
    same 0 "$(orders_held)"
    same "1 failed -
10000 completed paid for soup ran:0 recorded:0 ran:1 recorded:1 ran:2 recorded:2" "$(audit_orders)"
    grep -m 1 'Redis is back' "$redis_dir/errors"
    echo "Jobs that resumed after a recorded step:"
    grep -c 'resumes at step' "$redis_dir/out"
}
