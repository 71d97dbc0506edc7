# shellcheck shell=bash
# The steps of .ci/run that check the switch between stacks: under tools, and on the other CPU.

step_gdb() {
    local trace
    need_packages gdb
    build tests/fiber-probe
    trace=$(timeout 120 gdb -nx -batch -ex 'break after_the_waits' -ex run -ex backtrace \
        "${build_dir:?}/tests/fiber-probe" 2>&1 | sed -n '/^#0/,$p')
    echo "$trace"
    [[ $trace == *visit_everything* && $trace != *'??'* ]]
    # A complaint of gdb's would come after the last frame.
    [[ $(tail -n 1 <<<"$trace") == '#'*' rq_fiber_entry '* ]]
}

# On the poll back end: valgrind 3.19 stalls every thread while one sleeps in io_uring_enter.
step_valgrind() {
    build tests/fiber-probe tests/stress/stress
    is_clean_under_valgrind "${build_dir:?}/tests/fiber-probe"
    is_clean_under_valgrind "$build_dir/tests/stress/stress" 10000 1
}

is_clean_under_valgrind() {
    local log=${build_dir:?}/valgrind.log status=0
    RINGQ_BACKEND=poll timeout 300 valgrind --error-exitcode=1 --leak-check=full \
        --fair-sched=yes --log-file="$log" "$@" || status=$?
    cat "$log"
    ((status == 0)) && ! grep -qi 'warning' "$log"
}

# The C++ runtime's state is also the compiler's business; the other steps test it with g++.
step_exceptions() {
    need_packages clang
    CC=clang CXX=clang++ configure clang --werror
    ninja -C "${ci_dir:?}/clang" --quiet tests/sync_fiber_exceptions
    "$ci_dir/clang/tests/sync_fiber_exceptions"
}

step_aarch64() {
    local package foreign=()
    for package in "${library_packages[@]:?}" libcmocka-dev libseccomp-dev; do
        [[ $package != *-dev ]] || foreign+=("$package:arm64")
    done
    need_architecture arm64
    need_packages {gcc,g++}-aarch64-linux-gnu qemu-user libstdc++6:arm64 "${foreign[@]}"
    configure aarch64 --werror --cross-file "${root:?}/.ci/aarch64.ini" -Ddefault_library=shared
    # The emulator has no ptrace or seccomp, so tests may skip for want of those.
    RINGQ_TEST_NO_SKIP=0 RINGQ_TEST_QEMU_USER=1 RINGQ_TEST_POLL=asked RINGQ_BACKEND=poll \
        RINGQ_BUILD_DIR=${ci_dir:?}/aarch64 scripts/test
}
