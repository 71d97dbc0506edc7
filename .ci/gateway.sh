# shellcheck shell=bash
# The step of .ci/run that puts the example gateway between curl or wrk and two nginx servers.
# It uses the functions of server.sh.

# fetch_nginx: set nginx. The package is only unpacked, since installing it starts a service.
fetch_nginx() {
    local dir=${build_dir:?}/nginx
    nginx=$dir/usr/sbin/nginx
    need_packages libcrypt1 libpcre2-8-0 zlib1g
    [[ ! -x $nginx ]] || return 0
    rm -rf "$dir"
    mkdir -p "$dir"
    (cd "$dir" && { quietly apt-get download nginx || { update_package_lists && quietly apt-get download nginx; }; })
    dpkg-deb -x "$dir"/nginx_*.deb "$dir"
}

# start_nginx NAME: as one process, on a free port. Sets nginx_pid and nginx_port.
start_nginx() {
    local dir=${server_dir:?}/$1
    mkdir "$dir"
    for _ in {1..20}; do
        nginx_port=$((20000 + RANDOM % 10000))
        cat >"$dir/config" <<EOF
daemon off; master_process off; pid $dir/pid; events { worker_connections 900; }
http {
    access_log off; client_body_temp_path $dir; proxy_temp_path $dir; fastcgi_temp_path $dir;
    uwsgi_temp_path $dir; scgi_temp_path $dir;
    server {
        listen 127.0.0.1:$nginx_port; root $server_dir/files;
        location /who { add_header X-Query "\$args"; return 200 "$1\n"; }
        location /first-fails { if (\$server_port = ${first_port:-$nginx_port}) { return 444; } return 200 "$1\n"; }
        location /all-fail { return 444; }
    }
}
EOF
        "$nginx" -e stderr -p "$dir" -c "$dir/config" 2>"$dir/errors" &
        nginx_pid=$!
        # It writes that file once it has the port.
        until [[ -s $dir/pid ]] || ! kill -0 "$nginx_pid" 2>/dev/null; do sleep 0.02; done
        [[ ! -s $dir/pid ]] || return 0
    done
    cat "$dir/errors" >&2
    return 1
}

# start_gateway ARGS...: on free ports. Sets server_pid, and the URLs secure and plain.
start_gateway() {
    : >"$server_dir/errors"
    "$build_dir/docs/examples/gateway" --port 0 --plain-port 0 --ipv4 --root "$server_dir/files" "$@" \
        >"$server_dir/access" 2>"$server_dir/errors" &
    server_pid=$!
    await grep -q '^listening' "$server_dir/errors" || { cat "$server_dir/errors" >&2 && return 1; }
    read -r _ _ secure plain < <(grep '^listening' "$server_dir/errors")
    url=$secure
}

# start_gateway_to_both ARGS...
start_gateway_to_both() {
    start_gateway --certificate "$server_dir/both.pem" \
        --upstream "localhost:$first_port" --upstream "localhost:$second_port" "$@"
}

# has_upstream_calls COUNT: whether the gateway has that many connections to nginx.
has_upstream_calls() {
    (($(ss -Htn state established "( dport = :$first_port or dport = :$second_port )" | wc -l) == $1))
}

has_logged() {
    grep -qxF "$1" "$server_dir/access"
}

check_files_and_responses() {
    local path
    start_gateway_to_both --hedge 3600000 --deadline 60000
    for url in "$secure" "$plain"; do
        same 200 "$(get /static/large -o "$server_dir/got")"
        cmp "$server_dir/got" "$server_dir/files/large"
        same $'hello\n200' "$(get '/static/a%20b.txt?query')"
        for path in absent '' ../key.pem %2e%2e/key.pem "$server_dir/key.pem" .hidden pipe; do
            same 404 "$(get "/static/$path" --path-as-is -o /dev/null)"
        done
        same $'first\n200' "$(get /who)"
        same 1 "$(get '/who?a=b' --head | grep -c '^X-Query: a=b')"
        same 200 "$(get /medium -o "$server_dir/got")"
        cmp "$server_dir/got" "$server_dir/files/medium"
        same 404 "$(get /absent -o /dev/null)"
        same $'second\n200' "$(get /first-fails)"
        same 502 "$(get /all-fail -o /dev/null)"
        same 502 "$(get /large -o /dev/null)"
        same 501 "$(get /who -o /dev/null --data text)"
    done
    same 400 "$(exchange 'nonsense\r\n\r\n')"
    same '200 200' "$(exchange 'HEAD /static/large HTTP/1.1\r\n\r\nGET /who HTTP/1.0\r\n\r\n')"
    # Plain text on the port for TLS gets no response, and harms nobody else's connection.
    same 000 "$(url=${secure/https/http} get /who || true)"
    same $'first\n200' "$(url=$secure get /who)"
    stop_server

    start_gateway --upstream localhost:no-such-port
    same 502 "$(get /who --insecure -o /dev/null)"
    stop_server
    grep 'no such host or port' "$server_dir/errors"
}

# A stopped nginx stalls: the kernel takes its connections, and nobody answers.
check_stalls() {
    local client
    kill -STOP "$first_pid"
    start_gateway_to_both --hedge 10 --deadline 60000
    same $'second\n200' "$(get /who)"
    has_upstream_calls 0

    kill -STOP "$second_pid"
    curl --silent --noproxy '*' "$secure/who?leaves" &
    client=$!
    await has_upstream_calls 2
    kill "$client"
    await has_logged '/who?leaves 499 unsent'
    has_upstream_calls 0

    # SIGTERM comes while a request waits for the upstream, and another connection is idle.
    get /who >"$server_dir/got" &
    client=$!
    exec 4<>"/dev/tcp/127.0.0.1/${secure##*:}"
    await has_upstream_calls 2
    kill -TERM "$server_pid"
    await grep -q draining "$server_dir/errors"
    kill -CONT "$second_pid"
    wait "$client"
    wait "$server_pid"
    same $'second\n200' "$(<"$server_dir/got")"

    kill -STOP "$second_pid"
    start_gateway_to_both --hedge 10 --deadline 1000
    same 504 "$(url=$plain get /who -o /dev/null)"
    has_upstream_calls 0
    stop_server
    kill -CONT "$first_pid" "$second_pid"
}

# Print how many sockets and served files the gateway has open. find fails if any descriptor closes
# while it looks, as those of the files that ringq reads in /proc do.
count_descriptors() {
    { find "/proc/$server_pid/fd" -lname 'socket:*' -o -lname "$server_dir/files/*" || true; } | wc -l
}

has_descriptors() {
    (($(count_descriptors) == $1))
}

# The figures are not judged: there must be responses, and no error or leak.
check_load() {
    local target before
    start_gateway_to_both --hedge 2 --deadline 60000
    before=$(count_descriptors)
    ((before >= 2)) # the listeners
    for url in "$secure" "$plain"; do
        { get "/static/huge?${url%%:*}" || true; } | head -c 1 >/dev/null
        await has_logged "/static/huge?${url%%:*} 200 unsent"
    done
    for target in "$secure/who" "$secure/static/medium" "$plain/static/medium"; do
        wrk -t 1 -c 16 -d 3 --timeout 60 "$target" | tee "$server_dir/load"
        grep -qE '^ *[1-9][0-9]* requests in' "$server_dir/load"
        same 0 "$(grep -cE 'Socket errors|Non-2xx' "$server_dir/load")"
    done
    await has_descriptors "$before"
    stop_server
}

step_gateway() {
    need_packages curl iproute2 openssl wrk
    build docs/examples/gateway
    fetch_nginx
    server_dir=$(mktemp -d)
    trap '{ jobs -p | xargs -r kill -KILL; wait; } 2>/dev/null; rm -rf "$server_dir"' EXIT
    mkdir "$server_dir/files"
    echo hello | tee "$server_dir/files/.hidden" >"$server_dir/files/a b.txt"
    head -c 100000 /dev/urandom >"$server_dir/files/medium"
    head -c 9000001 /dev/urandom >"$server_dir/files/large"
    truncate -s 1G "$server_dir/files/huge"
    mkfifo "$server_dir/files/pipe"
    export CURL_CA_BUNDLE=$server_dir/certificate.pem
    quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=gateway \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$server_dir/key.pem" -out "$CURL_CA_BUNDLE"
    cat "$server_dir/key.pem" "$CURL_CA_BUNDLE" >"$server_dir/both.pem"
    start_nginx first
    first_pid=$nginx_pid first_port=$nginx_port
    start_nginx second
    second_pid=$nginx_pid second_port=$nginx_port

    check_files_and_responses
    check_stalls
    check_load
}
