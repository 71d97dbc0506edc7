# shellcheck shell=bash
# The step of .ci/run that checks the alert rules, and has a real Prometheus scrape the example server.

# start_prometheus: on a free port of loopback, to scrape `url`. Sets prometheus_url.
start_prometheus() {
    local dir=${server_dir:?}/prometheus target=${url:?}
    mkdir "$dir"
    cat >"$dir/config.yml" <<EOF
global: {scrape_interval: 1s}
rule_files: ["${root:?}/docs/examples/alerts.yml"]
scrape_configs: [{job_name: server, static_configs: [{targets: ["${target#http://}"]}]}]
EOF
    : >"$dir/log"
    prometheus --config.file="$dir/config.yml" --storage.tsdb.path="$dir/data" \
        --web.listen-address=127.0.0.1:0 >>"$dir/log" 2>&1 &
    prometheus_pid=$!
    await grep -q 'Listening on.*address=127' "$dir/log"
    prometheus_url=http://$(grep -m 1 -oP 'Listening on.*address=\K127[0-9.:]+' "$dir/log")
}

query() {
    curl --silent --noproxy '*' --max-time 10 --data-urlencode "query=$1" \
        "$prometheus_url/api/v1/query"
}

# holds EXPRESSION: whether Prometheus finds any series for it.
holds() {
    [[ $(query "$1") == *'"result":[{'* ]]
}

# confirm EXPRESSION: wait for a scrape after which it holds.
confirm() {
    await holds "$1"
    echo "Holds: $1"
}

# ask_until TIME PATH: make requests, ten to a connection, and print the status of each.
ask_until() {
    while ((SECONDS < $1)); do
        curl --silent --noproxy '*' --max-time 60 --rate 200/s --write-out '%{http_code}\n' \
            --output /dev/null "$url$2?[1-10]"
    done
}

step_prometheus() {
    local files=(LICENSE README.md CONTRIBUTING.md) clients=() path client metric
    need_packages curl prometheus
    promtool check rules docs/examples/alerts.yml
    promtool test rules tests/observe/alerts_test.yml

    # In one class, so that a busy machine does not starve the compressions.
    prepare_server
    start_server --no-priorities "${files[@]}"
    same 200 "$(get /compress -o /dev/null)" # the first batch brings the series of all
    start_prometheus
    confirm 'up == 1'
    local end=$((SECONDS + 21)) # SECONDS is whole, so this is at least 20 s
    for path in /urgent /compress /compress; do
        ask_until "$end" "$path" >"$server_dir/statuses-${#clients[@]}" &
        clients+=($!)
    done
    for client in "${clients[@]}"; do
        wait "$client"
    done
    same 200 "$(sort -u "$server_dir"/statuses-*)"

    local compressions=$((1 + $(cat "$server_dir"/statuses-[12] | wc -l)))
    local requests=$((compressions + $(wc -l <"$server_dir/statuses-0")))
    confirm "ringq_queue_tasks_finished_total{queue='compress'} == $compressions"
    confirm "ringq_queue_outcomes_total{queue='gzip',outcome='completed'} == $((3 * compressions))"
    # Each request is logged, the scrapes too.
    confirm "ringq_queue_tasks_finished_total{queue='access log'} >= $requests"
    local seen
    seen=$(query "ringq_queue_tasks_submitted_total{queue='access log'}" | grep -oP '"\K\d+(?="\])')

    # Prometheus has never seen more series than the smallest scrape had.
    confirm "count(last_over_time({__name__=~'ringq_.+'}[10m]))
        == scalar(min_over_time((scrape_samples_scraped > 0)[10m:1s]))"
    # The rules are written for metrics and classes that exist.
    grep -o 'ringq_[a-z_]*' docs/examples/alerts.yml | while read -r metric; do
        holds "$metric"
    done
    holds "{$(grep -o 'class=~"[^"]*"' docs/examples/alerts.yml)}"
    kill "$prometheus_pid"
    wait "$prometheus_pid"
    stop_server
    same "$requests" "$(grep -cv '^GET /metrics' "$server_dir/access")"
    ((seen <= $(wc -l <"$server_dir/access")))
}
