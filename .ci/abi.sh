# shellcheck shell=bash
# The step of .ci/run that holds both libraries to the last release. It needs the git history.

released_commit=33f3503
old_examples=(hello bank logger restaurant checksum epoll libuv priorities watchdog server)

# check_verdict PATTERN SED_SCRIPT [NODE]: compare a small library, built on the released headers,
# with one built on an edited copy of them. With NODE, the second adds a function to that node.
check_verdict() {
    local side verdict
    for side in old new; do
        rm -rf "$side"
        cp -r released/include "$side"
        echo 'RINGQ_0 { rq_a; rq_b; rq_c; }; RINGQ_0.2 { rq_d; };' >"$side/map"
        printf '%s\n' '#include <ringq/ringq.h>' 'void rq_a(rq_job_opts *opts) {}' \
            'void rq_b(rq_timer_opts *opts) {}' 'void rq_c(rq_dep *dep) {}' >"$side/library.c"
    done
    sed -i "$2" new/ringq/*.h
    if [[ ${3-} ]]; then
        echo 'void rq_added(void) {}' >>new/library.c
        sed -i "s/$3 {/& rq_added;/" new/map
    fi
    for side in old new; do
        gcc -g -shared -I "$side" -Wl,--version-script="$side/map" "$side/library.c" -o "$side/lib.so"
    done
    verdict=$(python3 "${root:?}/.ci/check_abi.py" old/ringq old/lib.so new/ringq new/lib.so && echo ok) || :
    [[ $verdict =~ $1 ]] || { echo "Expected \"$1\" after $2, but got: $verdict" && false; }
}

# The comparison accepts growth, and refuses each kind of break.
check_the_comparison() {
    check_verdict 'ok$' 's/^} rq_job_opts;/uint64_t added; &/' RINGQ_0.2
    check_verdict 'not in a new version node.*faults$' '' RINGQ_0
    check_verdict "rq_job_opts: 'int in_tail.*faults$" 's/^} rq_job_opts;/int in_tail; long more; &/'
    check_verdict "rq_timer_opts: 'bool in_gap.*faults$" 's/bool from_return;/& bool in_gap;/'
    check_verdict 'rq_timer_opts: .*faults$' 's/uint64_t period_ns;/double period_ns;/'
    check_verdict 'rq_dep: .*faults$' 's/^} rq_dep;/long added; &/'
}

# run_old EXAMPLE ARG...: run a released binary on today's libraries.
run_old() {
    LD_LIBRARY_PATH=$new_libraries LD_BIND_NOW=1 timeout 120 "released/build/docs/examples/$1" "${@:2}"
}

check_old_examples() {
    local example output
    output=$(LD_TRACE_LOADED_OBJECTS=1 LD_LIBRARY_PATH=$new_libraries released/build/docs/examples/bank)
    [[ $output == *"${build_dir:?}/src/ffrt/libringq-ffrt.so.0"*"$build_dir/src/libringq.so.0"* ]]

    diff <(run_old hello) <(printf 'hello, world\nhello, again\n')
    output=$(run_old bank)
    [[ $(grep -c '^served' <<<"$output") == 5 && $output == *'customer 4 leaves'* ]]
    diff <(run_old logger 500 | sort -s -k 2,2 | cut -d ' ' -f 2,4) \
        <(printf '%s\n' {0..3}' '{1..500})
    output=$(run_old restaurant)
    [[ $output == *'failed at step 1 (cook)'*'4 completed, 1 failed, 1 expired' ]]
    diff <(run_old checksum released/src/*/*.c) <(sha256sum released/src/*/*.c)
    for example in epoll libuv; do
        diff <(printf '%s primes below %s\n' 168 1000 1229 10000 9592 100000 78498 1000000) \
            <(run_old "$example" | sort -n)
    done
    output=$(run_old priorities)
    [[ $output == *'QoS classes'*'watchdog: '*'charge card'* ]]
    output=$(run_old watchdog)
    [[ $output == *' plan_route ('*' ask_the_bank ('*' update_ledger ('* ]]
    check_old_server
}

check_old_server() {
    local pid reply
    : >server.log
    LD_LIBRARY_PATH=$new_libraries timeout 60 released/build/docs/examples/server --port 0 \
        >/dev/null 2>server.log &
    pid=$!
    until [[ $(<server.log) =~ http://127.0.0.1:[0-9]+ ]]; do
        kill -0 "$pid"
        sleep 0.05
    done
    reply=$(curl --silent --noproxy '*' --max-time 30 "${BASH_REMATCH[0]}/urgent") || :
    kill "$pid"
    wait "$pid"
    [[ $reply == 'here you are' ]]
}

step_abi() {
    local dir=${ci_dir:?}/abi-$released_commit new_libraries=$build_dir/src:$build_dir/src/ffrt
    need_packages git abigail-tools curl python3
    build src/tool/ringq docs/examples/bank
    mkdir -p "$dir/released"
    git archive "$released_commit" | tar -x -C "$dir/released"
    cd "$dir" || return
    # That example spins for ever if its task is overdue only while the main thread is preempted.
    sed -i 's/!rq_watchdog_overdue()/& \&\& !reported/' released/docs/examples/watchdog.c

    # With new dynamic tags, LD_LIBRARY_PATH comes before the examples' own run path.
    [[ -f released/build/build.ninja ]] || LDFLAGS=-Wl,--enable-new-dtags quietly meson setup \
        released/build released -Doptimization=0 -Ddefault_library=shared -Dexamples=enabled \
        -Dtests=disabled -Dbenchmarks=disabled
    quietly ninja -C released/build "${old_examples[@]/#/docs/examples/}"

    check_the_comparison
    check_declared "$root/include" ringq/ringq.h rq_ "$build_dir/src/libringq.so"
    check_declared "$root/include" ffrt/ffrt_inner.h ffrt_ "$build_dir/src/ffrt/libringq-ffrt.so"
    python3 "$root/.ci/check_abi.py" released/include/ringq released/build/src/libringq.so \
        "$root/include/ringq" "$build_dir/src/libringq.so"
    python3 "$root/.ci/check_abi.py" released/include/ffrt released/build/src/ffrt/libringq-ffrt.so \
        "$root/include/ffrt" "$build_dir/src/ffrt/libringq-ffrt.so"
    check_old_examples
}
