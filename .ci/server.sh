# shellcheck shell=bash
# The step of .ci/run that uses the example server as its clients and its operator would.
# shellcheck source=scripts/lib/server.sh
source "${root:?}/scripts/lib/server.sh"

# get PATH CURL_ARGS...: print the body, then the status.
get() {
    curl --silent --noproxy '*' --max-time 30 --write-out '%{http_code}\n' "${@:2}" "$url$1"
}

# same EXPECTED ACTUAL
same() {
    diff <(echo "$1") <(echo "$2")
}

# exchange BYTES: send them on a new connection, and print the status of each response.
exchange() (
    exec 3<>"/dev/tcp/127.0.0.1/${url##*:}"
    printf %b "$1" >"$server_dir/request"
    cat "$server_dir/request" >&3
    timeout 30 grep -aoP '^HTTP/1.1 \K\d+' <&3 | paste -sd ' '
)

# has_metric PATTERN
has_metric() {
    [[ $(get /metrics) =~ $1 ]]
}

check_endpoints() {
    local files=(LICENSE /dev/null "${build_dir:?}/docs/examples/server" README.md)
    start_server "${files[@]}"
    [[ $(ss -Hltn "sport = :${url##*:}") == *" 127.0.0.1:${url##*:} "* ]]
    same $'here you are\n200' "$(get '/urgent?a=b')"
    same 200 "$(get /compress -o "$server_dir/files.gz")"
    cmp <(gunzip <"$server_dir/files.gz") <(cat "${files[@]}")
    has_metric 'submitted_total\{[^}]*queue="compress"[^}]*\} 1'
    same 404 "$(get /absent -o /dev/null)"
    same 501 "$(get /urgent -o /dev/null --data text)"
    same 414 "$(get "/$(printf '%05000d' 0)" -o /dev/null)"
    same 400 "$(exchange 'nonsense\r\n\r\n')"
    same '200 404' "$(exchange 'HEAD /urgent HTTP/1.1\r\n\r\nGET /\xff HTTP/1.0\r\n\r\n')"
    stop_server
    printf '%s\n' 'GET /urgent 200' 'GET /compress 200' 'GET /metrics 200' 'GET /absent 404' \
        'POST /urgent 501' 'HEAD /urgent 200' 'GET /%FF 404' |
        diff - <(cut -d ' ' -f 1-3 "$server_dir/access")

    start_server "$server_dir/absent"
    same 500 "$(get /compress -o /dev/null)"
    stop_server
    grep 'absent: No such file' "$server_dir/errors"
}

# Of three requests for /stuck, one runs, one waits and one finds the queue full. SIGTERM comes
# while the two are unanswered and another connection is idle.
check_overload_and_drain() {
    local client
    start_server
    exec 4<>"/dev/tcp/127.0.0.1/${url##*:}"
    for client in 1 2 3; do
        get /stuck -o /dev/null >"$server_dir/stuck-$client" &
    done
    await grep -q '/stuck 503' "$server_dir/access"
    await grep 'watchdog.*legacy' "$server_dir/errors"
    same $'here you are\n200' "$(get /urgent)"

    stop_server
    wait
    same $'200\n200\n503' "$(sort "$server_dir"/stuck-*)"
    same 2 "$(grep -c '/stuck 200' "$server_dir/access")"
    same drained "$(tail -n 1 "$server_dir/errors")"
    # The idle connection did not last until the shutdown's late stop.
    same 0 "$(grep -c 'time is nearly up' "$server_dir/errors")"
}

step_server() {
    need_packages curl iproute2
    prepare_server
    check_endpoints
    check_overload_and_drain
    # Both rows, each with urgent requests and no error. The figures are not judged.
    scripts/load-server 2 | tee "$server_dir/load"
    same 2 "$(grep -cE '^(on|off)( +[1-9][0-9]*){4} +[0-9]+ +0$' "$server_dir/load")"
}
