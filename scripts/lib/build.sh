# shellcheck shell=bash
# Configures and builds the project. Source this file; it sets `root` and `build_dir`.
# RINGQ_BUILD_DIR names the build directory, which is otherwise build/ in the source tree.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath -m "${RINGQ_BUILD_DIR:-$root/build}")

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

need_build_packages() {
    need_packages gcc g++ libc6-dev meson ninja-build pkgconf liburing-dev libcmocka-dev \
        libcgroup-dev libseccomp-dev \
        nettle-dev \
        libdw-dev libbz2-dev systemtap-sdt-dev libsystemd-dev \
        valgrind
}

# quietly COMMAND...: show the command's output, on stderr, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return 0
    echo "$output" >&2
    return 1
}

# build TARGET...: bring these ninja targets up to date. Writes nothing to stdout.
build() (
    need_build_packages
    mkdir -p "$build_dir"
    exec 9<"$build_dir"
    flock 9 # two examples in one pipeline would otherwise build at once
    if [[ ! -f $build_dir/build.ninja ]]; then
        echo "Building in $build_dir" >&2
        quietly meson setup "$build_dir" "$root"
    fi
    quietly ninja -C "$build_dir" "$@"
)
