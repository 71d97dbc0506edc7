# shellcheck shell=bash
# Starts and stops the example server. Source this file after build.sh.

# prepare_server: build it, and make server_dir. The server and that go when this shell ends.
prepare_server() {
    build docs/examples/server
    server_dir=$(mktemp -d)
    trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$server_dir"' EXIT
}

# await COMMAND...: try it until it succeeds, for at most 30 s.
await() {
    local give_up=$((SECONDS + 30))
    until "$@"; do
        if ((SECONDS > give_up)); then
            echo "Gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.02
    done
}

# start_server ARGS...: on a free port. Sets url; the output goes to `access` and `errors`.
start_server() {
    : >"$server_dir/errors"
    "${build_dir:?}/docs/examples/server" --port 0 "$@" \
        >"$server_dir/access" 2>"$server_dir/errors" &
    server_pid=$!
    if ! await grep -q '^listening' "$server_dir/errors"; then
        cat "$server_dir/errors" >&2
        return 1
    fi
    # shellcheck disable=SC2034 # for the caller
    url=$(sed -n 's/^listening on //p' "$server_dir/errors")
}

# stop_server: fails unless it drains.
stop_server() {
    kill -TERM "$server_pid"
    wait "$server_pid" && return 0
    cat "$server_dir/errors" >&2
    return 1
}
