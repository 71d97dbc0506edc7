# shellcheck shell=bash
# Runs a redis-server of its own, on loopback and with a password. Source this file after build.sh.

# launch_redis: start it on redis_port with the data in redis_dir, and set redis_pid.
# Fails if it does not come up, as when the port is taken.
launch_redis() {
    : >"$redis_dir/log"
    # In a session of its own, Ctrl-C leaves it to workers that are finishing; it still dies with us.
    setsid setpriv --pdeathsig KILL redis-server "$redis_dir/config" --port "$redis_port" \
        >>"$redis_dir/log" 2>&1 </dev/null &
    redis_pid=$!
    until grep -q 'Ready to accept' "$redis_dir/log"; do
        kill -0 "$redis_pid" 2>/dev/null || return 1
        sleep 0.02
    done
}

# start_redis: on a free port. Sets redis_address. It and its data go when this shell ends.
start_redis() {
    need_packages redis-server
    redis_dir=$(mktemp -d)
    trap '{ jobs -p | xargs -r kill -KILL; wait; } 2>/dev/null; rm -rf "$redis_dir"' EXIT
    REDISCLI_AUTH=$(</proc/sys/kernel/random/uuid)
    export REDISCLI_AUTH
    # Each write reaches the file before its reply, so it survives a kill, if not a power cut.
    printf '%s\n' 'bind 127.0.0.1' "requirepass $REDISCLI_AUTH" "dir \"$redis_dir\"" 'save ""' \
        'appendonly yes' 'appendfsync no' 'auto-aof-rewrite-percentage 0' >"$redis_dir/config"
    for _ in {1..20}; do
        # Below the ports that the kernel hands out, so that it is still free for a restart.
        redis_port=$((20000 + RANDOM % 10000))
        redis_address=127.0.0.1:$redis_port
        launch_redis && return 0
    done
    cat "$redis_dir/log" >&2
    return 1
}

# with_redis PROGRAM ARGS...: run it with --redis and the address of a new server.
with_redis() {
    start_redis
    echo "Started Redis at $redis_address, with REDISCLI_AUTH=$REDISCLI_AUTH" >&2
    "$@" --redis "$redis_address" &
    local program=$!
    trap 'kill -TERM "$program" 2>/dev/null || true' TERM INT
    # A signal ends a wait early.
    while kill -0 "$program" 2>/dev/null; do
        wait "$program" || true
    done
    wait "$program"
}
