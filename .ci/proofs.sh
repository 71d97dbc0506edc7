# shellcheck shell=bash
# The steps of .ci/run that look for rare bugs. docs/testing.md describes them.

step_stress() {
    scripts/stress 32 1
}

step_models() {
    tests/models/check
}

# Only the plain build has the library's own allocator, and only the other finds leaked blocks.
step_faults() {
    export RINGQ_TEST_SEED=1
    build tests/faults/sweep
    "${build_dir:?}/tests/faults/sweep"
    RINGQ_BACKEND=poll "$build_dir/tests/faults/sweep"
    configure faults -Dhostile=true -Db_sanitize=address,undefined -Ddefault_library=shared \
        -Dc_args=-fno-sanitize-recover=all
    ninja -C "${ci_dir:?}/faults" --quiet tests/faults/sweep
    "$ci_dir/faults/tests/faults/sweep"
}

# It counts the suite alone, on both back ends.
step_coverage() {
    need_packages gcovr
    local dir=${ci_dir:?}/coverage
    configure coverage -Db_coverage=true -Doptimization=0 -Ddefault_library=shared \
        -Dc_args=-fprofile-update=atomic
    find "$dir" -name '*.gcda' -delete
    RINGQ_BUILD_DIR=$dir scripts/test
    RINGQ_BUILD_DIR=$dir RINGQ_TEST_POLL=asked RINGQ_BACKEND=poll scripts/test
    inspect_with "$dir/src/tool/ringq" "$dir/src/tool/ringq"
    /usr/bin/python3 -m gcovr --filter src/ --filter uring/ --fail-under-line 90 -j "$(nproc)" \
        "$dir/src"
}
